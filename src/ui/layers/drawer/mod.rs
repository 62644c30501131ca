//! The drawer: a row for each agent, below Pi's prompt, there only while it has the keyboard.

mod commands;
mod draw;
mod list;
mod rows;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use self::commands::{Offer, Verb};
pub use self::list::AgentList;
use super::changes::{ChangesLayer, Decision, Selection};
use super::confirm::{self, Confirm};
use super::race::Comparison;
use super::review::{self, Origin};
use super::{Destination, Layer, LayerContext, Placement, Response};
use crate::agents::figures::one_line;
use crate::agents::{Agent, AgentId, Millis, When};
use crate::config::keymap::{Command, Direction};
use crate::request::AgentAction;
use crate::terminal::Press;
use crate::ui::drafts::Drafts;
use crate::ui::keyboard::WORD_TIME;
use crate::ui::{AppState, ShellAction};

#[derive(Default)]
enum Mode {
    #[default]
    List,
    /// The user types the filter.
    Filter,
    /// The user types a message to the marked agents.
    Message,
    Confirm(Confirm),
}

#[derive(Default)]
pub struct Drawer {
    mode: Mode,
    /// The bytes of the last key and its time, if that key may turn out to begin a word for Pi.
    possible_word: Option<(Vec<u8>, Millis)>,
    /// What the last key has done, or why it has done nothing.
    note: Option<String>,
    /// It never shrinks while open, since each change of height makes Pi draw again.
    tallest: u16,
    top: usize,
    /// The agent on each row as last drawn.
    drawn: Vec<(u16, AgentId)>,
}

impl Drawer {
    /// `None` when there is nothing to list. It starts on the agent that most needs attention. If the user comes back
    /// `from` an agent, it starts there. If they had left the drawer for that agent, their filter and marks are kept.
    pub fn open(
        has_dismissed: bool,
        from: Option<&AgentId>,
        list: &mut AgentList,
        app: &AppState,
    ) -> Option<Self> {
        list.has_dismissed = has_dismissed || app.agents.all().iter().all(|agent| agent.dismissed);
        let is_back = from.is_some() && from == list.cursor.as_ref();
        if !is_back {
            list.clear_marks();
        }
        if !is_back || list.shown(app).is_empty() {
            list.clear_filter();
        }
        let urgency = |agent: &&Agent| {
            (
                !agent.needs_you(),
                !agent.run.is_active(),
                u64::MAX - agent.run.batch,
            )
        };
        let most_urgent = list.all(app).into_iter().min_by_key(urgency)?;
        list.cursor = Some(from.unwrap_or(&most_urgent.id).clone());
        Some(Self::default())
    }

    /// `press` is `None` for a paste. What is not a command goes on to Pi.
    fn input(&mut self, press: Option<Press>, raw: &[u8], cx: &mut LayerContext) -> Response {
        let (app, keys, key) = (cx.app, &cx.app.config.keys, press.map(|press| press.key));
        let (word, typed_at) = self.possible_word.take().unwrap_or_default();
        let code = key.and_then(|key| key.bare());
        self.note = None;
        if let Mode::Confirm(confirm) = std::mem::take(&mut self.mode) {
            return match code {
                _ if key.is_some_and(|key| confirm::is_yes(key, keys)) => {
                    cx.drafts.agents.clear_marks();
                    Response::Handled(confirm.actions)
                }
                _ if key.is_some_and(|key| keys.find("confirm", key).is_some()) => {
                    Response::HANDLED
                }
                Some(KeyCode::Esc | KeyCode::Backspace | KeyCode::Up | KeyCode::Down) => {
                    Response::HANDLED
                }
                _ if cx.drafts.agents.is_in_use() => {
                    self.note = Some("Cancelled. Nothing was done.".into());
                    Response::HANDLED
                }
                _ => Response::PassOn([&word, raw].concat()),
            };
        }
        let command = key.and_then(|key| keys.find("drawer", key));
        let was_in_use = cx.drafts.agents.is_in_use();
        if let Some(response) = command.and_then(|command| self.run(command, cx)) {
            let is_quiet = matches!(
                command,
                Some(Command::News | Command::Select | Command::SelectAll)
            );
            let may_begin_word = !was_in_use && (is_quiet || matches!(self.mode, Mode::Confirm(_)));
            self.possible_word = may_begin_word.then(|| (raw.to_vec(), app.now));
            return response;
        }
        if command.is_none() && !word.is_empty() && app.now < typed_at + 2 * WORD_TIME {
            return Response::PassOn([&word, raw].concat());
        }
        // A stray key must not cost the user their marks or their filter.
        if was_in_use {
            Response::HANDLED
        } else {
            Response::PassOn(raw.to_vec())
        }
    }

    /// `None` if the command does not apply here.
    fn run(&mut self, command: Command, cx: &mut LayerContext) -> Option<Response> {
        let (app, list) = (cx.app, &mut cx.drafts.agents);
        match command {
            Command::Close if list.has_marks() => list.clear_marks(),
            Command::Close if list.is_filtered() => {
                list.cursor = list.selected(app).map(|agent| agent.id.clone());
                list.clear_filter();
            }
            Command::Close => return Some(Response::CLOSE),
            Command::Move(direction) => {
                if !list.step(direction.sign(), app)
                    && direction == Direction::Up
                    && !list.is_in_use()
                {
                    return Some(Response::CLOSE);
                }
            }
            Command::Page(direction) => _ = list.step(direction.sign() * 10, app),
            Command::Edge(direction) => _ = list.step(direction.sign() * isize::MAX, app),
            Command::Search => self.mode = Mode::Filter,
            Command::State(direction) => list.change_state(direction.sign(), app),
            Command::News if list.go_to_news(app) => {}
            Command::News => self.note = Some("No agent needs you, and nothing is unread.".into()),
            Command::Select => {
                list.toggle_marks(&[list.selected(app)?]);
                list.step(1, app);
            }
            Command::SelectAll => list.toggle_marks(&list.shown(app)),
            Command::WatchAll if app.agents.is_busy() || cx.is_watching_all => {
                return Some(Response::Show(Destination::AllPanes));
            }
            Command::Watch => {
                let ids = list.chosen(app).into_iter().map(|agent| agent.id.clone());
                let panes = Destination::PanesBesidePi(ids.collect());
                list.clear_marks();
                return Some(Response::Show(panes));
            }
            Command::Open | Command::Review | Command::Compare | Command::Shell => {
                let selected = list.selected(app)?;
                list.cursor = Some(selected.id.clone());
                return open_view(command, selected, app);
            }
            _ => return self.act(command, cx),
        }
        Some(Response::HANDLED)
    }

    fn act(&mut self, command: Command, cx: &mut LayerContext) -> Option<Response> {
        let (app, list) = (cx.app, &mut cx.drafts.agents);
        let Some(offer) = Offer::of(command, list, &list.chosen(app), app) else {
            let verb = Verb::of(command).first();
            self.note = verb.filter(|_| list.has_marks()).map(|verb| verb.refusal());
            return None;
        };
        let decision = match (offer.verb, offer.question(list)) {
            (Verb::Land, _) => Decision::Land,
            (Verb::Discard, _) => Decision::Discard,
            (Verb::Message, _) => {
                self.mode = Mode::Message;
                return Some(Response::HANDLED);
            }
            (_, Some(question)) => {
                let actions = offer.actions();
                self.mode = Mode::Confirm(Confirm { question, actions });
                return Some(Response::HANDLED);
            }
            (_, None) => return Some(Response::Handled(offer.actions())),
        };
        // That list asks, and then shows the progress and the outcome.
        list.cursor = list.selected(app).map(|agent| agent.id.clone());
        let ids = offer.agents.iter().map(|agent| agent.id.clone());
        cx.drafts.changes = Selection::from_drawer(decision, ids.collect());
        Some(Response::Show(Destination::Layer(
            Box::<ChangesLayer>::default(),
        )))
    }

    fn filter_key(&mut self, press: Press, cx: &mut LayerContext) {
        let (app, list) = (cx.app, &mut cx.drafts.agents);
        match press.key.to_string().as_str() {
            "enter" => self.mode = Mode::List,
            "esc" => (self.mode, list.query) = Default::default(),
            _ => match app.config.keys.find("drawer", press.key) {
                Some(command @ (Command::Move(_) | Command::Page(_) | Command::State(_)))
                    if press.typed.text().is_none() =>
                {
                    // Its response is dropped, so `↑` at the top does not close the drawer here.
                    self.run(command, cx);
                }
                _ => {
                    list.query.key(press.typed, cx.theme);
                    list.cursor = None;
                }
            },
        }
    }

    fn message_key(&mut self, press: Press, cx: &mut LayerContext) -> Response {
        let (app, list) = (cx.app, &mut cx.drafts.agents);
        let is_submit = cx.theme.binds("tui.input.submit", press.key);
        if press.key.bare() == Some(KeyCode::Esc) {
            self.mode = Mode::List;
        } else if !is_submit {
            list.message.key(press.typed, cx.theme);
        } else if !list.message.continue_line()
            && !list.message.text().trim().is_empty()
            && let Some(offer) = Offer::of(Command::Send, list, &list.chosen(app), app)
        {
            let text = list.message.take();
            let send = |agent: &&Agent| {
                AgentAction::send(text.clone(), When::NextStepAsSteer)
                    .on(&agent.id)
                    .into()
            };
            list.clear_marks();
            (self.mode, self.note) = (Mode::List, Some(format!("Sent to {}.", offer.subject())));
            return Response::Handled(offer.agents.iter().map(send).collect());
        }
        Response::HANDLED
    }
}

fn open_view(command: Command, agent: &Agent, app: &AppState) -> Option<Response> {
    let id = agent.id.clone();
    Some(match command {
        Command::Review => review::open(id, Origin::Drawer),
        Command::Shell => Response::Close(vec![ShellAction::for_agent(id).into()]),
        Command::Compare => {
            let comparison = Comparison::new(agent.spec.race.clone()?, Some(agent), app);
            Response::Show(Destination::Layer(Box::new(comparison)))
        }
        _ => Response::Show(Destination::Pane(id)),
    })
}

impl Layer for Drawer {
    fn placement(&mut self, columns: u16, cx: &LayerContext) -> Option<Placement> {
        self.tallest = self.tallest.max(self.height(columns, cx)?);
        Some(Placement::Below { rows: self.tallest })
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        self.draw_all(area, buffer, cx)
    }

    fn key(&mut self, press: Press, raw: &[u8], cx: &mut LayerContext) -> Response {
        match self.mode {
            Mode::Filter => self.filter_key(press, cx),
            Mode::Message => return self.message_key(press, cx),
            Mode::List | Mode::Confirm(_) => return self.input(Some(press), raw, cx),
        }
        Response::HANDLED
    }

    fn paste(&mut self, text: &str, raw: &[u8], cx: &mut LayerContext) -> Response {
        match self.mode {
            Mode::Filter => cx.drafts.agents.query.insert(&one_line(text)),
            Mode::Message => cx.drafts.agents.message.insert(text),
            Mode::List | Mode::Confirm(_) => return self.input(None, raw, cx),
        }
        Response::HANDLED
    }

    fn wheel(&mut self, _at: Position, notches: isize, cx: &mut LayerContext) {
        cx.drafts.agents.step(notches, cx.app);
    }

    fn click(&mut self, at: Position) -> Response {
        let clicked = self.drawn.iter().find(|(y, _)| *y == at.y);
        clicked.map_or(Response::HANDLED, |(_, agent)| {
            Response::Show(Destination::Pane(agent.clone()))
        })
    }

    fn selected_agent(&self, drafts: &Drafts, app: &AppState) -> Option<AgentId> {
        Some(drafts.agents.selected(app)?.id.clone())
    }

    fn lists_agents(&self) -> bool {
        true
    }
}

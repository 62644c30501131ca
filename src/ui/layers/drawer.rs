//! The drawer: a row for each agent, below Pi's prompt, there only while it has the keyboard.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::Span;

use crate::agents::{Agent, AgentId, Caller, Event, Form, Outcome, Status, When};
use crate::config::Key;
use crate::config::keymap::{Binding, Command, Way};
use crate::ui::widgets::badge;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AppState};

/// The rule above the rows and the hints below them.
const CHROME: u16 = 2;

pub struct Drawer {
    selected: AgentId,
    /// `/agents` also lists dismissed agents.
    everything: bool,
    asking: Option<Question>,
    /// It never shrinks while open, since each change of height makes Pi draw again.
    tallest: u16,
    top: usize,
    /// The agent on each row as last drawn.
    drawn: Vec<(u16, AgentId)>,
}

struct Question {
    text: String,
    actions: Vec<Action>,
    /// The key that asked. If it turns out to be the start of a word, it is Pi's.
    raw: Vec<u8>,
}

pub enum Wish {
    Stay(Vec<Action>),
    Close,
    /// Close, and give Pi these bytes.
    Yield(Vec<u8>),
    Open(AgentId),
    Review(AgentId),
    Watch(AgentId),
    WatchAll,
}

impl Drawer {
    /// `None` when there is nothing to list. It starts on `at`, or on the agent that most needs attention.
    pub fn open(everything: bool, at: Option<&AgentId>, app: &AppState) -> Option<Self> {
        let listed = listed(everything, app);
        let urgency = |agent: &&&Agent| {
            (
                Some(&agent.id) != at,
                !agent.needs_you(),
                !agent.run.is_active(),
                u64::MAX - agent.run.batch,
            )
        };
        let selected = listed.iter().min_by_key(urgency)?.id.clone();
        Some(Self {
            selected,
            everything,
            asking: None,
            tallest: 0,
            top: 0,
            drawn: Vec::new(),
        })
    }

    pub fn height(&mut self, app: &AppState) -> u16 {
        let rows: usize = listed(self.everything, app)
            .iter()
            .map(|agent| height_of(agent))
            .sum();
        self.tallest = self.tallest.max(rows.min(100) as u16 + CHROME);
        self.tallest
    }

    pub fn agent_at(&self, at: Position) -> Option<AgentId> {
        self.drawn
            .iter()
            .find(|(y, _)| *y == at.y)
            .map(|(_, agent)| agent.clone())
    }

    /// Whether the selection could move.
    pub fn step(&mut self, by: isize, app: &AppState) -> bool {
        let listed = listed(self.everything, app);
        let at = listed
            .iter()
            .position(|agent| agent.id == self.selected)
            .unwrap_or(0);
        let next = listed.get(
            at.saturating_add_signed(by)
                .min(listed.len().saturating_sub(1)),
        );
        next.is_some_and(|next| std::mem::replace(&mut self.selected, next.id.clone()) != next.id)
    }

    /// `key` is `None` for a paste.
    pub fn key(&mut self, key: Option<Key>, raw: &[u8], app: &AppState) -> Wish {
        let code = key.and_then(|key| key.bare());
        if let Some(question) = self.asking.take() {
            return match code {
                Some(KeyCode::Enter) => Wish::Stay(question.actions),
                Some(KeyCode::Esc | KeyCode::Backspace | KeyCode::Up | KeyCode::Down) => {
                    Wish::Stay(Vec::new())
                }
                _ => Wish::Yield([&question.raw, raw].concat()),
            };
        }
        let Some(agent) = app.agents.get(&self.selected) else {
            return Wish::Yield(raw.to_vec());
        };
        let (id, name) = (agent.id.clone(), &agent.name);
        let stop = |agent: &Agent| {
            Action::Agents(Event::Stop {
                agent: agent.id.clone(),
                caller: Caller::User,
            })
        };
        let mut ask = |text: String, actions: Vec<Action>| {
            self.asking = Some(Question {
                text,
                actions,
                raw: raw.to_vec(),
            });
            Wish::Stay(Vec::new())
        };
        match (
            key.and_then(|key| app.config.keys.find("drawer", key)),
            code,
        ) {
            (Some(Command::Close), _) => Wish::Close,
            (Some(Command::Open), _) => Wish::Open(id),
            (Some(Command::Review), _) => Wish::Review(id),
            (Some(Command::Watch), _) => Wish::Watch(id),
            (Some(Command::WatchAll), _) if app.agents.is_busy() => Wish::WatchAll,
            (Some(Command::Stop), _) if agent.run.is_active() => {
                ask(format!("Stop {name}?"), vec![stop(agent)])
            }
            (Some(Command::Stop), _) => self.dismiss(id, app),
            // The queue goes first, or each stop would start the next agent.
            (Some(Command::StopAll), _) if app.agents.is_busy() => {
                let stops: Vec<Action> = app.agents.active().map(stop).collect();
                ask(
                    format!("Stop all {} agents?", stops.len()),
                    stops.into_iter().rev().collect(),
                )
            }
            (Some(Command::Continue), _) if is_unfinished(agent) => {
                let text = "Continue with your task from where you stopped.".into();
                let send = Event::Send {
                    to: id,
                    text,
                    when: When::NextStep,
                    caller: Caller::User,
                };
                ask(format!("Continue {name}?"), vec![Action::Agents(send)])
            }
            (Some(Command::Retry), _) if is_unfinished(agent) => {
                ask(format!("Retry {name} afresh?"), vec![Action::Retry(id)])
            }
            (Some(Command::Background), _) if app.agents.waiting_for(agent).next().is_some() => {
                Wish::Stay(vec![Action::Agents(Event::Background(id))])
            }
            (Some(Command::Move(way)), _) => {
                match self.step(if way == Way::Up { -1 } else { 1 }, app) {
                    false if way == Way::Up => Wish::Close,
                    _ => Wish::Stay(Vec::new()),
                }
            }
            (_, Some(page @ (KeyCode::PageUp | KeyCode::PageDown))) => {
                self.step(if page == KeyCode::PageUp { -10 } else { 10 }, app);
                Wish::Stay(Vec::new())
            }
            _ => Wish::Yield(raw.to_vec()),
        }
    }

    fn dismiss(&mut self, agent: AgentId, app: &AppState) -> Wish {
        let _ = self.everything || self.step(1, app) || self.step(-1, app);
        Wish::Stay(vec![Action::Agents(Event::Dismiss(agent))])
    }

    pub fn is_empty(&self, app: &AppState) -> bool {
        listed(self.everything, app).is_empty()
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, app: &AppState, theme: &Theme) {
        let listed = listed(self.everything, app);
        let columns = usize::from(area.width);
        let room = usize::from(area.height.saturating_sub(CHROME));
        let selected = listed
            .iter()
            .position(|agent| agent.id == self.selected)
            .unwrap_or(0);
        let rows_of =
            |agents: &[&Agent]| agents.iter().map(|agent| height_of(agent)).sum::<usize>();
        self.top = self.top.clamp(selected.saturating_sub(room), selected);
        while self.top < selected && rows_of(&listed[self.top..=selected]) > room {
            self.top += 1;
        }
        let visible = || listed.iter().skip(self.top).take(room);
        let widest = |of: fn(&Agent) -> &str| {
            visible()
                .map(|agent| text::width(&[Span::raw(of(agent))]))
                .max()
                .unwrap_or(0)
        };
        let branch = |agent: &Agent| match agent.spec.ancestors {
            0 => String::new(),
            above => format!("{}└ ", "  ".repeat(above as usize - 1)),
        };
        let names = (widest(|agent| &agent.name)
            + visible()
                .map(|agent| 2 * agent.spec.ancestors as usize)
                .max()
                .unwrap_or(0))
        .min(columns / 3);
        let rest = columns.saturating_sub(names + 7);
        let facts: Vec<_> = visible()
            .map(|agent| {
                badge::facts(
                    agent,
                    rest.saturating_sub(if rest > 60 { 16 } else { 0 }),
                    app,
                    theme,
                )
            })
            .collect();
        let tasks = widest(|agent| &agent.spec.description)
            .min(rest.saturating_sub(facts.iter().map(|f| text::width(f) + 2).max().unwrap_or(0)));

        let mut body: Vec<(Row, AgentId)> = Vec::new();
        for (agent, facts) in visible().zip(facts) {
            let chosen = agent.id == self.selected;
            let name = if chosen {
                theme.span("accent", &agent.name).bold()
            } else {
                theme.span("text", &agent.name)
            };
            let mut spans = vec![
                theme.span("accent", if chosen { "→ " } else { "  " }),
                badge::mark(agent, &agent.run, app.now, theme),
                " ".into(),
            ];
            spans.extend(
                text::pad(&[theme.span("dim", branch(agent)), name], names)
                    .into_iter()
                    .chain(["  ".into()]),
            );
            if tasks >= 6 {
                spans.extend(
                    text::pad(&[theme.span("text", &agent.spec.description)], tasks)
                        .into_iter()
                        .chain(["  ".into()]),
                );
            }
            let overlap = agent
                .overlap()
                .map(|overlap| theme.span("warning", format!("overlap: {overlap}")));
            let under = detail(agent, app, theme)
                .into_iter()
                .chain(base_warning(agent).map(|warning| theme.span("muted", warning)))
                .chain(overlap)
                .map(|line| Row::from(vec![" ".repeat(names + 6).into(), line]));
            body.extend(
                [Row::from([spans, facts].concat())]
                    .into_iter()
                    .chain(under)
                    .map(|row| (row, agent.id.clone())),
            );
        }
        body.truncate(room);
        self.drawn = (area.y + 1..)
            .zip(&body)
            .map(|(y, (_, agent))| (y, agent.clone()))
            .collect();

        let place = if rows_of(&listed) > room {
            format!("{}/{}", selected + 1, listed.len())
        } else {
            String::new()
        };
        let rule = theme.rule("border", &place, area.width);
        text::draw(
            [&rule].into_iter().chain(body.iter().map(|(row, _)| row)),
            area,
            buffer,
        );
        let hints = self.hints(
            listed.get(selected).copied(),
            area.width.saturating_sub(2),
            app,
            theme,
        );
        text::draw(
            [&Row::from([vec!["  ".into()], hints].concat())],
            Rect {
                y: area.bottom().saturating_sub(1),
                height: 1,
                ..area
            },
            buffer,
        );
    }

    fn hints(
        &self,
        agent: Option<&Agent>,
        columns: u16,
        app: &AppState,
        theme: &Theme,
    ) -> Vec<Span<'static>> {
        if let Some(question) = &self.asking {
            let keys = theme.hints(&[("enter", "confirm"), ("esc", "cancel")], columns);
            return [
                vec![theme.span("warning", format!("{} ", question.text))],
                keys,
            ]
            .concat();
        }
        let Some(agent) = agent else {
            return Vec::new();
        };
        let key = |command| app.config.keys.key("drawer", command);
        let offered = app
            .config
            .keys
            .of("drawer")
            .filter(|binding| match binding.command {
                Command::Move(_) => false,
                Command::Review => agent.may_have_changes(),
                Command::Continue | Command::Retry => is_unfinished(agent),
                Command::Background => app.agents.waiting_for(agent).next().is_some(),
                Command::WatchAll | Command::StopAll => app.agents.is_busy(),
                _ => true,
            });
        let hint = |binding: &Binding| match binding.command {
            Command::Stop => (
                key(Command::Stop),
                if agent.run.is_active() {
                    "stop"
                } else {
                    "dismiss"
                },
            ),
            command => (key(command), binding.meaning),
        };
        let select = (
            key(Command::Move(Way::Up)) + &key(Command::Move(Way::Down)),
            "select",
        );
        theme.hints(
            &[select]
                .into_iter()
                .chain(offered.map(hint))
                .collect::<Vec<_>>(),
            columns,
        )
    }
}

fn listed<'a>(everything: bool, app: &AppState<'a>) -> Vec<&'a Agent> {
    app.agents
        .tree()
        .into_iter()
        .filter(|agent| everything || !agent.dismissed)
        .collect()
}

fn is_unfinished(agent: &Agent) -> bool {
    agent
        .run
        .outcome()
        .is_some_and(|outcome| *outcome != Outcome::Done)
}

fn height_of(agent: &Agent) -> usize {
    1 + usize::from(matches!(agent.run.word(), "running" | "failed"))
        + usize::from(agent.overlap().is_some())
        + usize::from(base_warning(agent).is_some())
}

fn base_warning(agent: &Agent) -> Option<String> {
    Some(format!(
        "from {} of yours",
        agent.spec.worktree.as_ref()?.lacks.as_ref()?
    ))
}

/// What a running agent is doing or asking, or why it failed.
fn detail(agent: &Agent, app: &AppState, theme: &Theme) -> Option<Span<'static>> {
    if let Some(Outcome::Failed { error }) = agent.run.outcome() {
        return Some(theme.span("error", error.lines().next().unwrap_or_default()));
    }
    Some(match agent.dialog() {
        None if matches!(agent.run.status, Status::SettingUp { .. }) => {
            theme.span("dim", "setting up")
        }
        Some(dialog) => theme.span(
            "warning",
            match &dialog.form {
                Form::Confirm { message } => {
                    format!("waiting for your approval: {} {message}", dialog.title)
                }
                _ => format!("waiting for your answer: {}", dialog.title),
            },
        ),
        None => theme.span(
            "dim",
            agent
                .run
                .attempt()
                .and(app.transcripts.get(&agent.id))?
                .activity(),
        ),
    })
}

//! Moves the keyboard between Pi, the panes and the layers.

use super::layers::composer::NewTask;
use super::layers::dashboard::Dashboard;
use super::layers::drawer::Drawer;
use super::layers::race::Comparison;
use super::layers::{Destination, Layer, LayerContext, Response};
use super::{Action, AppState, Ui, layout};
use crate::agents::{AgentId, Millis};

impl Ui {
    /// Calls the open layer, if there is one.
    pub(super) fn with_layer<T>(
        &mut self,
        app: &AppState,
        call: impl FnOnce(&mut dyn Layer, &mut LayerContext) -> T,
    ) -> Option<T> {
        let mut cx = LayerContext {
            app,
            theme: &self.theme,
            drafts: &mut self.drafts,
        };
        Some(call(self.layer.as_deref_mut()?, &mut cx))
    }

    pub(super) fn apply(&mut self, response: Response, app: &AppState) -> Vec<Action> {
        match response {
            Response::Handled(actions) => actions,
            Response::Close(actions) => {
                self.focus_pi(app.now);
                actions
            }
            Response::Show(destination) => {
                self.show(destination, app);
                let reviewed = self.reviewed_agent().cloned();
                reviewed
                    .and_then(|agent| self.reload_review(&agent))
                    .into_iter()
                    .collect()
            }
        }
    }

    fn show(&mut self, destination: Destination, app: &AppState) {
        let can_split = layout::can_split(self.size);
        match destination {
            Destination::Layer(layer) => self.open_layer(layer),
            Destination::Drawer => self.open_drawer(false, app),
            Destination::PaneBesidePi(agent) if can_split => {
                self.tab.open(&agent);
                self.focus_pi(app.now);
            }
            // Where no pane fits beside Pi, only one that has the keyboard can show.
            Destination::Pane(agent) | Destination::PaneBesidePi(agent) => {
                self.focus_pane(agent, app)
            }
            Destination::AllPanes => {
                if can_split {
                    self.tab.watch_all();
                } else {
                    self.toast(
                        "A split needs 120 columns or 23 rows. Open one agent instead.",
                        app.now,
                    );
                }
                self.focus_pi(app.now);
            }
        }
    }

    pub(super) fn open_layer(&mut self, layer: Box<dyn Layer>) {
        self.tab.set_focus(None);
        self.layer = Some(layer);
    }

    pub fn open_dashboard(&mut self) {
        self.open_layer(Box::<Dashboard>::default());
    }

    pub fn open_comparison(&mut self, race: String, problems: Vec<String>, app: &AppState) {
        self.open_layer(Box::new(
            Comparison::new(race, None, app).with_problems(problems),
        ));
    }

    /// With `everything`, dismissed agents are listed too.
    pub fn open_drawer(&mut self, everything: bool, app: &AppState) {
        let current = self.tab.focused().or(self.reviewed_agent());
        match Drawer::open(everything, current, app).or_else(|| Drawer::open(true, None, app)) {
            Some(drawer) => self.open_layer(Box::new(drawer)),
            None => self.toast("No agents yet. Ask Pi to delegate something.", app.now),
        }
    }

    pub(super) fn is_pi_focused(&self) -> bool {
        self.layer.is_none() && self.tab.focused().is_none()
    }

    pub(super) fn focus_pi(&mut self, now: Millis) {
        if !self.is_pi_focused() {
            self.pi.got_keyboard(now);
        }
        self.layer = None;
        self.tab.set_focus(None);
        self.tab.take_return_point();
    }

    /// The pane shows the agent's question, if it has one.
    pub(super) fn focus_pane(&mut self, id: AgentId, app: &AppState) {
        if let Some(agent) = app.agents.get(&id) {
            self.drafts.pane(&id).show_dialog(agent);
            self.layer = None;
            self.tab.set_focus(Some(id));
        }
    }

    /// `None` is Pi's tile.
    pub(super) fn focus_tile(&mut self, tile: Option<AgentId>, app: &AppState) {
        match tile {
            Some(agent) => self.focus_pane(agent, app),
            None => self.focus_pi(app.now),
        }
    }

    pub(super) fn close_pane(&mut self, agent: &AgentId) {
        self.tab.close(agent);
        self.drafts.pane(agent).closed();
    }

    /// Makes the pane of `old`, if it is open, show `new` instead.
    pub fn replace_pane(&mut self, old: &AgentId, new: AgentId) {
        if self.tab.replace(old, &new) {
            self.drafts.move_pane(old, new);
        }
    }

    /// Takes the outcome of the composer's request. The user's text is kept if the agent did not start.
    pub fn started(&mut self, started: Result<AgentId, String>, app: &AppState) {
        match started {
            Ok(agent) => {
                self.drafts.new_task = NewTask::default();
                self.tab.open(&agent);
            }
            Err(reason) => self.toast(reason, app.now),
        }
    }

    /// The focused pane's own question comes first.
    pub(super) fn jump_to_question(&mut self, app: &AppState) {
        let asking = app.agents.active().filter(|agent| agent.needs_you());
        let Some(agent) = asking.min_by_key(|agent| Some(&agent.id) != self.tab.focused()) else {
            return self.toast("No agent is waiting for you.", app.now);
        };
        self.tab.set_return_point(&agent.id);
        self.focus_pane(agent.id.clone(), app);
    }

    pub(super) fn return_from_question(&mut self, agent: &AgentId, now: Millis) {
        let Some(back) = self.tab.take_return_point() else {
            return;
        };
        if back.closes_pane {
            self.close_pane(agent);
        }
        match back.from {
            // Not `focus_pane`: a question that has come meanwhile must not get the next key.
            Some(pane) if self.tab.panes().contains(&pane) => self.tab.set_focus(Some(pane)),
            _ => self.focus_pi(now),
        }
    }
}

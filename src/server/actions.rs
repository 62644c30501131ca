//! Does what the user has asked for on screen.

use std::path::PathBuf;

use super::Server;
use super::jobs::Queue;
use super::message::Message;
use super::screen::{Screen, ScreenMessage};
use crate::platform::dirs;
use crate::platform::process::Signal;
use crate::ui::{Action, SessionsAction, ShellAction, ShellPlace};
use crate::workspace::files;

impl Server {
    /// The error is for the user.
    pub(super) fn act(&mut self, action: Action) -> Result<(), String> {
        let Self {
            cx,
            session,
            screen: Some(screen),
            ..
        } = self
        else {
            return Ok(());
        };
        match action {
            Action::ToTerminal(id, bytes) => screen.send_to_terminal(id, bytes),
            Action::Copy(text) => screen.copy(text, cx),
            Action::Agents(action) => session.act(action, cx)?,
            Action::Shell(action) => self.shell_action(action)?,
            Action::ListFiles(agent) => {
                let dir = session
                    .app_state(cx)
                    .agents
                    .find(agent.as_str())?
                    .spec
                    .cwd
                    .clone();
                cx.jobs.run(
                    Queue::Parallel,
                    move || Ok(files::list(&dir)),
                    |files| {
                        Message::Screen(ScreenMessage::FilesListed(
                            agent,
                            files.unwrap_or_default(),
                        ))
                    },
                );
            }
            Action::Sessions(SessionsAction::List) => self.peers.refresh(),
            Action::Sessions(SessionsAction::Switch(id)) if screen.is_inside(&id) => {
                return Err(
                    "You are in a shell pane of that session. Detach to get back to it.".into(),
                );
            }
            Action::Sessions(SessionsAction::Switch(id)) => {
                self.leave(|screen| screen.switch("/".into(), vec!["attach".into(), id]))?
            }
            Action::Sessions(SessionsAction::Start(typed)) => {
                let path = dirs::resolve(typed.trim(), session.cwd(cx));
                let check = move || match path.read_dir().and_then(|_| path.canonicalize()) {
                    Err(error) => Err(format!(
                        "Pi cannot start in {}: {error}.",
                        dirs::abbreviate(&path)
                    )),
                    Ok(real) => Ok(real),
                };
                cx.jobs.run(Queue::Parallel, check, Message::NewSession);
            }
            Action::RestartPi => screen.pi_started(session.restart_pi(screen.pi_size(), cx)?),
            Action::Detach => {
                let id = cx.server_id.clone();
                self.leave(|screen| screen.detach(&id))?;
            }
            Action::Quit => self.quit(Signal::SIGTERM),
        }
        Ok(())
    }

    pub(super) fn show_error(&mut self, outcome: Result<(), String>) {
        if let (Err(reason), Some(screen)) = (outcome, &mut self.screen) {
            screen.toast(reason, self.cx.now());
        }
    }

    fn shell_action(&mut self, action: ShellAction) -> Result<(), String> {
        let Self {
            cx,
            session,
            screen: Some(screen),
            ..
        } = self
        else {
            return Ok(());
        };
        let app = session.app_state(cx);
        match action {
            ShellAction::Open { agent, in_new_tab } => {
                let program = std::env::var_os("SHELL")
                    .filter(|shell| !shell.is_empty())
                    .unwrap_or("/bin/sh".into());
                let agent = agent.and_then(|id| app.agents.get(&id));
                let folder = || {
                    session
                        .cwd(cx)
                        .file_name()
                        .map_or("/".into(), |name| name.display().to_string())
                };
                let (name, place) = (
                    agent.map_or_else(folder, |agent| agent.name.clone()),
                    if in_new_tab {
                        ShellPlace::NewTab
                    } else {
                        ShellPlace::Split
                    },
                );
                let command = session.command_for_user(program, agent, cx)?;
                let hold = agent.map(|agent| session.hold_folder(agent));
                screen
                    .open_shell(&command, name, place, hold, &app, cx)
                    .map_err(|error| format!("No shell was opened: {error:#}."))
            }
            ShellAction::EditDraft { agent, text } => {
                let command = session.command_for_user("/bin/sh", None, cx)?;
                screen
                    .edit_draft(command, agent, &text, &app, cx)
                    .map_err(|error| format!("No editor was opened: {error:#}."))
            }
            ShellAction::Close { id, is_confirmed } => {
                screen.close_shell(id, is_confirmed, &app);
                Ok(())
            }
        }
    }

    /// The new session has this one's agent directory, and none of its other arguments.
    pub(super) fn start_session(&mut self, directory: PathBuf) -> Result<(), String> {
        let agent_dir = &self.cx.launch.agent_dir;
        let args = match *agent_dir == dirs::resolve(dirs::USUAL_AGENT_DIR, &directory) {
            true => Vec::new(),
            false => vec!["--agent-dir".into(), agent_dir.display().to_string()],
        };
        self.leave(|screen| screen.switch(directory, args))
    }

    /// Lets the user's terminal go in the given way. The server goes on.
    fn leave(&mut self, how: impl FnOnce(&mut Screen)) -> Result<(), String> {
        let Self {
            cx,
            session,
            screen: Some(screen),
            ..
        } = self
        else {
            return Ok(());
        };
        if cx.launch.resume_with.is_none() {
            return Err("The demo cannot detach, since its model runs in this terminal.".into());
        }
        // Results need a running Pi to be delivered to.
        if !session.is_pi_running() {
            screen.pi_started(session.restart_pi(screen.pi_size(), cx)?);
        }
        how(screen);
        Ok(())
    }
}

//! Who is there: clients that come and go, and a main Pi that can end while its agents work.

use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::Server;
use super::connections::Client;
use crate::NAME;
use crate::agents::{Event, Millis};
use crate::config::Hangup;
use crate::platform::process::{self as os, Signal};
use crate::protocol::client::ToClient;
use crate::protocol::extension::{PromptState, ToExtension};
use crate::store::registry::{self, Record};
use crate::terminal::Pty;

/// How long a server that lost its terminal stays after its work is done.
const AFTERLIFE: Millis = 600_000;

/// A server that nobody chose to detach from.
#[derive(Clone, Copy)]
pub enum Orphan {
    Working,
    IdleUntil(Millis),
}

impl Server {
    pub(super) fn id(&self) -> String {
        self.socket
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Makes this server findable, with the command that resumes its conversation.
    pub(super) fn register(&self) {
        let cwd = self.cwd();
        let file = self
            .parent
            .session
            .as_ref()
            .and_then(|session| session.file.as_ref()?.to_str());
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).ok();
        let resume = self.launch.resume_with.as_ref().and_then(|program| {
            let agent_dir = self
                .parent
                .host
                .as_ref()
                .and_then(|host| quoted(host.agent_dir.as_ref()?.to_str()?));
            let agent_dir = agent_dir
                .map(|dir| format!(" --agent-dir {dir}"))
                .unwrap_or_default();
            Some(format!(
                "cd {} && {program}{agent_dir} --session {}",
                quoted(cwd.to_str()?)?,
                quoted(file?)?
            ))
        });
        let record = Record {
            id: self.id(),
            cwd,
            resume,
        };
        self.preparer.run(move || drop(record.save()));
    }

    /// Takes over from whichever client was attached, without waiting for it.
    pub(super) fn attach(&mut self, client: Client) {
        tracing::info!("a client attaches");
        let id = self.id();
        let Some(screen) = &mut self.screen else {
            let text = format!(
                "{NAME}: that conversation is open in a launch without a UI, so there is nothing to attach to\n"
            );
            return client.send(&ToClient::Exit { code: 1, text });
        };
        self.environment.clone_from(&client.attach.environment);
        if let Some(Some(agent)) = self.environment.get_mut("SSH_AUTH_SOCK") {
            *agent = registry::link_ssh_agent(&id, agent)
                .map_or(agent.clone(), |link| link.display().to_string());
        }
        screen.dismiss(ToClient::Exit {
            code: 0,
            text: "[detached: another terminal has attached]\n".into(),
        });
        let redirected = client.attach.redirected;
        screen.welcome(client);
        if redirected {
            self.warn("This conversation was open already, so you are attached to it. Any prompt or flags of this launch were not used.".into());
        }
        self.orphan = None;
        self.tell(&ToExtension::Reattach {
            environment: self.environment.clone(),
        });
    }

    pub(super) fn detach(&mut self) {
        let text = format!(
            "[detached. Agents go on, and `{NAME} attach {}` comes back]\n",
            self.id()
        );
        if let Some(screen) = &mut self.screen {
            screen.dismiss(ToClient::Exit { code: 0, text });
        }
    }

    fn has_work(&self) -> bool {
        self.conversation.agents.is_busy()
            || self.parent.working
            || self
                .screen
                .as_ref()
                .is_some_and(|screen| screen.ui.has_draft())
    }

    /// The terminal has closed, or its client has been killed.
    pub(super) fn hang_up(&mut self) {
        tracing::info!(work = self.has_work(), "the terminal has gone");
        if self.settings.config.on_hangup == Hangup::Auto
            && self.has_work()
            && self.kill_pi_at.is_none()
        {
            self.orphan = Some(Orphan::Working);
            self.detach();
        } else {
            self.quit(Signal::SIGHUP);
        }
    }

    pub(super) fn watch_orphan(&mut self) {
        let now = self.clock.now();
        self.orphan = match self.orphan {
            None => None,
            Some(_) if self.has_work() => Some(Orphan::Working),
            Some(Orphan::Working) => Some(Orphan::IdleUntil(now + AFTERLIFE)),
            Some(Orphan::IdleUntil(due)) if due <= now => {
                self.quit(Signal::SIGHUP);
                None
            }
            idle => idle,
        };
    }

    /// Whether Pi's going leaves agents at work, about which the user has to decide.
    pub(super) fn outlives_pi(&self) -> bool {
        self.screen.is_some() && self.kill_pi_at.is_none() && self.conversation.agents.is_busy()
    }

    pub(super) fn pi_exited(&mut self, status: Option<ExitStatus>) {
        tracing::info!(status = status.map(tracing::field::display), "Pi has ended");
        let (quit, marker) = (
            std::mem::take(&mut self.parent.quitting),
            self.parent.marker.clone(),
        );
        let killed = self.kill_pi_at.is_none() && status.is_none_or(|status| !status.success());
        let has_draft = self.screen.as_mut().is_some_and(|screen| {
            screen.ui.set_prompt(PromptState::Away);
            screen.ui.has_draft()
        });
        self.over = !(self.outlives_pi() || (killed && has_draft));
        self.status = status;
        self.parent.disconnect();
        if self.over {
            // The shell would have said this of bare Pi.
            if let (Some(screen), Some(status)) = (
                &mut self.screen,
                status.filter(|status| killed && status.code().is_none()),
            ) {
                screen.add_last_words(&format!(
                    "Pi ended unexpectedly ({status}). Run again with -c to continue the conversation."
                ));
            }
            return;
        }
        // Nobody waits for these any more, so their results go to the next Pi as messages.
        let active: Vec<_> = self
            .conversation
            .agents
            .active()
            .map(|agent| agent.id.clone())
            .collect();
        active
            .into_iter()
            .for_each(|agent| self.feed(Event::Background(agent)));
        let open: Vec<_> = self
            .conversation
            .calls
            .iter()
            .filter(|(_, open)| open.page.is_some())
            .map(|(call, _)| *call)
            .collect();
        open.into_iter()
            .for_each(|call| self.feed(Event::Aborted(call)));
        if status.is_none_or(|status| status.code().is_none()) {
            self.closing
                .spawn_blocking(move || os::kill_marked(&marker));
        }
        let how = status.map_or("for an unknown reason".into(), |status| {
            format!("unexpectedly ({status})")
        });
        if let Some(screen) = &mut self.screen {
            screen.pi_ended(if quit {
                "Pi has quit.".into()
            } else {
                format!("Pi ended {how}.")
            });
        }
        self.redraw();
    }

    /// Starts Pi on the same conversation, without the launch's prompt and session flags.
    pub(super) fn restart_pi(&mut self) -> Result<()> {
        let (host, session) = self
            .parent
            .host
            .as_ref()
            .zip(self.parent.session.as_ref())
            .context("its conversation is not known")?;
        let conversation = match &session.file {
            Some(file) if file.exists() => vec!["--session".into(), file.display().to_string()],
            Some(_) => vec!["--session-id".into(), session.id.clone()],
            None => vec![
                "--no-session".into(),
                "--session-id".into(),
                session.id.clone(),
            ],
        };
        self.launch.args = [host.restart.clone(), conversation].concat();
        self.parent.marker = os::marker_under(&self.launch.marker);
        let command = self.pi_command();
        let screen = self.screen.as_mut().context("there is no screen")?;
        let pty = Pty::spawn(&command, screen.pi_size, self.pi_events.clone())?;
        self.parent.pid = Some(pty.pid);
        screen.pi_started(pty);
        Ok(())
    }
}

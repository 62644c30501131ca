//! The companion extension in the main Pi: its connection, and what it has said about that Pi.

use std::path::Path;
use std::sync::Arc;

use crate::protocol::client::Launch;
use crate::protocol::extension::{MainPi, PiSession};
use crate::server::connections::{ConnectionId, Link};

#[derive(Default)]
pub struct Extension {
    link: Option<Link>,
    /// Known from when the first conversation opens, and kept while Pi is not running.
    described: Option<(Arc<MainPi>, PiSession)>,
    /// The main model is in a turn.
    is_working: bool,
    /// Warnings from while there was no conversation to show them in.
    unshown_warnings: Vec<String>,
}

impl Extension {
    pub fn connected(&mut self, link: Link) {
        self.link = Some(link);
    }

    pub fn link(&self) -> Option<&Link> {
        self.link.as_ref()
    }

    /// Returns whether that was the extension's connection.
    pub fn disconnected(&mut self, connection: ConnectionId) -> bool {
        let was_ours = self.link.take_if(|link| link.id == connection).is_some();
        self.is_working &= !was_ours;
        was_ours
    }

    pub fn describe(&mut self, mut main_pi: MainPi, session: PiSession, launch: &Launch) {
        main_pi.command = crate::runtime::command_for_agents(&launch.pi, main_pi.command);
        main_pi.cwd = main_pi.cwd.canonicalize().unwrap_or(main_pi.cwd);
        self.described = Some((Arc::new(main_pi), session));
    }

    pub fn main_pi(&self) -> Option<&Arc<MainPi>> {
        self.described.as_ref().map(|(main_pi, _)| main_pi)
    }

    pub fn pi_session(&self) -> Option<&PiSession> {
        self.described.as_ref().map(|(_, session)| session)
    }

    /// The directory of Pi's session.
    pub fn cwd<'a>(&'a self, launch: &'a Launch) -> &'a Path {
        self.main_pi().map_or(&launch.cwd, |main_pi| &main_pi.cwd)
    }

    /// The shell command that opens this conversation again.
    pub fn resume_command(&self, launch: &Launch) -> Option<String> {
        let (main_pi, session) = self.described.as_ref()?;
        let quote = |path: &Path| shlex::try_quote(path.to_str()?).map(String::from).ok();
        let agent_dir = main_pi.agent_dir.as_deref().and_then(quote);
        Some(format!(
            "cd {} && {}{} --session {}",
            quote(&main_pi.cwd)?,
            launch.resume_with.as_ref()?,
            agent_dir
                .map(|dir| format!(" --agent-dir {dir}"))
                .unwrap_or_default(),
            quote(session.file.as_ref()?)?
        ))
    }

    pub fn set_working(&mut self, is_working: bool) {
        self.is_working = is_working;
    }

    pub fn is_working(&self) -> bool {
        self.is_working
    }

    pub fn add_warning(&mut self, warning: String) {
        self.unshown_warnings.push(warning);
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unshown_warnings)
    }
}

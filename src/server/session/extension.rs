//! The companion extension in the main Pi: its connection, and what it has said about that Pi.

use std::path::Path;
use std::sync::Arc;

use crate::protocol::client::Launch;
use crate::protocol::extension::{Host, PiSession};
use crate::server::connections::{ConnectionId, Link};

#[derive(Default)]
pub struct Extension {
    link: Option<Link>,
    /// Known from when the first conversation opens, and kept while Pi is not running.
    described: Option<(Arc<Host>, PiSession)>,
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

    pub fn describe(&mut self, mut host: Host, session: PiSession, launch: &Launch) {
        host.command = crate::runtime::command_for_agents(&launch.pi, host.command);
        host.cwd = host.cwd.canonicalize().unwrap_or(host.cwd);
        self.described = Some((Arc::new(host), session));
    }

    pub fn host(&self) -> Option<&Arc<Host>> {
        self.described.as_ref().map(|(host, _)| host)
    }

    pub fn pi_session(&self) -> Option<&PiSession> {
        self.described.as_ref().map(|(_, session)| session)
    }

    /// The directory of Pi's session.
    pub fn cwd<'a>(&'a self, launch: &'a Launch) -> &'a Path {
        self.host().map_or(&launch.cwd, |host| &host.cwd)
    }

    /// The shell command that opens this conversation again.
    pub fn resume_command(&self, launch: &Launch) -> Option<String> {
        let (host, session) = self.described.as_ref()?;
        let quote = |path: &Path| shlex::try_quote(path.to_str()?).map(String::from).ok();
        let agent_dir = host.agent_dir.as_deref().and_then(quote);
        Some(format!(
            "cd {} && {}{} --session {}",
            quote(&host.cwd)?,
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

//! Decides when the server ends, and keeps the deadlines of each step on the way.

use std::process::ExitStatus;

use super::clock::earliest;
use crate::agents::Millis;
use crate::platform::process as os;

/// How long Pi gets to exit after a signal.
const PI_EXIT_TIME: Millis = 5_000;
/// A shorter wait for git needs no explanation.
const UNNOTICED_WAIT: Millis = 300;
pub const MAX_WAIT_FOR_GIT: Millis = 10_000;
/// How long a server whose terminal has closed stays after its work is done.
const IDLE_EXIT_DELAY: Millis = 600_000;

#[derive(Default)]
enum Phase {
    #[default]
    Running,
    /// The terminal has closed while there was work. `exit_at` is set once there is none.
    Unattended { exit_at: Option<Millis> },
    /// Pi has been told to exit.
    StoppingPi,
    /// Pi has exited. The server waits for its agents' processes and for its jobs.
    Finishing,
}

/// What the server must do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    Quit,
    KillPi,
    ExplainWait,
    CancelLandings,
}

#[derive(Default)]
pub struct Shutdown {
    phase: Phase,
    next_step: Option<(Millis, Due)>,
    pi_status: Option<ExitStatus>,
    other_server: Option<String>,
}

impl Shutdown {
    pub fn has_begun(&self) -> bool {
        matches!(self.phase, Phase::StoppingPi | Phase::Finishing)
    }

    pub fn is_finishing(&self) -> bool {
        matches!(self.phase, Phase::Finishing)
    }

    pub fn terminal_closed(&mut self) {
        self.phase = Phase::Unattended { exit_at: None };
    }

    pub fn terminal_attached(&mut self) {
        if !self.has_begun() {
            self.phase = Phase::Running;
        }
    }

    /// Starts or stops the countdown of an unattended server.
    pub fn watch_work(&mut self, has_work: impl FnOnce() -> bool, now: Millis) {
        if let Phase::Unattended { exit_at } = &mut self.phase {
            *exit_at = (!has_work()).then(|| exit_at.unwrap_or(now + IDLE_EXIT_DELAY));
        }
    }

    pub fn stop_pi(&mut self, now: Millis) {
        self.phase = Phase::StoppingPi;
        self.next_step = Some((now + PI_EXIT_TIME, Due::KillPi));
    }

    pub fn finish(&mut self, now: Millis) {
        self.phase = Phase::Finishing;
        self.next_step = Some((now + UNNOTICED_WAIT, Due::ExplainWait));
    }

    pub fn deadline(&self) -> Option<Millis> {
        earliest([self.idle_exit(), self.next_step.map(|(at, _)| at)])
    }

    pub fn tick(&mut self, now: Millis) -> Option<Due> {
        if self.idle_exit().is_some_and(|at| at <= now) {
            return Some(Due::Quit);
        }
        let (_, due) = self.next_step.take_if(|(at, _)| *at <= now)?;
        self.next_step = match due {
            Due::KillPi => Some((now + PI_EXIT_TIME, Due::KillPi)),
            Due::ExplainWait => Some((now + MAX_WAIT_FOR_GIT, Due::CancelLandings)),
            Due::Quit | Due::CancelLandings => None,
        };
        Some(due)
    }

    fn idle_exit(&self) -> Option<Millis> {
        match self.phase {
            Phase::Unattended { exit_at } => exit_at,
            _ => None,
        }
    }

    pub fn set_pi_status(&mut self, status: Option<ExitStatus>) {
        self.pi_status = status;
    }

    /// The server exits with Pi's last exit code.
    pub fn exit_code(&self) -> u8 {
        self.pi_status.map_or(1, os::exit_code)
    }

    pub fn set_other_server(&mut self, id: String) {
        self.other_server = Some(id);
    }

    /// The server that has the conversation open, if that is why this one ends.
    pub fn other_server(&self) -> Option<&str> {
        self.other_server.as_deref()
    }
}

#[test]
fn an_unattended_server_quits_ten_minutes_after_its_last_work() {
    let mut shutdown = Shutdown::default();
    shutdown.terminal_closed();
    shutdown.watch_work(|| false, 0);
    shutdown.watch_work(|| true, 100);
    assert_eq!(shutdown.deadline(), None);
    shutdown.watch_work(|| false, 200);
    shutdown.watch_work(|| false, 300);
    assert_eq!(shutdown.tick(600_199), None);
    assert_eq!(shutdown.tick(600_200), Some(Due::Quit));
}

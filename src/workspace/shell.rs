//! Runs one of the user's shell commands, so that it cannot wait for input, fill memory or leave a process behind.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::pi_shell::PiShell;
use crate::agents::figures;
use crate::git::{self, Cancel};
use crate::place::{Ended, Place, ShellCommand};
use crate::platform::environment::{self, Changes};
use crate::platform::process as os;
use crate::platform::run::{self, Limits};
use crate::platform::tail::Tail;

/// How many bytes of a setup's or a verification's output are kept.
pub const OUTPUT_KEPT: usize = 3_000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub enum CommandEvent<'a> {
    Started { command: &'a str },
    Output(&'a str),
    Finished(&'a Finished),
}

pub type Progress<'a> = &'a mut dyn FnMut(CommandEvent);

pub struct Finished {
    /// `None` if the command was ended or could not start.
    pub exit_code: Option<i32>,
    /// Such as "`npm test` exited with code 1".
    pub summary: String,
    /// The end of standard output and standard error together.
    pub output: String,
}

impl Finished {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }
}

pub struct Shell<'a> {
    pub(super) program: PiShell,
    /// What makes the command use the worktree's code. It does not run if that is an error.
    pub changes: anyhow::Result<Changes>,
    pub dir: &'a Path,
    pub variables: Vec<(&'static str, OsString)>,
    pub limit: Duration,
    pub output_kept: usize,
    pub marker: &'a str,
    pub cancel: &'a Cancel,
    /// Where the command runs, if not here.
    pub place: Option<&'a Place>,
}

impl Shell<'_> {
    pub fn run(&self, command: &str, progress: Progress) -> Finished {
        progress(CommandEvent::Started { command });
        let mut tail = Tail::default();
        let script = self.program.script(command);
        let ended = match (&self.changes, self.place) {
            (Err(error), _) => Err(format!("could not start: {error:#}")),
            (Ok(changes), Some(place)) => self.run_in(place, &script, changes, &tail, progress),
            (Ok(changes), None) => self.run_here(&script, changes, &mut tail, progress),
        };
        let exit_code = ended.clone().ok();
        let how = ended.map_or_else(|how| how, |code| format!("exited with code {code}"));
        let summary = format!(
            "`{}` {how}",
            figures::excerpt(&figures::one_line(command), 200)
        );
        let finished = Finished {
            exit_code,
            summary,
            output: tail.text(),
        };
        progress(CommandEvent::Finished(&finished));
        finished
    }

    /// The error says how the command ended without an exit code.
    fn run_in(
        &self,
        place: &Place,
        script: &str,
        changes: &Changes,
        tail: &Tail,
        progress: Progress,
    ) -> Result<i32, String> {
        let variables = self.variables.iter();
        let variables =
            variables.map(|(name, value)| (name.to_string(), place.path_there(value.as_ref())));
        let stop = || self.cancel.is_cancelled();
        let shown = (place.shown_of(changes, &stop))
            .map_err(|error| format!("could not start: {error:#}"))?;
        let unset = changes.iter().filter(|(_, value)| value.is_none());
        // `shellPath` is a path of this machine. The agent's `bash` tool does not use it on a host either.
        let shell =
            (self.program.path.as_deref()).filter(|_| place.plan().location.host().is_none());
        let job = ShellCommand {
            dir: &place.path_there(self.dir),
            variables: variables.chain(shown).collect(),
            unset: unset.map(|(name, _)| name.as_str()).collect(),
            shell: shell.and_then(Path::to_str),
            script,
            limit: self.limit,
            may_leave_processes: false,
        };
        let mut shown_at = None::<Instant>;
        let mut on_output = |data: &[u8]| {
            tail.push(data, self.output_kept);
            if shown_at.is_none_or(|time| time.elapsed() > PROGRESS_INTERVAL) {
                progress(CommandEvent::Output(&tail.text()));
                shown_at = Some(Instant::now());
            }
        };
        let ended = place.run(&job, &mut on_output, &stop);
        if ended.as_ref().is_ok_and(|ended| *ended != Ended::Exited(0)) {
            tail.push(place.explain(&tail.text()).as_bytes(), self.output_kept);
        }
        match ended {
            Ok(Ended::Exited(code)) => Ok(code),
            Ok(Ended::Cancelled) => Err("was cancelled".into()),
            Ok(Ended::TimedOut) => Err(format!("did not finish in {} s", self.limit.as_secs())),
            Err(error) => Err(format!("did not finish: {error:#}")),
        }
    }

    fn run_here(
        &self,
        script: &str,
        changes: &Changes,
        tail: &mut Tail,
        progress: Progress,
    ) -> Result<i32, String> {
        if let Some(path) = self.program.path.as_ref().filter(|path| !path.exists()) {
            return Err(format!(
                "could not start, because {} does not exist. Correct `shellPath` in Pi's settings",
                path.display()
            ));
        }
        let mut command = environment::command(self.program.program());
        environment::apply(changes, &mut command);
        // One pipe for both streams keeps their lines in order.
        os::errors_to_output(&mut command)
            .args(["-c", script])
            .current_dir(self.dir)
            .env("PWD", self.dir)
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        git::forget_repository(&mut command);
        let limits = Limits {
            time: self.limit,
            output_kept: self.output_kept,
            marker: Some(self.marker),
        };
        let mut shown = String::new();
        let mut looked_at = Instant::now();
        let output = run::run(&mut command, &limits, |tail| {
            if looked_at.elapsed() > PROGRESS_INTERVAL {
                looked_at = Instant::now();
                if tail.text() != shown {
                    shown = tail.text();
                    progress(CommandEvent::Output(&shown));
                }
            }
            self.cancel.is_cancelled()
        })
        .map_err(|error| format!("could not start in {}: {error}", self.dir.display()))?;
        *tail = output.stdout;
        let status = output.status?;
        status.code().ok_or(format!("was ended ({status})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str, limit: Duration) -> Finished {
        let (dir, marker) = (tempfile::tempdir().unwrap(), os::new_marker());
        let shell = Shell {
            program: PiShell::default(),
            changes: Ok(Changes::new()),
            dir: dir.path(),
            variables: Vec::new(),
            limit,
            output_kept: OUTPUT_KEPT,
            marker: &marker,
            cancel: &Cancel::default(),
            place: None,
        };
        let finished = shell.run(script, &mut |_| {});
        assert_eq!(os::signal_marked(&marker, None), 0);
        finished
    }

    #[test]
    fn a_command_cannot_wait_for_input_flood_hang_or_leave_a_process() {
        let finished = run(
            "cat; sleep 600 & yes | head -c 200000000; echo the end >&2; exit 3",
            Duration::from_secs(60),
        );
        assert_eq!(finished.exit_code, Some(3));
        assert!(finished.output.ends_with("y\nthe end") && finished.output.len() <= OUTPUT_KEPT);

        let finished = run(
            "trap '' TERM; echo begun; sleep 600",
            Duration::from_secs(1),
        );
        assert_eq!(
            (finished.exit_code, finished.output.as_str()),
            (None, "begun")
        );
        assert!(finished.summary.ends_with("did not finish in 1 s"));
    }
}

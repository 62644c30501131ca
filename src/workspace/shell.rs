//! Runs one of the user's shell commands, so that it cannot wait for input, fill memory or leave a process behind.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::agents::figures;
use crate::git::{self, Cancel};
use crate::place::{Ended, Job, Place};
use crate::platform::process::{self as os, Signal};
use crate::platform::tail::Tail;
use crate::platform::{environment, groups};

/// How many bytes of a setup's or a verification's output are kept.
pub const OUTPUT_KEPT: usize = 3_000;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub enum Update<'a> {
    Started { command: &'a str },
    Output(&'a str),
    Finished(&'a Finished),
}

pub type Progress<'a> = &'a mut dyn FnMut(Update);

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
        progress(Update::Started { command });
        let tail = Tail::default();
        let ended = match self.place {
            Some(place) => Ok(self.run_in(place, command, &tail, progress)),
            None => self.supervise(command, &tail, progress),
        };
        let (exit_code, how) = match ended {
            Ok(Ok(code)) => (Some(code), format!("exited with code {code}")),
            Ok(Err(how)) => (None, how),
            Err(error) => (
                None,
                format!("could not start in {}: {error}", self.dir.display()),
            ),
        };
        let summary = format!(
            "`{}` {how}",
            figures::excerpt(&figures::one_line(command), 200)
        );
        let finished = Finished {
            exit_code,
            summary,
            output: tail.text(),
        };
        progress(Update::Finished(&finished));
        finished
    }

    /// The error says how the command ended without an exit code.
    fn run_in(
        &self,
        place: &Place,
        script: &str,
        tail: &Tail,
        progress: Progress,
    ) -> Result<i32, String> {
        let variables = self.variables.iter();
        let variables =
            variables.map(|(name, value)| (name.to_string(), place.path_there(value.as_ref())));
        let job = Job {
            dir: &place.path_there(self.dir),
            variables: variables.collect(),
            shell: Some("sh"),
            script,
            limit: self.limit,
            may_leave_processes: false,
        };
        let mut shown_at = None::<Instant>;
        let mut on_output = |data: &[u8]| {
            tail.push(data, self.output_kept);
            if shown_at.is_none_or(|time| time.elapsed() > POLL_INTERVAL) {
                progress(Update::Output(&tail.text()));
                shown_at = Some(Instant::now());
            }
        };
        let ended = place.run(&job, &mut on_output, &|| self.cancel.is_cancelled());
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

    /// The inner error says how the command ended without an exit code.
    fn supervise(
        &self,
        script: &str,
        tail: &Tail,
        progress: Progress,
    ) -> io::Result<Result<i32, String>> {
        let marker = os::marker_under(self.marker);
        let (output, mut child) = self.spawn(script, &marker)?;
        let (pid, started, filling) = (child.id(), Instant::now(), tail.clone());
        groups::record(&marker, pid);
        let ((reading, read), (exiting, exited)) = (mpsc::channel::<()>(), mpsc::channel());
        let output_kept = self.output_kept;
        std::thread::spawn(move || (filling.fill(output, output_kept), drop(reading)));
        std::thread::spawn(move || exiting.send(child.wait()));

        let mut shown = String::new();
        let ended = loop {
            if let Ok(status) = exited.recv_timeout(POLL_INTERVAL) {
                break status.map(|status| status.code().ok_or(format!("was ended ({status})")));
            } else if self.cancel.is_cancelled() {
                break Ok(Err("was cancelled".into()));
            } else if started.elapsed() > self.limit {
                break Ok(Err(format!("did not finish in {} s", self.limit.as_secs())));
            }
            let output = tail.text();
            if output != shown {
                progress(Update::Output(&output));
                shown = output;
            }
        };
        os::signal_group(pid, Signal::SIGTERM);
        let _ = exited.recv_timeout(TIME_TO_EXIT);
        os::signal_group(pid, Signal::SIGKILL);
        os::kill_marked(&marker);
        // A process that has escaped both the group and the marker may still hold the pipe.
        let _ = read.recv_timeout(TIME_TO_EXIT);
        ended
    }

    fn spawn(&self, script: &str, marker: &str) -> io::Result<(io::PipeReader, Child)> {
        let (reader, writer) = io::pipe()?;
        let mut command = environment::command("sh");
        command
            .args(["-c", "--", script])
            .current_dir(self.dir)
            .env("PWD", self.dir);
        command
            .envs(self.variables.iter().cloned())
            .env(os::MARKER, marker);
        git::forget_repository(&mut command);
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        Ok((reader, os::own_session(&mut command).spawn()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str, limit: Duration) -> Finished {
        let (dir, marker) = (tempfile::tempdir().unwrap(), os::new_marker());
        let shell = Shell {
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

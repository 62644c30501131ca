//! Gets a shell on a host, through ssh, Slurm or the user's own command.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::{login, scripts};
use crate::config::places::{Host, Transport};
use crate::place::connection::{Connection, Stop};
use crate::place::secrets::Secrets;
use crate::place::{PlaceEvent, Plan};
use crate::platform::{environment, process as os, run};

/// `BatchMode` turns a prompt into an error. Port forwardings would clash between agents. We use a shared connection if
/// there is one, and never offer ours: its end would cut the other sessions.
const SSH_FLAGS: &str = "-T -o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=15 -o RemoteCommand=none -o ClearAllForwardings=yes -o ControlMaster=no";
const TIME_TO_CONNECT: Duration = Duration::from_secs(60);
/// The wait doubles from the first to the last, because a cluster's controller serves many users.
const QUEUE_CHECKS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(30));

/// A command without the providers' keys. `srun` would pass on its whole environment, and ssh may be set to.
fn command(plan: &Plan, host: &Host, program: &str) -> Command {
    let mut command = plan.command(program);
    let secrets = Secrets::read(&plan.sources.agent_dir);
    // A proxy or `kubectl` may need the cloud's credentials to connect.
    let may_connect = |name: &str| {
        !matches!(host.transport, Transport::Slurm(_))
            && (name == "GOOGLE_APPLICATION_CREDENTIALS"
                || (name.starts_with("AWS_") && !name.contains("BEDROCK")))
    };
    for name in environment::names()
        .into_iter()
        .filter(|name| secrets.has(name) && !may_connect(name))
    {
        command.env_remove(name);
    }
    crate::git::forget_repository(&mut command);
    command
        .env("SSH_ASKPASS_REQUIRE", "never")
        .current_dir(&plan.sources.cwd);
    command
}

pub fn connect(
    plan: &Plan,
    host: &Host,
    mark: &str,
    on_news: &dyn Fn(PlaceEvent),
    stop: Stop,
) -> Result<Connection> {
    let on_wait = |reason| on_news(PlaceEvent::Waiting(Some(reason)));
    let mut connection = open(plan, host, mark, &on_wait, stop)?;
    on_news(PlaceEvent::Waiting(None));
    connection.sweep();
    // A job of Slurm has the user's environment from here, and a container has that of its image.
    if matches!(host.transport, Transport::Ssh(_)) && !login::log_in(&mut connection, stop)? {
        on_news(PlaceEvent::Note(login::FAILED.into()));
    }
    Ok(connection)
}

/// `on_wait` gets Slurm's reason each time that it changes.
fn open(
    plan: &Plan,
    host: &Host,
    mark: &str,
    on_wait: &dyn Fn(String),
    stop: Stop,
) -> Result<Connection> {
    let (words, flags) = match &host.transport {
        Transport::Slurm(options) => return allocate(plan, host, options, mark, on_wait, stop),
        Transport::Ssh(words) if Path::new(&words[0]).ends_with("ssh") => (words, SSH_FLAGS),
        Transport::Ssh(words) | Transport::Command(words) => (words, ""),
    };
    let mut command = command(plan, host, &words[0]);
    command
        .args(flags.split_whitespace())
        .args(&words[1..])
        .arg("sh");
    // ssh ends when its input closes. What it leaves running may be a connection that others share, as to a jump host.
    if matches!(host.transport, Transport::Ssh(_)) {
        command.env_remove(os::MARKER);
    }
    let started = Instant::now();
    Connection::open(command, mark, &|| {
        stop() || started.elapsed() > TIME_TO_CONNECT
    })
    .map_err(|error| {
        let hint = match error.to_string() {
            text if text.contains("Permission denied") => {
                " Nobody can type a password here, so load a key into your ssh agent."
            }
            text if text.contains("Host key verification") => {
                " Connect once with ssh yourself, to check the host's key."
            }
            _ => "",
        };
        anyhow!("{error:#}{hint}")
    })
}

/// The allocation lasts as long as `srun` does.
fn allocate(
    plan: &Plan,
    host: &Host,
    options: &[String],
    mark: &str,
    on_wait: &dyn Fn(String),
    stop: Stop,
) -> Result<Connection> {
    let name = format!("pi-agents-{:.8}", os::new_marker());
    let mut srun = command(plan, host, "srun");
    srun.args(["--chdir=/", "--nodes=1"]).args(options);
    srun.args(plan.node.iter().map(|node| format!("--nodelist={node}")));
    srun.args(["--ntasks=1", &format!("--job-name={name}"), "sh"]);
    let next_check = Cell::new((Instant::now(), QUEUE_CHECKS.0));
    let shown = RefCell::new(String::new());
    let check_queue = || {
        let (last, wait) = next_check.get();
        if last.elapsed() > wait {
            let mut squeue = command(plan, host, "squeue");
            squeue.args([
                "--noheader",
                "--states=PENDING",
                "--format=%r",
                "--name",
                &name,
            ]);
            // Slurm's commands wait long for a controller that does not answer.
            let reason = run::ask(&mut squeue, stop).unwrap_or_default();
            if !reason.is_empty() && reason != shown.replace(reason.clone()) {
                on_wait(format!("waits for Slurm: {reason}"));
            }
            next_check.set((Instant::now(), (wait * 2).min(QUEUE_CHECKS.1)));
        }
        stop()
    };
    Connection::open(srun, mark, &check_queue)
}

/// For the doctor. Slurm is only asked whether it would take the job.
pub fn check(plan: &Plan, host: &Host) -> Result<String> {
    if let Transport::Slurm(options) = &host.transport {
        let mut srun = command(plan, host, "srun");
        run::ask(srun.args(options).args(["--test-only", "true"]), &|| false)?;
        return Ok("Slurm would take the job. Its nodes were not checked for git".into());
    }
    let mut connection = connect(plan, host, &os::new_marker(), &drop, &|| false)?;
    let script = format!("{}\ngit --version", scripts::NEEDS_GIT);
    let version = connection.script(&script, &[], None, &|| false)?;
    Ok(String::from_utf8_lossy(&version).trim().into())
}

//! The attached terminal. It relays bytes, and puts the terminal back whatever becomes of the server.

mod input;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, bail};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use crate::platform::{descriptors, environment, lock, occupants, process as os, tty};
use crate::protocol::client::{Attach, FromClient, Launch, ToClient};
use crate::protocol::{self, Hello, PROTOCOL, SERVER_VARIABLE, servers};
use crate::store::registry;
use crate::terminal::{ENTER, Indicators, LEAVE, Size};
use crate::{NAME, VERSION, server};

/// The argument that makes this binary a server. It is no part of the command line that users have.
pub const SERVE: &str = "--internal-serve";

/// What a terminal and a login tell programs through the environment.
const INHERITED: [&str; 15] = [
    "SSH_AUTH_SOCK",
    "SSH_CONNECTION",
    "SSH_CLIENT",
    "SSH_TTY",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "TERM",
    "COLORTERM",
    "TERM_PROGRAM",
    "TMUX",
    "KITTY_WINDOW_ID",
    "WEZTERM_PANE",
    "ITERM_SESSION_ID",
    "GHOSTTY_RESOURCES_DIR",
];

const REDIRECTED: &str = "PI_AGENTS_REDIRECTED";
const SWITCHED: &str = "PI_AGENTS_SWITCHED";

enum End {
    Exit(u8),
    /// The server has turned this client away, with this message.
    Refused(String),
    /// This command takes the client's place. A process of its own is needed, because our thread is still waiting for
    /// input on behalf of this server.
    Replace(Box<Command>),
    /// The connection ended with no last message.
    Lost,
}

/// Starts a server for this launch and stays attached until it ends. Gives Pi's exit code.
pub fn run(launch: Launch) -> Result<u8> {
    let (listener, path) = server::listen()?;
    let id = path.file_stem().unwrap_or_default().to_string_lossy();
    let stream = UnixStream::connect(&path)?;
    let mut command = environment::command(std::env::current_exe()?);
    command
        .arg(SERVE)
        .env_remove(SERVER_VARIABLE)
        .env_remove(SWITCHED)
        .env_remove(occupants::EXEMPT)
        .stdin(OwnedFd::from(listener))
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let ssh_agent = std::env::var("SSH_AUTH_SOCK")
        .ok()
        .and_then(|agent| registry::link_ssh_agent(&id, &agent).ok());
    command.envs(ssh_agent.map(|link| ("SSH_AUTH_SOCK", link)));
    let server = os::own_session(&mut command)
        .spawn()
        .context("cannot start the server")?;
    // It holds the listening socket, which would keep our connection open if the server died at once.
    drop(command);

    match relay(stream, Some(launch))? {
        End::Exit(code) => return Ok(code),
        End::Replace(mut command) => return Err(os::replace_with(&mut command).into()),
        End::Refused(reason) => bail!(reason),
        End::Lost => {}
    }
    let output = server.wait_with_output()?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => {
            bail!(
                "the server ended unexpectedly ({}). Run again with -c to continue the conversation",
                output.status
            )
        }
        said => bail!(
            "{}",
            said.strip_prefix(&format!("{NAME}: ")).unwrap_or(said)
        ),
    }
}

pub fn attach(id: &str) -> Result<u8> {
    if servers::enclosing().is_some_and(|enclosing| enclosing == id) {
        bail!("this shell is a pane of the session {id}, which cannot be shown inside itself");
    }
    match relay(
        UnixStream::connect(registry::file(id, "sock")?)
            .with_context(|| format!("the server {id} is gone"))?,
        None,
    )? {
        End::Exit(code) => Ok(code),
        End::Replace(mut command) => Err(os::replace_with(&mut command).into()),
        End::Refused(reason) => bail!(reason),
        End::Lost => bail!(
            "the server ended unexpectedly. `{NAME} attach {id}` says how to resume its conversation"
        ),
    }
}

fn size() -> Size {
    let (columns, rows) = crossterm::terminal::size()
        .ok()
        .filter(|&(columns, rows)| columns > 0 && rows > 0)
        .unwrap_or((80, 24));
    Size { columns, rows }
}

/// The time that Pi itself would allow.
fn escape_ms() -> u64 {
    let remote = ["SSH_CONNECTION", "SSH_TTY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let chosen = std::env::var("PI_TUI_ESC_TIMEOUT")
        .ok()
        .and_then(|time| time.parse().ok())
        .filter(|&time| time > 0);
    chosen.unwrap_or(if remote { 100 } else { 10 })
}

#[derive(Clone)]
struct Uplink {
    stream: Arc<Mutex<UnixStream>>,
    /// The terminal's size, as the server has last been told it.
    size: Arc<Mutex<Size>>,
}

impl Uplink {
    /// A server that is gone is noticed by the reader.
    fn send(&self, message: &impl serde::Serialize) {
        let _ = lock(&self.stream).write_all(protocol::line(message).as_bytes());
    }

    fn send_size(&self, message: fn(Size) -> FromClient) {
        let mut told = lock(&self.size);
        *told = size();
        self.send(&message(*told));
    }

    /// Input can be read before the signal of an earlier resize arrives. The frame that answers it must have the new size.
    fn send_input(&self, bytes: &[u8]) {
        let is_resized = *lock(&self.size) != size();
        if is_resized {
            self.send_size(FromClient::Resize);
        }
        self.send(&FromClient::Input(bytes.to_vec()));
    }
}

/// The terminal in our modes, for as long as this lives.
struct RawTerminal(Indicators);

impl RawTerminal {
    fn new() -> io::Result<Self> {
        enable_raw_mode()?;
        print(ENTER);
        Ok(Self(Indicators::default()))
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        print(LEAVE);
        print(&self.0.turn_off());
        let _ = disable_raw_mode();
    }
}

/// A terminal that has hung up is noticed by the input thread.
fn print(text: &(impl AsRef<[u8]> + ?Sized)) {
    let mut stdout = io::stdout().lock();
    let _ = stdout
        .write_all(text.as_ref())
        .and_then(|()| stdout.flush());
}

/// Opens the connection. Returns the socket on which grants come, and the server's end of it. That end must stay open
/// until the server has answered, because macOS may close a socket that is only in transit.
fn send_terminal(stream: &UnixStream) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    // After `su`, the terminal belongs to another user, and all output goes through us.
    let output = tty::reopen_output().ok();
    descriptors::send(&ours, b"\n", output.as_ref().map(AsFd::as_fd).as_slice())?;
    descriptors::send(stream, b"\n", &[io::stdin().as_fd(), theirs.as_fd()])?;
    Ok((ours, theirs))
}

fn relay(stream: UnixStream, launch: Option<Launch>) -> Result<End> {
    let mut signals = Signals::new([SIGWINCH, SIGHUP, SIGTERM, SIGINT, SIGQUIT])?;
    let size = size();
    let uplink = Uplink {
        stream: Arc::new(Mutex::new(stream.try_clone()?)),
        size: Arc::new(Mutex::new(size)),
    };
    let mut grants = Some(send_terminal(&stream)?);
    let environment = INHERITED
        .iter()
        .map(|name| (name.to_string(), std::env::var(name).ok()))
        .collect();
    uplink.send(&Hello::Client(Box::new(Attach {
        version: VERSION.into(),
        protocol: PROTOCOL,
        launch,
        environment,
        redirected: std::env::var_os(REDIRECTED).is_some(),
        size,
        escape_ms: escape_ms(),
        enclosing_server: servers::enclosing(),
    })));
    let from_signals = uplink.clone();
    thread::spawn(move || {
        for signal in signals.forever() {
            if signal == SIGWINCH {
                from_signals.send_size(FromClient::Resize);
            } else {
                from_signals.send(&FromClient::Hangup);
            }
        }
    });

    let mut terminal = None;
    for record in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
        match serde_json::from_slice(&record) {
            Ok(ToClient::Welcome) => {
                terminal = Some(RawTerminal::new()?);
                let uplink = uplink.clone();
                if let Some((grants, _)) = grants.take() {
                    thread::spawn(move || input::relay(&uplink, grants));
                }
            }
            Ok(ToClient::Write(text)) => {
                print(&text);
                if let Some(terminal) = &mut terminal {
                    terminal.0.observe(&text);
                }
            }
            Ok(ToClient::Frame(text)) => {
                print(&text);
                uplink.send(&FromClient::Painted);
            }
            Ok(ToClient::Rest(bytes)) => {
                print(&bytes);
                uplink.send(&FromClient::Painted);
            }
            Ok(ToClient::Suspend) => {
                drop(terminal.take());
                os::suspend_self();
                terminal = Some(RawTerminal::new()?);
                uplink.send_size(FromClient::Resumed);
            }
            Ok(ToClient::Exit { text, .. }) if terminal.is_none() => {
                let reason = text.trim_start_matches(&format!("{NAME}: ")).trim_end();
                return Ok(End::Refused(reason.into()));
            }
            Ok(ToClient::Exit { code, text }) => {
                drop(terminal);
                print(&text);
                mention_other_sessions(&text);
                return Ok(End::Exit(code));
            }
            Ok(ToClient::Redirect(other)) => {
                let mut command = os::this_program()?;
                command.args(["attach", &other]).env(REDIRECTED, "1");
                return Ok(End::Replace(Box::new(command)));
            }
            Ok(ToClient::Switch { cwd, args }) => {
                let mut command = os::this_program()?;
                command
                    .args(args)
                    .env("PWD", &cwd)
                    .current_dir(cwd)
                    .env(SWITCHED, "1")
                    .env_remove(REDIRECTED);
                return Ok(End::Replace(Box::new(command)));
            }
            Err(_) => {}
        }
    }
    Ok(End::Lost)
}

/// A user who has switched sessions may not expect that the others are still running.
fn mention_other_sessions(already_printed: &str) {
    if std::env::var_os(SWITCHED).is_some() {
        for status in servers::with_screens()
            .iter()
            .filter(|status| !status.attached && !already_printed.contains(&status.id))
        {
            print(&format!(
                "[still running in {:?}: `{NAME} attach {}`]\n",
                status.cwd, status.id
            ));
        }
    }
}

//! The programs that are compared, and how each is started and made to delegate.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::*;
use crate::usage;

pub const WINDOW: Setup = Setup {
    columns: 200,
    rows: 50,
    keyboard: Keyboard::Kitty,
    light: false,
};
pub const SIX: [&str; 6] = ["one", "two", "three", "four", "five", "six"];
const FIRST_PROMPT: &str = "hello";

static PEERS: LazyLock<PathBuf> =
    LazyLock::new(|| npm_install("benches/peers").join("node_modules"));

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Bare,
    EmptyExtension,
    Ours,
    Tmux,
    Zellij,
    InProcess,
    Subprocess,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare Pi",
            Self::EmptyExtension => "Pi with an empty extension",
            Self::Ours => "**pi-agents-tui**",
            Self::Tmux => "tmux",
            Self::Zellij => "Zellij",
            Self::InProcess => "`@tintinweb/pi-subagents`",
            Self::Subprocess => "`pi-subagents`",
        }
    }

    pub fn is_installed(self) -> bool {
        match self {
            Self::Tmux => which::which("tmux").is_ok(),
            Self::Zellij => which::which("zellij").is_ok(),
            _ => true,
        }
    }

    pub fn command(self, rig: &Rig) -> Command {
        let path = |path: PathBuf| path.display().to_string();
        let with = |extension: PathBuf| rig.command(&PI[0], &[&PI[1], "-e", &path(extension)]);
        match self {
            Self::Bare => rig.command(&PI[0], &[&PI[1]]),
            Self::EmptyExtension => {
                // Pi keeps what it has compiled by path, as it does for ours.
                let path = shared("empty-extension").join("index.ts");
                std::fs::write(&path, "export default function (): void {}").unwrap();
                with(path)
            }
            Self::Ours => rig.command(BINARY, &[]),
            Self::Tmux => {
                let [config, socket] = [
                    rig.write("tmux.conf", "set -g status off\n"),
                    rig.home.join("tmux"),
                ]
                .map(path);
                rig.command(
                    &path(which::which("tmux").unwrap()),
                    &["-f", &config, "-S", &socket, "new", &PI[0], &PI[1]],
                )
            }
            Self::Zellij => {
                let layout = format!(
                    "layout {{\n pane command={:?} {{\n args {:?}\n }}\n}}\n",
                    PI[0], PI[1]
                );
                rig.write(".config/zellij/layouts/default.kdl", layout);
                rig.write(
                    ".config/zellij/config.kdl",
                    "show_startup_tips false\nshow_release_notes false\n",
                );
                rig.command(&path(which::which("zellij").unwrap()), &[])
            }
            Self::InProcess => with(PEERS.join("@tintinweb/pi-subagents/src/index.ts")),
            Self::Subprocess => with(PEERS.join("pi-subagents/bundle/index.js")),
        }
    }

    pub fn start(self) -> Running {
        let rig = Rig::new();
        let term = Terminal::run(&self.command(&rig), WINDOW);
        term.wait_for("(auto)");
        usage::settle(&rig);
        Running {
            contender: self,
            term,
            rig,
        }
    }

    /// One message that starts these agents in the background.
    pub fn calls(self, names: &[&str]) -> Reply {
        names.iter().fold(Reply::default(), |reply, name| {
            let prompt = format!("task {name} {}", "and so on ".repeat(10));
            let mut args =
                json!({ "description": *name, "prompt": prompt, "run_in_background": true });
            match self {
                Self::Subprocess => {
                    return reply.and_call(
                        "subagent",
                        json!({ "agent": "delegate", "task": prompt, "async": true }),
                    );
                }
                Self::InProcess => args["subagent_type"] = "general-purpose".into(),
                _ => {}
            }
            reply.and_call("Agent", args)
        })
    }
}

pub struct Running {
    pub contender: Contender,
    pub term: Terminal,
    pub rig: Rig,
}

fn is_main(turn: &Turn) -> bool {
    turn.texts(&["user"])
        .iter()
        .any(|text| text == FIRST_PROMPT)
}

impl Running {
    pub fn prompt(&self) -> Turn {
        self.term.send(&format!("{FIRST_PROMPT}\r"));
        self.main()
    }

    pub fn main(&self) -> Turn {
        self.rig.model.next("the main Pi", is_main)
    }

    pub fn agent(&self, name: &str) -> Turn {
        self.rig.model.next(name, |turn| {
            !is_main(turn) && turn.heard().contains(&format!("task {name} "))
        })
    }
}

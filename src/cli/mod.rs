//! The command line: runs our own subcommands, or starts Pi in the mode that its arguments select.

mod agents;
mod arguments;
mod changes;
mod export;
mod filter;
mod offline;
mod prune;
mod push;
mod saved;
mod servers;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use self::arguments::{Arguments, Mode};
use crate::agents::figures::is_control;
use crate::config::{self, Config};
use crate::git::guard;
use crate::platform::log::Log;
use crate::platform::tty::has_terminal;
use crate::platform::{descriptors, dirs, environment, process as os, sweeper};
use crate::protocol::client::Launch;
use crate::runtime::{self, PINNED_PI, Unusable};
use crate::{NAME, VERSION, client, demo, place, protocol, server, web};

/// Our own subcommands. Any other first argument is Pi's business.
#[derive(Parser)]
#[command(name = NAME, version)]
pub(crate) struct Cli {
    /// Pi's configuration folder
    #[arg(long, global = true, value_name = "DIR")]
    agent_dir: Option<String>,
    #[command(subcommand)]
    command: Subcommand,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Tour the product on a scripted model, in a scratch repository. Needs no account
    Demo {
        /// More arguments for Pi
        #[arg(last = true, value_name = "PI_ARGUMENT")]
        pi: Vec<String>,
    },
    /// Check Pi and its models, Node, git, the terminal, your config and the project's, agent files and other extensions
    Doctor,
    /// Work with saved agents, and with those of a running server
    Agents {
        #[command(subcommand)]
        command: AgentsCommand,
        #[command(flatten)]
        options: agents::Options,
    },
    /// List the running servers
    Ls {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Attach to a server: by default this project's
    Attach { id: Option<String> },
    /// Stop a server's agents, and end it
    Kill { id: String },
    /// Watch and steer the agents of all running servers in a browser
    Web(web::Options),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Subcommand)]
enum AgentsCommand {
    /// List the saved agents, and what is wrong with their files
    Types,
    /// Copy the starter agents into Pi's configuration folder, overwriting nothing
    Init,
    /// Remove the worktrees, and their branches, that agents were given and whose work has landed or is empty
    Prune,
    #[command(flatten)]
    Running(Box<agents::Command>),
}

#[derive(Clone)]
struct Paths {
    cwd: PathBuf,
    agent_dir: PathBuf,
    config: PathBuf,
}

impl Paths {
    fn find(agent_dir: Option<String>) -> Result<Self> {
        let cwd = std::env::current_dir().context("the current directory no longer exists")?;
        let chosen = agent_dir.or_else(|| {
            std::env::var("PI_CODING_AGENT_DIR")
                .ok()
                .filter(|dir| !dir.is_empty())
        });
        let agent_dir = dirs::resolve(chosen.as_deref().unwrap_or(dirs::USUAL_AGENT_DIR), &cwd);
        let config = config::path(&agent_dir, &cwd);
        guard::use_settings(&agent_dir, &config, &cwd);
        Ok(Self {
            config,
            cwd,
            agent_dir,
        })
    }
}

/// Settles a landing that was cut short, and says so.
fn recover(paths: &Paths) {
    match crate::changes::landing::recover(&paths.cwd) {
        Ok(note) => note.iter().for_each(|note| print_on_stderr(note)),
        Err(error) => print_on_stderr(&format!("{error:#}")),
    }
}

/// Replaces control characters, so that text from files or agents cannot control the terminal.
fn sanitize(text: &str) -> String {
    text.replace(
        |c: char| is_control(c) && c != '\n' && c != '\t',
        "\u{fffd}",
    )
}

/// Prints a line. Write errors are ignored, because the reader may have closed the pipe.
fn print(text: &str) {
    let _ = writeln!(io::stdout(), "{}", sanitize(text));
}

fn print_on_stderr(text: &str) {
    let _ = writeln!(io::stderr(), "{NAME}: {}", sanitize(text));
}

/// Prints JSON, and returns the exit code for success.
fn print_json(value: &serde_json::Value) -> u8 {
    let _ = writeln!(io::stdout(), "{value:#}");
    0
}

const HELP: &str = "\
runs Pi with agents beside it. It takes all of Pi's arguments, and:

  demo                           Tour it on a scripted model; needs no account
  doctor                         Check the installation
  agents types|init              List the saved agents; add the starters
  ls, attach [id], kill <id>     Running servers
  agents list|start|send|stop|wait|log
                                 Drive a running server's agents
  agents race|steps|rewind|update|path
                                 Compare, retrace and chain their work
  agents changes|diff|land|undo|push|apply|discard|prune
                                 Bring that work into your branch
  web [--port N] [--no-open]     Watch and steer all agents in a browser
  agents export [--out FILE]     Save that view as one HTML file
  completions <shell>            Print shell completions
  --max-agents <n>               How many agents run at once (default: 6)

Inside it, ctrl+\\ and then ? lists its keys.";

pub fn main() -> ExitCode {
    descriptors::raise_limit();
    let args: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    ExitCode::from(dispatch(args).unwrap_or_else(|error| {
        print_on_stderr(&format!("{error:#}"));
        1
    }))
}

fn dispatch(args: Vec<String>) -> Result<u8> {
    let skipped = if args.first().is_some_and(|first| first == "--agent-dir") {
        2
    } else {
        0
    };
    match args.get(skipped).map(String::as_str) {
        Some(client::SERVE) => server::serve_terminal(),
        Some(place::CONFINE) => place::confine(&args[1..]).map(|()| 0),
        Some(guard::RUN_FILTER) => filter::run(&args[1..]).map(|()| 0),
        Some(sweeper::SWEEP) => {
            let _log = Log::start();
            let marker = args
                .get(1)
                .filter(|marker| os::is_marker(marker))
                .context("there is nothing to sweep")?;
            sweeper::sweep(marker);
            crate::changes::landing::after_crash(marker)
                .context("cannot settle the landing that was under way")?;
            Ok(0)
        }
        Some(first) if <Subcommand as clap::Subcommand>::has_subcommand(first) => {
            let Cli { agent_dir, command } = Cli::parse();
            let paths = Paths::find(agent_dir)?;
            match command {
                Subcommand::Demo { pi } => demo::run(&pi),
                Subcommand::Doctor => saved::doctor(&paths),
                Subcommand::Agents {
                    command: AgentsCommand::Types,
                    options,
                } => saved::types(&paths, options.json),
                Subcommand::Agents {
                    command: AgentsCommand::Init,
                    ..
                } => saved::init(&paths),
                Subcommand::Agents {
                    command: AgentsCommand::Prune,
                    options,
                } => prune::run(paths, &options),
                Subcommand::Agents {
                    command: AgentsCommand::Running(command),
                    options,
                } => agents::run(*command, &options, &paths),
                Subcommand::Ls { json } => servers::list(json),
                Subcommand::Kill { id } => servers::kill(&id, &paths),
                Subcommand::Attach { id } => {
                    let server = protocol::servers::find(id.as_deref(), &paths.cwd)?;
                    anyhow::ensure!(has_terminal(), "attaching needs a terminal");
                    client::attach(&server.id)
                }
                Subcommand::Web(options) => web::run(&options, print).map(|()| 0),
                Subcommand::Completions { shell } => {
                    let mut script = Vec::new();
                    clap_complete::generate(
                        shell,
                        &mut <Cli as clap::CommandFactory>::command(),
                        NAME,
                        &mut script,
                    );
                    // For bash, clap_complete spells a name with hyphens in two ways, which then do not match.
                    let spellings = ["__subcmd__", "__"].map(|with| NAME.replace('-', with));
                    print(&String::from_utf8_lossy(&script).replace(&spellings[0], &spellings[1]));
                    Ok(0)
                }
            }
        }
        _ => launch(Arguments::parse(args)?),
    }
}

fn launch(arguments: Arguments) -> Result<u8> {
    let Paths {
        cwd,
        agent_dir,
        config,
    } = Paths::find(arguments.agent_dir.clone())?;
    let pi = find_pi(&config, arguments.mode)?;
    let mut bare = runtime::command(&pi);
    bare.args(&arguments.for_pi);
    let launch = || -> Result<Launch> {
        let args = arguments.for_pi.clone();
        let max_agents = arguments.max_agents;
        let extensions = runtime::unpack_extensions()?;
        // Node would decode a path that is not UTF-8 as the name of a different folder.
        if let Some(path) = [&cwd, &agent_dir, &config, &extensions]
            .iter()
            .find(|path| path.to_str().is_none())
        {
            anyhow::bail!("the path {path:?} is not valid UTF-8, so Pi cannot use it. Rename it");
        }
        let program = std::env::args_os().next().unwrap_or(NAME.into());
        let program = match program.to_string_lossy() {
            // npm's command has run us by a path that the user has not typed.
            path if path.contains("/node_modules/")
                && environment::find_program(NAME).is_some() =>
            {
                NAME.into()
            }
            typed => typed,
        };
        let resume_with = match std::env::var_os(demo::RUNNING) {
            Some(_) => None,
            None => shlex::try_quote(&program).ok().map(String::from),
        };
        let notices = if arguments.mode == Mode::Interactive && has_terminal() {
            protocol::servers::left_running(&cwd)
        } else {
            Vec::new()
        };
        Ok(Launch {
            pi: pi.clone(),
            notices,
            args,
            cwd,
            agent_dir,
            config,
            extensions,
            marker: os::new_marker(),
            max_agents,
            resume_with,
        })
    };
    match arguments.mode {
        // Another launch started this process as Pi, through a wrapper that runs this program.
        _ if runtime::is_looping() => Err(os::replace_with(&mut bare)).context("cannot start Pi"),
        Mode::Bare => Err(os::replace_with(&mut bare)).context("cannot start Pi"),
        Mode::Help => {
            let status = bare.status().context("cannot start Pi")?;
            let _ = writeln!(io::stdout(), "{NAME} {VERSION} {HELP}");
            Ok(os::exit_code(status))
        }
        Mode::Interactive if has_terminal() => client::run(launch()?),
        Mode::Interactive | Mode::Headless => server::serve_without_terminal(launch()?),
    }
}

/// Finds Pi. If the user has no usable Pi, offers to install the pinned version.
fn find_pi(config: &Path, mode: Mode) -> Result<Vec<String>> {
    let configured = Config::default().reload(config).0.pi_command;
    let problem = match runtime::locate(
        configured.as_deref(),
        matches!(mode, Mode::Bare | Mode::Help),
    ) {
        Ok(command) => return Ok(command),
        Err(problem @ Unusable::IsThisProgram) => return Err(problem.into()),
        Err(problem) if configured.is_some() => {
            return Err(problem).context(format!("piCommand in {}", config.display()));
        }
        Err(problem) if mode == Mode::Help => {
            anyhow::bail!("{VERSION} {HELP}\n\n{problem}.\n{}", runtime::INSTALL_HINT)
        }
        Err(problem) if mode == Mode::Headless || !has_terminal() => {
            anyhow::bail!("{problem}.\n{}", runtime::INSTALL_HINT)
        }
        Err(problem) => problem,
    };
    let dir = runtime::managed_dir();
    eprint!(
        "{problem}.\nOr install Pi {PINNED_PI} and Node 22 for {NAME} alone, into {}? [y/N] ",
        dir.display()
    );
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    anyhow::ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "nothing was installed"
    );
    runtime::install(&dir)
}

#[test]
fn the_man_page_names_every_command() {
    let page = include_str!("../../packaging/pi-agents-tui.1");
    let named = page.lines().filter_map(|line| line.strip_prefix(".B "));
    let named = Vec::from_iter(named.flat_map(|line| line.split(", ")));
    for command in <Cli as clap::CommandFactory>::command().get_subcommands() {
        let inner = command
            .get_subcommands()
            .map(|inner| format!("{command} {inner}"));
        for name in inner.chain((!command.has_subcommands()).then(|| command.to_string())) {
            assert!(named.contains(&name.as_str()), "{name}");
        }
    }
}

//! The `agents` subcommands that drive a running server's agents.

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::*;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{Paths, export, offline, print, print_json, print_on_stderr};
use crate::agents::{Changes, MAX_PROMPT_BYTES, figures};
use crate::platform::environment;
use crate::protocol::control::{Request, ShellRequest};
use crate::protocol::{SERVER_VARIABLE, servers};
use crate::store::registry::Record;

/// Exit codes beyond 0 for success and 1 for an error. clap uses 2.
const UNFINISHED: u8 = 3;
const TIMED_OUT: u8 = 124;

#[derive(Args)]
pub struct Options {
    /// The server's id, in place of this project's server
    #[arg(long, global = true, value_name = "ID")]
    server: Option<String>,
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only the answer. With start, this waits for it
    #[arg(long, short, global = true, conflicts_with = "json")]
    quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// List a running server's agents
    List,
    /// Start an agent
    Start {
        /// Its task, or - to read that from standard input
        prompt: String,
        /// A - here appends standard input to the task
        #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
        input: Option<String>,
        /// A saved agent to start from
        #[arg(long)]
        agent: Option<String>,
        #[arg(long)]
        name: Option<String>,
        #[arg(long)]
        model: Option<String>,
        /// The branch for a worktree of its own
        #[arg(long, value_name = "BRANCH")]
        worktree: Option<String>,
        /// The branch or commit that the worktree starts from. HEAD is your last local commit
        #[arg(long, requires = "worktree")]
        base: Option<String>,
        /// pi, claude, or an ACP agent such as opencode
        #[arg(long)]
        backend: Option<String>,
        /// Run its tools in a sandbox
        #[arg(long, value_parser = ["workspace", "read-only"])]
        sandbox: Option<String>,
        /// Run its tools on one of the hosts in your config
        #[arg(long, value_name = "NAME")]
        host: Option<String>,
        /// Wait for its result
        #[arg(long)]
        wait: bool,
    },
    /// Steer an agent, answer its question, or give it a follow-up
    Send { agent: String, message: String },
    /// Stop agents
    Stop {
        #[arg(required = true)]
        agents: Vec<String>,
    },
    /// Wait for agents, or for all active ones. Exits 3 if one failed or was stopped, and 124 on a timeout
    Wait {
        agents: Vec<String>,
        #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
        timeout: Option<u64>,
    },
    /// Print an agent's transcript
    Log { agent: String },
    /// Give one task to 2 to 6 agents, each in a worktree from your last commit
    Race {
        /// Their task, or - to read that from standard input
        prompt: String,
        /// An entry: a model, a saved agent or a backend. Give it once for each
        #[arg(long, required = true, value_delimiter = ',')]
        model: Vec<String>,
        /// Wait for all of them, and compare them
        #[arg(long)]
        wait: bool,
    },
    /// Print an agent's changes that have not landed, as a patch
    Diff { agent: String },
    /// Merge an agent's work into your branch
    Land {
        agent: String,
        /// Make one commit of it
        #[arg(long)]
        squash: bool,
        /// The commit message
        #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
        /// Land work that has not passed its verification
        #[arg(long)]
        force: bool,
    },
    /// Remove an agent's worktree and branch. Work that has not landed is kept under a git ref
    Discard { agent: String },
    /// Print the directory that an agent works in
    Path { agent: String },
    /// Write the browser view of the conversation as one read-only HTML file
    Export {
        /// The file, or - for standard output. By default, a new agents.html here
        #[arg(long, short, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

fn text_or_stdin(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_PROMPT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn run(command: Command, options: &Options, paths: &Paths) -> Result<u8> {
    let ask = |request| ask_server(request, None, options, paths).map(Option::unwrap_or_default);
    let answer = match command {
        Command::List => ask(ShellRequest::List)?,
        Command::Send { agent, message } => ask(ShellRequest::Send {
            to: agent,
            message: text_or_stdin(message)?,
        })?,
        Command::Stop { agents } => ask(ShellRequest::Stop(agents))?,
        Command::Wait { agents, timeout } => {
            let Some(results) = ask_server(ShellRequest::Wait(agents), timeout, options, paths)?
            else {
                return Ok(TIMED_OUT);
            };
            return Ok(show_ended(&results, options));
        }
        Command::Start {
            prompt,
            input,
            agent,
            name,
            model,
            worktree,
            base,
            backend,
            sandbox,
            host,
            wait,
        } => {
            let mut prompt = text_or_stdin(prompt)?;
            let description = figures::describe_task(&prompt);
            if let Some(input) = input {
                prompt = format!("{prompt}\n\n{}", text_or_stdin(input)?);
            }
            let args = json!({
                "description": description, "prompt": prompt, "agent": agent, "name": name, "model": model,
                "worktree": { "branch": worktree, "base": base }, "backend": backend, "sandbox": sandbox, "host": host,
            });
            let started = ask(ShellRequest::Start(args))?;
            list(&started["notes"])
                .iter()
                .filter(|_| !options.json)
                .filter_map(Value::as_str)
                .for_each(print_on_stderr);
            if wait || options.quiet {
                return Ok(show_ended(
                    &ask(ShellRequest::Wait(vec![word(&started, "id").into()]))?,
                    options,
                ));
            }
            show(&started, options.json, false);
            return Ok(if started["status"] == "failed" {
                UNFINISHED
            } else {
                0
            });
        }
        Command::Race {
            prompt,
            model,
            wait,
        } => {
            let mut race = ask(ShellRequest::Race {
                entries: model,
                prompt: text_or_stdin(prompt)?,
            })?;
            if wait {
                race["agents"] = ask(ShellRequest::Wait(
                    list(&race["agents"])
                        .iter()
                        .map(|agent| word(agent, "id").into())
                        .collect(),
                ))?;
            }
            return Ok(show_race(&race, wait, options.json));
        }
        Command::Log { agent } => {
            let blocks = ask(ShellRequest::Log(agent))?;
            if options.json {
                return Ok(print_json(&blocks));
            }
            list(&blocks).iter().for_each(|block| {
                print(&format!(
                    "[{}] {}\n",
                    word(block, "type"),
                    word(block, "text")
                ))
            });
            return Ok(0);
        }
        Command::Diff { agent } => {
            let encoded = ask(ShellRequest::Diff(agent))?;
            let patch = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default())?;
            // A patch for another program has to keep its control characters.
            if !options.json && !std::io::stdout().is_terminal() {
                let _ = std::io::stdout().write_all(&patch);
                return Ok(0);
            }
            String::from_utf8_lossy(&patch).into()
        }
        Command::Land {
            agent,
            squash,
            message,
            force,
        } => ask(ShellRequest::Land {
            agent,
            squash,
            message,
            force,
        })?,
        Command::Discard { agent } => ask(ShellRequest::Discard(agent))?,
        Command::Path { agent } => ask(ShellRequest::Path(agent))?,
        Command::Export { out } => {
            let html = match find_server(options, paths)? {
                Ok(server) => export::from_server(&server)?,
                Err(error) => {
                    let folder = offline::latest_folder(paths).ok_or(error)?;
                    export::from_folder(&folder, &paths.cwd)?
                }
            };
            return export::save(&html, out, options.json).map(|()| 0);
        }
    };
    match answer.as_str() {
        Some(text) if !options.json => print(text.trim_end_matches('\n')),
        _ => show(&answer, options.json, false),
    }
    Ok(0)
}

/// The inner error means that no server was named and none runs here, so a stored conversation may do.
fn find_server(options: &Options, paths: &Paths) -> Result<Result<Record>> {
    let from_environment = environment::text(SERVER_VARIABLE);
    let named = options.server.as_deref().or(from_environment.as_deref());
    match servers::find(named, &paths.cwd) {
        Err(error) if !error.is::<servers::NoneHere>() => Err(error),
        found => Ok(found),
    }
}

/// `None` if the timeout, in seconds, has passed.
fn ask_server(
    request: ShellRequest,
    timeout: Option<u64>,
    options: &Options,
    paths: &Paths,
) -> Result<Option<Value>> {
    let record = match find_server(options, paths)? {
        Ok(record) => record,
        Err(error) => return offline::answer(&request, paths)?.map(Some).ok_or(error),
    };
    servers::ask(
        &record.id,
        Request::Agents(request),
        timeout.map(Duration::from_secs),
    )
}

/// Returns the exit code.
fn show_ended(results: &Value, options: &Options) -> u8 {
    if options.quiet {
        for result in list(results) {
            result["error"]
                .as_str()
                .into_iter()
                .for_each(print_on_stderr);
            print(word(result, "result"));
        }
    } else {
        show(results, options.json, true);
    }
    if list(results)
        .iter()
        .all(|result| result["status"] == "done")
    {
        0
    } else {
        UNFINISHED
    }
}

/// Returns the exit code. A race has succeeded if any entry has.
fn show_race(race: &Value, has_ended: bool, json: bool) -> u8 {
    let agents = list(&race["agents"]);
    if json {
        print_json(race);
    } else {
        list(&race["errors"])
            .iter()
            .filter_map(Value::as_str)
            .for_each(print_on_stderr);
        agents.iter().for_each(|agent| print(&race_row(agent)));
    }
    if !has_ended || agents.iter().any(|agent| agent["status"] == "done") {
        0
    } else {
        UNFINISHED
    }
}

fn race_row(agent: &Value) -> String {
    let verify = agent["verify"]["passed"].as_bool().map_or("", |passed| {
        if passed {
            "verify passed"
        } else {
            "verify failed"
        }
    });
    let changes = serde_json::from_value(agent["changes"].clone())
        .map_or(String::new(), |changes: Changes| changes.to_string());
    let cost = (agent["cost"].as_f64()).map_or("unknown".into(), figures::dollars);
    let time = figures::duration(agent["durationMs"].as_u64().unwrap_or_default());
    format!(
        "{}  {:<7}  {verify:<13}  {changes:<22}  {cost:>7}  {time:>6}  {}",
        word(agent, "id"),
        word(agent, "status"),
        word(agent, "name")
    )
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn word<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// One result, or a list of them.
fn show(results: &Value, json: bool, with_text: bool) {
    if json {
        print_json(results);
        return;
    }
    for result in results
        .as_array()
        .map_or(std::slice::from_ref(results), Vec::as_slice)
    {
        let status = if result["needsYou"] == true {
            "needs you"
        } else {
            word(result, "status")
        };
        let time = figures::duration(result["durationMs"].as_u64().unwrap_or_default());
        print(&format!(
            "{}  {status:<9}  {time:>6}  {}",
            word(result, "id"),
            word(result, "name")
        ));
        [
            word(result, "error"),
            if with_text {
                word(result, "result")
            } else {
                ""
            },
        ]
        .into_iter()
        .filter(|text| !text.is_empty())
        .for_each(print);
        // They may tell of earlier attempts and of other models that failed.
        let notes = list(&result["notes"])
            .iter()
            .filter(|_| with_text && result["status"] == "failed");
        notes.filter_map(Value::as_str).for_each(print_on_stderr);
        if let Some(question) = result["question"].as_str() {
            let line = |text| figures::excerpt(&figures::one_line(text), 500);
            print(&format!("  ? {}", line(question)));
            let options = list(&result["questionOptions"])
                .iter()
                .filter_map(Value::as_str);
            options.for_each(|option| print(&format!("    - {}", line(option))));
        }
    }
}

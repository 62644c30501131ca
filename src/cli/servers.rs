//! The subcommands that talk to running servers.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{Paths, print, print_json, print_on_stderr};
use crate::agents::{MAX_PROMPT_BYTES, figures};
use crate::client::control::{self, ask};
use crate::git::Checkout;
use crate::protocol::control::{AgentsRequest, Request};
use crate::store::registry;

/// Exit codes beyond 0 for success and 1 for an error. clap uses 2.
const UNFINISHED: u8 = 3;
const TIMED_OUT: u8 = 124;

#[derive(Args)]
pub struct Options {
    /// The server's id, where several are running
    #[arg(long, global = true, value_name = "ID")]
    server: Option<String>,
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// List a running server's agents
    List,
    /// Start an agent
    Start {
        /// Its task, or - to read that from standard input
        prompt: String,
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
        /// Wait for its result
        #[arg(long)]
        wait: bool,
    },
    /// Steer an agent, or give it a follow-up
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
}

pub fn list(json: bool) -> Result<u8> {
    let live = registry::all()?
        .into_iter()
        .filter(|record| record.is_live());
    let statuses: Vec<_> = live
        .map(|record| (control::status(&record.id), record))
        .collect();
    if json {
        let describe = |(status, record): &(Result<_>, registry::Record)| match status {
            Ok(status) => json!(status),
            Err(error) => json!({ "id": record.id, "cwd": record.cwd, "error": error.to_string() }),
        };
        return Ok(print_json(&statuses.iter().map(describe).collect()));
    }
    for (status, record) in &statuses {
        let state = status.as_ref().map_or_else(ToString::to_string, |status| {
            let needs = if status.needs_you > 0 {
                format!(", {} waiting for you", status.needs_you)
            } else {
                String::new()
            };
            format!(
                "{}  {} of {} at work{needs}",
                if status.attached {
                    "attached"
                } else {
                    "detached"
                },
                status.active,
                figures::count(status.agents, "agent")
            )
        });
        print(&format!("{}  {}  {state}", record.id, record.cwd.display()));
    }
    if statuses.is_empty() {
        print("No server is running.");
    }
    Ok(0)
}

pub fn kill(id: &str, paths: &Paths) -> Result<u8> {
    ask(
        &control::find(Some(id), &paths.cwd)?.id,
        Request::Kill,
        None,
    )?;
    Ok(0)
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
    let record = control::find(options.server.as_deref(), &paths.cwd)?;
    if options.server.is_none() && record.cwd != paths.cwd {
        let (id, there) = (&record.id, record.cwd.display());
        let repository = |dir| Checkout::find(dir).ok().map(|checkout| checkout.common_dir);
        if matches!(command, Command::Start { .. })
            && repository(&paths.cwd).is_some_and(|here| repository(&record.cwd) != Some(here))
        {
            bail!(
                "no server is running in this repository. The server {id} would start the agent in {there}: add `--server {id}` if you mean that"
            );
        }
        print_on_stderr(&format!("using the server {id}, which runs in {there}"));
    }
    let server = record.id;
    let request = match command {
        Command::List => AgentsRequest::List,
        Command::Send { agent, message } => AgentsRequest::Send {
            to: agent,
            message: text_or_stdin(message)?,
        },
        Command::Stop { agents } => AgentsRequest::Stop(agents),
        Command::Wait { agents, timeout } => return wait(&server, agents, timeout, options.json),
        Command::Start {
            prompt,
            agent,
            name,
            model,
            worktree,
            base,
            wait: waits,
        } => {
            let prompt = text_or_stdin(prompt)?;
            let description = figures::excerpt(&figures::one_line(&prompt), 60);
            let args = json!({ "description": description, "prompt": prompt, "agent": agent, "name": name, "model": model, "worktree": { "branch": worktree, "base": base } });
            let started = ask(&server, Request::Agents(AgentsRequest::Start(args)), None)?
                .unwrap_or_default();
            started["notes"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|_| !options.json)
                .filter_map(Value::as_str)
                .for_each(print_on_stderr);
            if waits {
                return wait(
                    &server,
                    started["id"]
                        .as_str()
                        .map(String::from)
                        .into_iter()
                        .collect(),
                    None,
                    options.json,
                );
            }
            show(&started, options.json, false);
            return Ok(if started["status"] == "failed" {
                UNFINISHED
            } else {
                0
            });
        }
        Command::Log { agent } => {
            let blocks =
                ask(&server, Request::Agents(AgentsRequest::Log(agent)), None)?.unwrap_or_default();
            if options.json {
                return Ok(print_json(&blocks));
            }
            blocks.as_array().into_iter().flatten().for_each(|block| {
                print(&format!(
                    "[{}] {}\n",
                    word(block, "type"),
                    word(block, "text")
                ))
            });
            return Ok(0);
        }
    };
    show(
        &ask(&server, Request::Agents(request), None)?.unwrap_or_default(),
        options.json,
        false,
    );
    Ok(0)
}

fn wait(server: &str, agents: Vec<String>, timeout: Option<u64>, json: bool) -> Result<u8> {
    let Some(results) = ask(
        server,
        Request::Agents(AgentsRequest::Wait(agents)),
        timeout.map(Duration::from_secs),
    )?
    else {
        return Ok(TIMED_OUT);
    };
    show(&results, json, true);
    Ok(
        if results
            .as_array()
            .into_iter()
            .flatten()
            .all(|result| result["status"] == "done")
        {
            0
        } else {
            UNFINISHED
        },
    )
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
    }
}

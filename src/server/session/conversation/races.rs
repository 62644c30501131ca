//! Races: one task for several agents, each in a worktree from the same commit.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::compose::new_id;
use super::{Conversation, ConversationMessage};
use crate::agents::{RequestId, figures, slug};
use crate::config::backends;
use crate::git::Checkout;
use crate::server::context::Notice;
use crate::server::jobs::Queue;
use crate::server::pending::{Reply, ReplyTo, WaitsFor};
use crate::server::session::context::SessionContext;

const MAX_ENTRIES: usize = 6;
const USAGE: &str =
    "A race needs 2 to 6 entries and a task, as in: /agents race MODEL,MODEL fix the login bug";

struct Race {
    id: String,
    /// Each names a saved agent, a backend or a model.
    entries: Vec<String>,
    prompt: String,
    /// For each entry that has been answered: its agent's result so far, or why it has not started.
    started: Vec<Result<Value, String>>,
}

/// The races whose agents are being started, under the requests that wait for them.
#[derive(Default)]
pub struct Races(HashMap<RequestId, Race>);

impl Conversation {
    /// `text` follows `/agents race`. Without any, the latest race is shown.
    pub fn race_command(&mut self, request: RequestId, text: &str, cx: &mut SessionContext) {
        let latest = self
            .agents
            .all()
            .iter()
            .rev()
            .find_map(|agent| agent.spec.race.clone());
        if let Some(race) = latest.filter(|_| text.is_empty()) {
            cx.notify(Notice::ShowRace(race, Vec::new()));
            return cx.reply(request, ());
        }
        if text.is_empty() {
            return cx.refuse(
                request,
                format!("This conversation has had no race. {USAGE}"),
            );
        }
        let (entries, prompt) = split_entries(text);
        if let Err(reason) = self.begin_race(request, entries, prompt.into(), cx) {
            cx.refuse(request, reason);
        }
    }

    pub(super) fn begin_race(
        &mut self,
        request: RequestId,
        entries: Vec<String>,
        prompt: String,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        if !(2..=MAX_ENTRIES).contains(&entries.len()) || prompt.trim().is_empty() {
            return Err(USAGE.into());
        }
        cx.pending.wait_for(request, WaitsFor::Conversation);
        self.races.0.insert(
            request,
            Race {
                id: new_id().to_string(),
                entries,
                prompt,
                started: Vec::new(),
            },
        );
        let (cwd, conversation) = (cx.cwd().to_owned(), self.id);
        let head = move || match Checkout::find(&cwd).and_then(|checkout| checkout.commit("HEAD")) {
            Ok(commit) => {
                commit.ok_or("A race starts from your last commit, and there is none yet.".into())
            }
            Err(error) => Err(format!("A race needs a git repository: {error:#}.")),
        };
        cx.jobs.run(Queue::Parallel, head, move |head| {
            conversation.message(ConversationMessage::RaceBaseRead(request, head))
        });
        Ok(())
    }

    pub(super) fn start_entries(
        &mut self,
        request: RequestId,
        base: Result<String, String>,
        cx: &mut SessionContext,
    ) {
        let (base, race) = match (base, self.races.0.get(&request)) {
            (Ok(base), Some(race)) => (base, race),
            (base, _) => {
                self.races.0.remove(&request);
                return cx.refuse(request, base.err().unwrap_or_default());
            }
        };
        let (id, description) = (race.id.clone(), figures::describe_task(&race.prompt));
        let arguments = |(number, entry): (usize, &String)| {
            let name = slug(entry.rsplit('/').next().unwrap_or(entry));
            let worktree =
                json!({ "branch": format!("race/{id:.4}-{number}-{name}"), "base": base });
            let mut args = json!({ "name": name, "description": description, "prompt": race.prompt, "worktree": worktree });
            let key = match entry.as_str() {
                _ if cx
                    .catalog
                    .agents
                    .iter()
                    .any(|saved| saved.name.eq_ignore_ascii_case(entry)) =>
                {
                    "agent"
                }
                name if backends::names(&cx.config).contains(&name.to_lowercase()) => "backend",
                _ => "model",
            };
            args[key] = entry.as_str().into();
            (entry.clone(), args)
        };
        for (entry, args) in (1..).zip(&race.entries).map(arguments).collect::<Vec<_>>() {
            let start = cx.pending.open(ReplyTo::Race { request, entry });
            self.start_for_user(start, args, Some(id.clone()), cx);
        }
    }

    /// An entry that cannot start does not stop the others.
    pub fn entry_started(
        &mut self,
        request: RequestId,
        entry: &str,
        reply: Reply,
        cx: &mut SessionContext,
    ) {
        let Some(race) = self.races.0.get_mut(&request) else {
            return;
        };
        let result =
            reply.and_then(|json| serde_json::from_str(&json).map_err(|error| error.to_string()));
        race.started
            .push(result.map_err(|reason| format!("{entry} did not start: {reason}")));
        let is_complete = race.started.len() == race.entries.len();
        let Some(Race { id, started, .. }) =
            is_complete.then(|| self.races.0.remove(&request)).flatten()
        else {
            return;
        };
        let errors: Vec<&str> = started
            .iter()
            .filter_map(|entry| entry.as_ref().err())
            .map(String::as_str)
            .collect();
        let agents: Vec<&Value> = started.iter().flatten().collect();
        if agents.is_empty() {
            cx.refuse(request, errors.join("\n"));
        } else if let Some(ReplyTo::Shell(_)) = cx.pending.caller(request) {
            cx.reply(
                request,
                json!({ "race": id, "agents": agents, "errors": errors }),
            );
        } else {
            let summary = format!(
                "Started a race of {}. `/agents race` shows it again.",
                figures::count(agents.len(), "agent")
            );
            cx.reply(
                request,
                [&[summary.as_str()], &errors[..]].concat().join("\n"),
            );
            cx.notify(Notice::ShowRace(
                id,
                errors.into_iter().map(String::from).collect(),
            ));
        }
    }
}

/// People put spaces after the commas, or before them.
fn split_entries(text: &str) -> (Vec<String>, &str) {
    let (mut entries, mut rest) = (Vec::new(), text.trim());
    loop {
        let (entry, after) = rest.split_at(
            rest.find(|c: char| c == ',' || c.is_whitespace())
                .unwrap_or(rest.len()),
        );
        entries.extend((!entry.is_empty()).then(|| entry.to_owned()));
        match after.trim_start().strip_prefix(',') {
            Some(more) => rest = more.trim_start(),
            None => return (entries, after.trim_start()),
        }
    }
}

#[test]
fn entries_end_where_no_comma_follows() {
    for text in [
        "a,b/c:high fix it, please",
        " a, b/c:high  fix it, please",
        "a ,,b/c:high\nfix it, please",
    ] {
        assert_eq!(
            split_entries(text),
            (vec!["a".into(), "b/c:high".into()], "fix it, please")
        );
    }
}

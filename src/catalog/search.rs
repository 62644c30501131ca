//! Lists the saved agents for the model within a size limit, and searches for those that the list
//! leaves out.

use std::cmp::Reverse;

use super::saved::Saved;
use crate::agents::figures::{excerpt, one_line};

/// The list is limited, because it adds tokens to every model request.
const MAX_LIST_LENGTH: usize = 7_600;
const DESCRIPTION_LENGTHS: [usize; 5] = [600, 300, 160, 100, 60];
const MAX_MATCHES: usize = 20;
const HOW_TO_SEARCH: &str = "To search all of them, call Agent with keywords as `agent`: the error lists the matches with descriptions.";

pub fn brief(agent: &Saved) -> String {
    excerpt(&one_line(&agent.description), DESCRIPTION_LENGTHS[0])
}

fn described(agents: &[&Saved], length: usize) -> String {
    let line = |agent: &&Saved| {
        format!(
            "- {}: {}",
            agent.name,
            excerpt(&one_line(&agent.description), length)
        )
    };
    agents.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The more agents there are, the shorter their descriptions. If the shortest do not fit, the list
/// has only names, and only as many as fit.
pub fn list(agents: &[&Saved]) -> String {
    let mut lists = DESCRIPTION_LENGTHS
        .into_iter()
        .map(|length| described(agents, length));
    lists
        .find(|list| list.chars().count() <= MAX_LIST_LENGTH)
        .unwrap_or_else(|| {
            let mut agents = agents.to_vec();
            agents.sort_by_key(|agent| !agent.from_project);
            let mut room = MAX_LIST_LENGTH.checked_sub(HOW_TO_SEARCH.len());
            let names = agents
                .iter()
                .map(|agent| agent.name.as_str())
                .take_while(|name| {
                    room = room.and_then(|room| room.checked_sub(name.chars().count() + 1));
                    room.is_some()
                });
            let names: Vec<&str> = names.collect();
            format!(
                "{} of the {} agents: {}\n{HOW_TO_SEARCH}",
                names.len(),
                agents.len(),
                names.join(" ")
            )
        })
}

/// Suggests agents when no agent is named `wanted`: all agents if there are few, or else the best
/// matches.
pub fn choices(agents: &[&Saved], wanted: &str) -> String {
    if agents.len() <= MAX_MATCHES {
        let names: Vec<&str> = agents.iter().map(|agent| agent.name.as_str()).collect();
        return if names.is_empty() {
            "There are none.".into()
        } else {
            format!("There are: {}.", names.join(", "))
        };
    }
    let wanted = wanted.to_lowercase();
    let score = |agent: &&Saved| {
        let (name, description) = (agent.name.to_lowercase(), agent.description.to_lowercase());
        let words = wanted
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let hits: usize = words
            .map(|word| {
                3 * usize::from(name.contains(word)) + usize::from(description.contains(word))
            })
            .sum();
        (Reverse(hits), strsim::levenshtein(&name, &wanted))
    };
    let mut ranked = agents.to_vec();
    ranked.sort_by_cached_key(score);
    format!(
        "The best matches of {}:\n{}\n",
        agents.len(),
        described(&ranked[..MAX_MATCHES], 300)
    )
}

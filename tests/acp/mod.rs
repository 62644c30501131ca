//! Agents that speak the Agent Client Protocol. `conformance.rs` has what they share with other backends.

mod codex;
mod faults;
mod real;
mod settings;
mod trust;

use crate::support::*;

/// A rig whose config has a stand-in agent for each behaviour, under that name. Its project is trusted.
fn with_stand_ins(behaviours: &[&str]) -> Rig {
    let rig = Rig::without_spares();
    let agents = behaviours.iter().map(|name| (*name, stand_in(name)));
    rig.config(json!({ "acpAgents": Value::from_iter(agents) }));
    rig.trust_project();
    rig
}

/// Runs an agent that needs no model to its end, and returns its result.
fn run(rig: &Rig, term: &Terminal, backend: &str, mut more: Value) -> String {
    (more["backend"], more["run_in_background"]) = (backend.into(), false.into());
    rig.call(term, "Agent", task(backend, more))
}

fn listed(rig: &Rig, name: &str) -> Value {
    let all: Vec<Value> = serde_json::from_str(&rig.run("agents list --json").1).unwrap();
    all.into_iter().find(|agent| agent["name"] == name).unwrap()
}

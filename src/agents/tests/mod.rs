//! The core's races and rules, one event at a time.

mod damage;
mod random;
mod rules;

use super::*;

fn limits(max_concurrent: usize) -> Limits {
    Limits {
        max_concurrent,
        max_total_cost: None,
        idle_ttl: 600,
        quiet_after: 1_000,
        stalled_after: 5_000,
        wake: Wake::Each,
        refusal: None,
    }
}

fn id(name: &str) -> AgentId {
    AgentId::new(name)
}

fn start(name: &str, budget: Budget, caller: Caller) -> Event {
    let spec = Spec {
        description: name.into(),
        budget,
        ..Spec::default()
    };
    Event::Start {
        task: Box::new(Task {
            id: id(name),
            name: None,
            spec,
            prompt: format!("task {name}"),
        }),
        caller,
    }
}

fn call(number: u64, wait: bool) -> Caller {
    Caller::Model {
        call: RequestId(number),
        wait,
    }
}

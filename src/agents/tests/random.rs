//! Random events, with a parent and processes that misbehave in every allowed way.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// What the world outside the core has seen.
#[derive(Default)]
struct Outside {
    journal: Vec<Entry>,
    processes: HashSet<AgentId>,
    open_calls: HashSet<RequestId>,
    /// Results that calls have returned during the parent's current turn.
    returned: Vec<String>,
    session: Vec<String>,
    /// Verify commands that have not reported, even cancelled ones.
    checks: Vec<(AgentId, CheckId)>,
}

impl Outside {
    fn feed(&mut self, core: &mut Agents, event: Event, now: Millis) {
        let effects = core.handle(event, now);
        self.see(core, effects);
        let running = core
            .all()
            .iter()
            .filter(|agent| agent.run.attempt().is_some());
        assert!(
            running
                .clone()
                .all(|agent| self.processes.contains(&agent.id)
                    || agent.run.attempt().unwrap().verifying.is_some())
        );
        let (processes, limit) = (running.clone().count(), core.limits.max_concurrent);
        let running = running
            .filter(|agent| !agent.run.attempt().unwrap().slot_lent)
            .count();
        assert!(running <= limit && self.processes.len() <= processes + limit);
        assert!(
            running == limit
                || core
                    .all()
                    .iter()
                    .all(|agent| agent.run.status_name() != "queued"),
            "a slot is wasted"
        );
        assert!(
            core.deadline().is_none_or(|deadline| deadline > now),
            "the loop would spin"
        );
    }

    fn see(&mut self, core: &Agents, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Record(entry) => self.journal.push(*entry),
                Effect::Verify(run, check) => self.checks.push((run.agent, check)),
                Effect::Spawn(agent) => assert!(self.processes.insert(agent)),
                Effect::Kill(agent) => assert!(self.processes.remove(&agent)),
                Effect::Command(agent, _) => assert!(self.processes.contains(&agent)),
                Effect::Refuse {
                    caller: Caller::Model { call, .. } | Caller::Parent(call),
                    ..
                } => {
                    assert!(self.open_calls.remove(&call))
                }
                Effect::Answer { call, runs, .. } => {
                    assert!(self.open_calls.remove(&call));
                    let taken = runs
                        .iter()
                        .filter(|run| core.run(run).unwrap().1.delivery == Delivery::Returned);
                    self.returned.extend(taken.map(RunId::to_string));
                }
                _ => {}
            }
        }
    }

    /// A turn boundary. What calls returned reaches the session or not, and so does the mail.
    fn boundary(&mut self, core: &mut Agents, calls_count: bool, mail_arrives: bool, now: Millis) {
        let returned: HashSet<String> = self.returned.drain(..).filter(|_| calls_count).collect();
        self.session.extend(returned);
        self.feed(core, Event::Collected(self.session.clone()), now);
        if mail_arrives {
            self.session
                .extend(core.outbox().items.iter().map(OutboxItem::id));
            self.feed(core, Event::Collected(self.session.clone()), now);
        }
    }
}

fn play(max_concurrent: usize, moves: Vec<(u8, usize, bool, bool)>) {
    let mut core = Agents::new(limits(max_concurrent));
    let mut outside = Outside::default();
    let mut now = 0;
    for (number, (kind, pick, first, second)) in moves.into_iter().enumerate() {
        let caller = if second {
            call(number as u64, first)
        } else {
            Caller::User
        };
        let agent = core
            .all()
            .get(pick % core.all().len().max(1))
            .map(|agent| agent.id.clone());
        let alive = agent
            .as_ref()
            .is_some_and(|agent| outside.processes.contains(agent));
        let event = match (kind, agent) {
            (0..3, _) | (_, None) => {
                let budget = Budget {
                    retries: first.into(),
                    timeout_ms: second.then_some(900),
                    max_turns: Some(2),
                    ..Budget::default()
                };
                let mut event = start(&format!("a{number}"), budget, caller);
                if let (Event::Start { task, .. }, 0) = (&mut event, kind) {
                    task.spec.verify = Verify::Configured;
                }
                event
            }
            (3..5, Some(to)) => Event::Send {
                to,
                text: "more".into(),
                when: When::NextStep,
                caller,
            },
            (5, Some(agent)) => Event::Stop { agent, caller },
            (6, Some(agent)) => Event::Watch {
                call: RequestId(number as u64),
                agents: vec![agent],
                until: now + 500,
            },
            (7, _) => Event::Aborted(RequestId(number.saturating_sub(pick % 8) as u64)),
            (8, Some(agent)) => {
                if first {
                    Event::Background(agent)
                } else {
                    Event::Interrupt(agent)
                }
            }
            (9..13, Some(agent)) if alive => Event::Report(
                agent,
                Report::Settled(if first { Ok(()) } else { Err("broke".into()) }),
            ),
            (13..15, Some(agent)) if alive => Event::Report(agent, Report::Turn),
            (15, Some(agent)) if alive => {
                outside.processes.remove(&agent);
                Event::Report(
                    agent,
                    Report::Exited {
                        error: "died".into(),
                        ready: first,
                    },
                )
            }
            (21..24, parent @ Some(_)) => {
                let spec = Spec {
                    parent,
                    budget: Budget {
                        retries: first.into(),
                        ..Budget::default()
                    },
                    ..Spec::default()
                };
                let task = Task {
                    id: id(&format!("nested{number}")),
                    name: None,
                    spec,
                    prompt: "task".into(),
                };
                Event::Start {
                    task: Box::new(task),
                    caller: Caller::Parent(RequestId(number as u64)),
                }
            }
            (24..27, _) if !outside.checks.is_empty() => {
                let (agent, check) = outside.checks.remove(pick % outside.checks.len());
                let checked = Checked {
                    verification: Verification {
                        passed: first && second,
                        exit_code: None,
                        rounds: 0,
                        output: String::new(),
                    },
                    summary: String::new(),
                    tree: None,
                    max_rounds: 1,
                };
                Event::Verified {
                    agent,
                    check,
                    checked: (first || !second).then(|| Box::new(checked)),
                }
            }
            (16..18, _) => {
                outside.boundary(&mut core, first, second, now);
                continue;
            }
            (18, _) if first && second => {
                let (restored, effects) =
                    Agents::restore(limits(max_concurrent), outside.journal.clone(), now);
                outside = Outside {
                    journal: outside.journal,
                    session: outside.session,
                    ..Outside::default()
                };
                core = restored;
                outside.see(&core, effects);
                Event::Collected(outside.session.clone())
            }
            _ => {
                now += pick as Millis * 20;
                Event::Tick
            }
        };
        if let Event::Start {
            caller: Caller::Model { call, .. } | Caller::Parent(call),
            ..
        }
        | Event::Send {
            caller: Caller::Model { call, .. },
            ..
        }
        | Event::Stop {
            caller: Caller::Model { call, .. },
            ..
        }
        | Event::Watch { call, .. } = event
        {
            outside.open_calls.insert(call);
        }
        outside.feed(&mut core, event, now);
    }
    outside.feed(&mut core, Event::Close, now);
    outside.boundary(&mut core, true, true, now);

    assert!(outside.processes.is_empty() && outside.open_calls.is_empty());
    let recorded = |of: fn(&Entry) -> Option<&RunId>| {
        let mut runs: Vec<String> = outside
            .journal
            .iter()
            .filter_map(of)
            .map(RunId::to_string)
            .collect();
        runs.sort();
        runs
    };
    let begun = recorded(|entry| {
        if let Entry::Run { run, .. } = entry {
            Some(run)
        } else {
            None
        }
    });
    assert_eq!(
        recorded(|entry| if let Entry::Ended { run, .. } = entry {
            Some(run)
        } else {
            None
        }),
        begun
    );
    let owed = recorded(|entry| {
        if let Entry::Run {
            run,
            by: Actor::Model | Actor::User,
            ..
        } = entry
        {
            Some(run)
        } else {
            None
        }
    });
    assert_eq!(
        recorded(|entry| if let Entry::Delivered { run } = entry {
            Some(run)
        } else {
            None
        }),
        owed
    );
    outside.session.retain(|id| !id.ends_with("stalled"));
    outside.session.sort();
    assert_eq!(outside.session, owed);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_run_ends_once_every_result_arrives_once_and_the_limit_holds(
        max_concurrent in 1..4usize,
        moves in prop::collection::vec((0..27u8, 0..64usize, any::<bool>(), any::<bool>()), 0..150),
    ) {
        play(max_concurrent, moves);
    }
}

//! Damages each line of a journal in turn.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each move starts an agent or gives one a follow-up, ends that run, and may deliver what is owed.
fn journal(moves: &[(usize, bool)]) -> Vec<Entry> {
    let (mut core, mut entries) = (Agents::new(limits(1)), Vec::new());
    for (number, &(pick, delivers)) in moves.iter().enumerate() {
        let name = format!("a{pick}");
        let begin = match core.get(&id(&name)) {
            None => start(&name, Budget::default(), call(0, false)),
            Some(_) => Event::Send(id(&name), "more".into(), When::NextStep, call(0, false)),
        };
        let text = Report::Text {
            text: format!("answer {number}"),
            replace: true,
        };
        let reports = [
            Report::Prompted,
            text,
            Report::ToolUsed,
            Report::Settled(Ok(())),
        ];
        for event in [begin]
            .into_iter()
            .chain(reports.map(|report| Event::Report(id(&name), report)))
        {
            entries.extend(core.handle(event, 0));
        }
        if delivers {
            entries.extend(core.handle(
                Event::Collected(core.outbox().items.iter().map(OutboxItem::id).collect()),
                0,
            ));
        }
    }
    entries
        .into_iter()
        .filter_map(|effect| {
            if let Effect::Record(entry) = effect {
                Some(*entry)
            } else {
                None
            }
        })
        .collect()
}

fn answers(core: &Agents) -> Vec<(RunId, String)> {
    core.all()
        .iter()
        .flat_map(Agent::runs)
        .map(|run| (run.id.clone(), run.totals.text.clone()))
        .collect()
}

fn owed(core: &Agents) -> Vec<String> {
    let mut ids: Vec<String> = core.outbox().items.iter().map(OutboxItem::id).collect();
    ids.sort();
    ids
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_line_costs_only_itself(moves in prop::collection::vec((0..3usize, any::<bool>()), 1..8)) {
        let entries = journal(&moves);
        let whole = Agents::restore(limits(1), entries.clone(), 0).0;
        let in_session: Vec<String> = entries.iter().filter_map(|entry| if let Entry::Delivered { run } = entry { Some(run.to_string()) } else { None }).collect();
        for at in 0..entries.len() {
            let mut rest = entries.clone();
            let lost = rest.remove(at);
            let mut core = Agents::restore(limits(1), rest, 0).0;
            core.handle(Event::Collected(in_session.clone()), 0);
            prop_assert_eq!(answers(&core), answers(&whole), "{:?}", lost);
            prop_assert_eq!(owed(&core), owed(&whole), "{:?}", lost);

            for agent in whole.all().iter().filter(|agent| !matches!(&lost, Entry::Agent { id, .. } if *id == agent.id)) {
                let send = Event::Send(agent.id.clone(), "again".into(), When::NextStep, call(1, true));
                core.handle(send, 0);
                let effects = core.handle(Event::Report(agent.id.clone(), Report::Settled(Ok(()))), 0);
                let next = RunId { number: agent.run.id.number + 1, ..agent.run.id.clone() };
                let answer = Effect::Answer { call: RequestId(1), act: Act::Resumed, runs: vec![next.clone()] };
                prop_assert!(effects.contains(&answer) && core.run(&next).is_some(), "{:?}", lost);
            }
        }
    }
}

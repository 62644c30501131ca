//! Which model takes over when a provider fails.

use super::*;

#[test]
fn models_without_credentials_or_room_are_skipped_and_a_crash_keeps_the_one_that_took_over() {
    let mut event = start("a", Budget::default(), Caller::User);
    if let Event::Start(task, _) = &mut event {
        (task.spec.model, task.spec.fallbacks) = (model(1), fallbacks(&[80_000, 30_000, 90_000]));
    }
    let mut bench = Bench::plain(1, &[]);
    let mut effects = bench.feed(event);
    effects.extend(bench.report("a", provider_failure(29_000, &[30_000, 90_000])));
    let command = |next| Effect::Command(id("a"), Command::FallBack(next));
    assert_eq!(
        effects.last(),
        Some(&command(Some((model(90_000), Thinking::Off))))
    );
    assert_eq!(
        bench.report("a", provider_failure(0, &[30_000, 80_000, 90_000])),
        [command(None)]
    );

    let journal = effects.into_iter().filter_map(|effect| match effect {
        Effect::Record(entry) => Some(*entry),
        _ => None,
    });
    let (restored, _) = Agents::restore(limits(1), journal.collect(), 0);
    assert_eq!(restored.all()[0].model(), &model(90_000));
    assert_eq!(
        restored.all()[0].run.totals.notes,
        [
            "p/1 failed, so the agent went on with p/90000. 80000 is unknown or has no credentials. 30000 has no room for the conversation. The error was: quota"
        ]
    );
}

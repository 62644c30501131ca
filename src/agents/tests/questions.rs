//! Who gets an agent's question, whose answer counts, and how long the agent waits.

use super::*;
use crate::agents::questions::{ANSWER_TIME, MAX_WAITING};

const FIRST: &str = "a.1.question1";

fn script(number: u64) -> Caller {
    Caller::Model {
        call: RequestId(number),
        wait: true,
        scripted: true,
    }
}

/// What the agent is told in reply to its question.
fn reply(effects: &[Effect]) -> Option<&str> {
    effects.iter().find_map(|effect| match effect {
        Effect::Command(_, Command::Answer { text, .. }) => Some(text.as_str()),
        _ => None,
    })
}

fn act(effects: &[Effect]) -> Option<Act> {
    effects.iter().find_map(|effect| match effect {
        Effect::Answer { act, .. } => Some(*act),
        _ => None,
    })
}

impl Bench {
    fn ask(&mut self, name: &str) -> Vec<Effect> {
        let number = self.core.get(&id(name)).unwrap().run.questions.len();
        self.feed(ask(id(name), &number.to_string(), true))
    }

    fn parent_reads(&mut self, delivery: &str) {
        self.feed(Event::MainModel(MainModel::Read(vec![delivery.into()])));
    }
}

#[test]
fn a_question_does_not_expire_before_a_busy_parent_has_it_and_the_timeout_waits_too() {
    let budget = Budget {
        timeout_ms: Some(1_000),
        ..Budget::default()
    };
    let mut bench = Bench::new(limits(1), &["a"], budget);
    bench.now = 400;
    bench.ask("a");
    assert_eq!(bench.core.deadline(), None);
    assert_eq!(reply(&bench.tick_at(5 * ANSWER_TIME)), None);
    bench.feed(Event::Collected(vec![FIRST.into()]));
    assert!(bench.core.outbox().items.is_empty());
    assert_eq!(reply(&bench.tick_at(6 * ANSWER_TIME - 1)), None);
    assert!(
        reply(&bench.tick_at(6 * ANSWER_TIME))
            .unwrap()
            .contains("state your assumption")
    );
    assert_eq!(bench.core.deadline(), Some(6 * ANSWER_TIME + 600));
}

#[test]
fn the_clock_runs_at_once_when_only_the_user_can_answer() {
    for caller in [Caller::User, script(1), Caller::AbsentModel] {
        let mut bench = Bench::plain(1, &[]);
        bench.feed(start("a", Budget::default(), caller));
        assert_eq!(act(&bench.ask("a")), None);
        if caller == Caller::AbsentModel {
            bench.feed(Event::MainModel(MainModel::Gone));
        }
        assert!(
            reply(&bench.tick_at(ANSWER_TIME))
                .unwrap()
                .starts_with("Nobody answered in ten minutes.")
        );
    }
}

#[test]
fn a_message_from_a_parent_that_has_not_read_the_question_is_a_steer() {
    let mut bench = Bench::plain(1, &["a"]);
    bench.ask("a");
    let effects = bench.send("a", "also the tests", call(1, false));
    assert_eq!((reply(&effects), act(&effects)), (None, Some(Act::Steered)));
    // The call has returned the question. If that is lost, the question comes as a message.
    assert!(bench.core.outbox().items.is_empty());
    bench.feed(Event::Collected(Vec::new()));
    assert_eq!(bench.core.outbox().items[0].id(), FIRST);
    bench.parent_reads(FIRST);
    assert_eq!(
        reply(&bench.send("a", "blue", call(2, false))),
        Some("Your parent answered: blue")
    );
}

#[test]
fn a_script_that_has_given_up_waiting_still_only_steers() {
    let mut bench = Bench::plain(1, &["a"]);
    bench.ask("a");
    bench.feed(Event::Watch {
        call: RequestId(1),
        agents: vec![id("a")],
        until: 0,
        scripted: true,
    });
    assert_eq!(reply(&bench.send("a", "wrap up now", script(2))), None);
    assert!(bench.core.all()[0].needs_you());
}

#[test]
fn the_first_answer_wins_and_the_second_is_neither_sent_nor_lost() {
    let choose = |text: &str| Event::Choose(id("a"), "0".into(), Choice::Value(text.into()));
    let mut bench = Bench::plain(1, &["a"]);
    bench.ask("a");
    assert_eq!(
        reply(&bench.feed(choose("red"))),
        Some("The user answered: red")
    );
    bench.parent_reads(FIRST);
    bench.finish("a", "red it is");
    assert_eq!(
        act(&bench.send("a", "blue", call(1, false))),
        Some(Act::AnsweredLate)
    );
    assert_eq!(bench.words(), ["done"]);
    assert_eq!(
        act(&bench.send("a", "blue after all", call(2, false))),
        Some(Act::Resumed)
    );

    let mut bench = Bench::plain(1, &["a"]);
    bench.ask("a");
    bench.parent_reads(FIRST);
    bench.send("a", "blue", call(1, false));
    assert_eq!(
        bench.feed(choose("red")),
        [Effect::Recalled(id("a"), vec!["red".into()])]
    );
}

#[test]
fn a_parent_that_has_left_the_question_to_the_user_can_steer_afterwards() {
    let mut bench = Bench::plain(1, &["a"]);
    bench.ask("a");
    bench.parent_reads(FIRST);
    bench.feed(Event::MainModel(MainModel::Settled));
    bench.send("a", "red", Caller::User);
    assert_eq!(
        act(&bench.send("a", "hurry", call(1, false))),
        Some(Act::Steered)
    );
}

#[test]
fn an_agent_with_its_answer_gets_the_next_free_slot_before_the_queue() {
    let mut bench = Bench::plain(1, &["a", "b", "c"]);
    assert!(bench.ask("a").contains(&Effect::Spawn(id("b"))));
    assert_eq!(reply(&bench.send("a", "red", Caller::User)), None);
    assert_eq!(
        reply(&bench.finish("b", "done")),
        Some("The user answered: red")
    );
    assert_eq!(bench.words(), ["running", "done", "queued"]);
}

#[test]
fn a_run_has_five_questions_and_only_so_many_agents_wait_at_once() {
    let mut bench = Bench::plain(1, &["a"]);
    for _ in 0..5 {
        assert_eq!(reply(&bench.ask("a")), None);
        bench.send("a", "this", Caller::User);
    }
    assert!(
        reply(&bench.ask("a"))
            .unwrap()
            .starts_with("You have asked 5 questions")
    );

    let names = Vec::from_iter((0..=MAX_WAITING).map(|number| format!("n{number}")));
    let mut bench = Bench::plain(1, &Vec::from_iter(names.iter().map(String::as_str)));
    let replies = Vec::from_iter(
        names
            .iter()
            .filter_map(|name| reply(&bench.ask(name)).map(String::from)),
    );
    assert!(matches!(&replies[..], [only] if only.starts_with("Too many")));
}

#[test]
fn a_retry_is_told_the_answers_and_a_follow_up_is_retried_in_its_conversation() {
    let prompt = |effects: Vec<Effect>| {
        let prompts = effects.into_iter().filter_map(|effect| match effect {
            Effect::Command(_, Command::Prompt(text)) => Some(text),
            _ => None,
        });
        prompts.collect::<String>()
    };
    let mut bench = Bench::new(
        limits(1),
        &["a"],
        Budget {
            retries: 1,
            ..Budget::default()
        },
    );
    bench.ask("a");
    bench.send("a", "red", Caller::User);
    let broke = || Report::Settled(Err("broke".into()));
    assert!(prompt(bench.report("a", broke())).ends_with("You asked: Which?\nThe answer: red"));
    bench.finish("a", "done");
    let session = bench.core.all()[0].session_name();
    bench.send("a", "more", Caller::User);
    bench.report("a", Report::Prompted);
    assert!(
        prompt(bench.report("a", broke()))
            .starts_with("Your work was cut short by this error: broke")
    );
    assert_eq!(bench.core.all()[0].session_name(), session);
    bench.report("a", broke());
    assert_eq!(bench.words(), ["failed"]);
}

//! A provider that fails: Pi's retries show, and the status is true.

use super::*;

fn watched() -> (Rig, Terminal) {
    let rig = Rig::without_spares();
    let retry = json!({ "enabled": true, "maxRetries": 3, "baseDelayMs": 10, "provider": { "maxRetries": 0 } });
    rig.settings(json!({ "retry": retry }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send(&format!("{DOWN}v"));
    (rig, term)
}

fn faults() -> [Reply; 3] {
    let error = |status, text| Reply {
        http_error: Some(status),
        ..Reply::say(text)
    };
    [
        error(503, "overloaded"),
        error(500, "it broke"),
        Reply {
            cut: true,
            ..Reply::say("half an ans")
        },
    ]
}

#[test]
fn a_run_that_recovers_shows_each_retry_and_is_done() {
    let (rig, term) = watched();
    for (fault, attempt) in faults().into_iter().zip(1..) {
        rig.model.agent("one").reply(fault);
        term.wait_for(&format!("Retrying ({attempt}/3)"));
    }
    rig.model.agent("one").say("the report");
    let news = rig.model.main().news();
    has(&news, "status=\"done\"");
    has(&news, "the report");
    lacks(&news, "half an ans");
}

#[test]
fn a_run_whose_retries_run_out_fails_with_the_last_error() {
    let (rig, _term) = watched();
    let [overloaded, broken, cut] = faults();
    for fault in [cut, broken.clone(), broken, overloaded] {
        rig.model.agent("one").reply(fault);
    }
    let news = rig.model.main().news();
    has(&news, "status=\"failed\"");
    has(&news, "overloaded");
}

#[test]
fn an_empty_or_length_cut_answer_is_a_failure_that_keeps_the_text() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    let long = Reply {
        finish: Some("length"),
        ..Reply::say("as far as it got")
    };
    for (name, answer, told) in [
        ("one", Reply::say(""), "without an answer"),
        ("two", long, "as far as it got"),
    ] {
        rig.foreground(&term, name, json!({})).reply(answer);
        let news = rig.model.main().finish(&term);
        has(&news, "status=\"failed\"");
        has(&news, told);
    }
}

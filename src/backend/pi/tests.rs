//! Tests the driver's race conditions, which cannot be triggered reliably with a real Pi.

use serde_json::{Value, json};

use super::Pi;
use super::driver::CHANNEL;
use crate::agents::{Command, Report, When};
use crate::backend::{Driver, Step};

/// A driver whose agent has just written its answer.
fn answered(stop_reason: &str) -> Pi {
    let mut pi = Pi::new(json!({}), Default::default());
    pi.command(Command::Prompt("task".into()));
    pi.record(json!({ "type": "extension_ui_request", "title": CHANNEL, "placeholder": r#"{"type":"ready","notes":[],"tools":[]}"# }), 0);
    pi.record(response("setup", json!({})), 0);
    pi.record(json!({ "type": "message_end", "message": { "role": "assistant", "content": "answer", "stopReason": stop_reason } }), 0);
    pi
}

fn response(id: &str, data: Value) -> Value {
    json!({ "type": "response", "id": id, "success": true, "data": data })
}

fn written(steps: &[Step]) -> Vec<String> {
    let brief = |record: &Value| {
        format!(
            "{} {}",
            record["type"].as_str().unwrap(),
            record["message"].as_str().unwrap_or_default()
        )
    };
    steps
        .iter()
        .filter_map(|step| {
            if let Step::Write(record) = step {
                Some(brief(record).trim().to_owned())
            } else {
                None
            }
        })
        .collect()
}

fn settles(steps: &[Step]) -> bool {
    steps
        .iter()
        .any(|step| matches!(step, Step::Report(Report::Settled(_))))
}

#[test]
fn steers_that_race_the_end_of_a_run_are_read_once_and_in_order() {
    let mut pi = answered("stop");
    assert_eq!(
        written(&pi.command(Command::Steer("early".into(), When::NextStep))),
        ["steer early"]
    );
    // The steer has not reached Pi's queue, so clearing it now would miss the steer.
    assert!(written(&pi.record(json!({ "type": "agent_settled" }), 0)).is_empty());
    assert_eq!(
        written(&pi.record(response("1", json!({})), 0)),
        ["clear_queue"]
    );
    assert!(written(&pi.command(Command::Steer("late".into(), When::NextStep))).is_empty());
    let steps = pi.record(response("clear", json!({ "steering": ["early"] })), 0);
    assert_eq!(written(&steps), ["prompt early\n\nlate"]);
    assert!(!settles(&steps));
}

#[test]
fn a_failed_run_reports_the_steers_that_it_never_read() {
    let mut pi = answered("length");
    pi.record(json!({ "type": "agent_settled" }), 0);
    let steps = pi.record(response("clear", json!({ "steering": ["unread"] })), 0);
    assert_eq!(
        steps[0],
        Step::Report(Report::Pending(vec!["unread".into()]))
    );
    assert!(
        matches!(&steps[1], Step::Report(Report::Settled(Err(error))) if error.contains("cut off"))
    );
}

#[test]
fn a_prompt_that_an_extension_swallows_fails_instead_of_hanging() {
    let mut pi = answered("stop");
    pi.record(response("prompt", json!({ "disposition": "handled" })), 0);
    let steps = pi.record(response("clear", json!({})), 0);
    assert!(
        matches!(steps.last(), Some(Step::Report(Report::Settled(Err(error)))) if error.contains("did not accept"))
    );
}

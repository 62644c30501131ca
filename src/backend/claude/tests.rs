//! Tests the driver without a process, using records in the format that Claude sends.

use serde_json::{Value, json};

use super::Claude;
use super::tools::Selection;
use crate::agents::{Choice, Command, Form, Report, Spec, Verdict, When};
use crate::backend::{Driver, Step};

fn written(steps: &[Step]) -> Vec<Value> {
    steps
        .iter()
        .filter_map(|step| {
            if let Step::Write(record) = step {
                Some(record.clone())
            } else {
                None
            }
        })
        .collect()
}

fn reports(steps: Vec<Step>) -> Vec<Report> {
    steps
        .into_iter()
        .filter_map(|step| {
            if let Step::Report(report) = step {
                Some(report)
            } else {
                None
            }
        })
        .collect()
}

fn respond(driver: &mut Claude, request: &Value, cost: &str) -> Vec<Step> {
    let response = json!({ "request_id": request["request_id"], "response": { "text": format!("Total cost: {cost}") } });
    driver.record(
        json!({ "type": "control_response", "response": response }),
        0,
    )
}

/// A driver that has read its prompt, in a conversation that has already cost one dollar.
fn working(excluded: &[String]) -> Claude {
    let mut driver = Claude::new(
        json!({}),
        Selection::new(&Spec::default(), excluded),
        Default::default(),
        None,
        false,
    );
    let setup = written(&driver.start()).remove(0);
    assert_eq!(driver.command(Command::Prompt("task".into())), []);
    let baseline = written(&respond(&mut driver, &setup, "")).remove(0);
    let prompt = written(&respond(&mut driver, &baseline, "$1.00")).remove(0);
    assert!(reports(driver.record(prompt, 0)).contains(&Report::Prompted));
    driver
}

fn request(driver: &mut Claude, request: Value) -> Vec<Step> {
    driver.record(
        json!({ "type": "control_request", "request_id": "r", "request": request }),
        0,
    )
}

fn result(driver: &mut Claude, text: &str) -> Vec<Step> {
    driver.record(
        json!({ "type": "result", "result": text, "total_cost_usd": 1.25 }),
        0,
    )
}

#[test]
fn only_what_this_process_has_spent_is_reported() {
    let reports = reports(result(&mut working(&[]), "done"));
    assert!(matches!(reports[0], Report::Spent { usage, .. } if usage.cost == 0.25));
    assert_eq!(reports.last(), Some(&Report::Settled(Ok(()))));
}

#[test]
fn a_steer_is_sent_after_the_turn_and_can_be_taken_back_until_then() {
    let mut driver = working(&[]);
    assert!(written(&driver.command(Command::Steer("wrong".into(), When::NextStep))).is_empty());
    assert!(
        reports(driver.command(Command::Recall)).contains(&Report::Recalled(vec!["wrong".into()]))
    );
    driver.command(Command::Steer("right".into(), When::NextStep));
    let cost = written(&request(&mut driver, json!({ "subtype": "hook_callback" }))).remove(0);
    assert_eq!(
        reports(respond(&mut driver, &cost, "$1,001.50")).last(),
        Some(&Report::Turn)
    );
    let sent = written(&driver.command(Command::Verdict(Verdict::default())));
    assert_eq!(
        (
            &sent[0]["message"]["content"],
            &sent[1]["response"]["request_id"]
        ),
        (&json!("right"), &json!("r"))
    );
}

#[test]
fn a_steer_that_meets_the_end_of_a_run_keeps_it_going() {
    let mut driver = working(&[]);
    driver.command(Command::Steer("one more".into(), When::AfterRun));
    let steps = result(&mut driver, "done");
    assert_eq!(written(&steps)[0]["message"]["content"], "one more");
    assert!(
        !reports(steps)
            .iter()
            .any(|report| matches!(report, Report::Settled(_)))
    );
}

#[test]
fn excluded_tools_and_a_spent_budget_refuse_calls() {
    let mut driver = working(&["edit".into()]);
    let decision = |driver: &mut Claude, tool: &str| {
        let input = json!({ "hook_event_name": "PreToolUse", "tool_name": tool });
        let reply = written(&request(
            driver,
            json!({ "subtype": "hook_callback", "input": input }),
        ))
        .remove(0);
        reply["response"]["response"]["hookSpecificOutput"]["permissionDecision"] == "deny"
    };
    assert_eq!(
        ["Edit", "NotebookEdit", "Task", "Read"].map(|tool| decision(&mut driver, tool)),
        [true, true, true, false]
    );
    driver.command(Command::Verdict(Verdict {
        note: None,
        refusal: Some("spent".into()),
    }));
    assert!(decision(&mut driver, "Read"));
}

#[test]
fn a_call_that_claude_wants_approved_each_time_cannot_be_allowed_for_good() {
    let mut driver = working(&[]);
    let asked = json!({ "subtype": "can_use_tool", "tool_name": "Bash", "input": { "command": "ls" }, "suppress_always_allow_rule": true });
    let Report::Asked(dialog) = reports(request(&mut driver, asked)).remove(0) else {
        panic!("nothing was asked")
    };
    assert_eq!(
        dialog.form,
        Form::Select {
            options: vec!["Allow once".into(), "Deny".into()]
        }
    );
    let choice = Choice::Value("Allow Bash for this agent".into());
    let reply = written(&driver.command(Command::Choose {
        dialog: dialog.id,
        choice,
    }))
    .remove(0);
    assert_eq!(reply["response"]["response"]["behavior"], "deny");
}

#[test]
fn the_blocks_of_a_message_and_its_continuation_make_one_answer() {
    let mut driver = working(&[]);
    for (id, texts, reason) in [
        ("a", vec!["Looking."], "tool_use"),
        ("b", vec!["First.", "Sec"], "max_tokens"),
        ("c", vec!["ond."], "end_turn"),
    ] {
        driver.record(
            json!({ "type": "stream_event", "event": { "type": "message_start", "message": { "id": id } } }),
            0,
        );
        for text in texts {
            driver.record(
                json!({ "type": "assistant", "message": { "id": id, "content": [{ "type": "text", "text": text }] } }),
                0,
            );
        }
        driver.record(
            json!({ "type": "stream_event", "event": { "type": "message_delta", "delta": { "stop_reason": reason } } }),
            0,
        );
    }
    assert!(
        reports(result(&mut driver, "ond.")).contains(&Report::Text {
            text: "First.\n\nSecond.".into(),
            replace: true
        })
    );
}

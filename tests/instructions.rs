//! Which instruction files and skills an agent gets, and when.

use crate::support::*;

fn rig() -> Rig {
    let rig = Rig::new();
    for dir in [
        ".pi/agent",
        "",
        "project",
        "elsewhere",
        "a",
        "b dir",
        "c",
        "d",
        "e/deep",
        "e",
    ] {
        rig.write(
            format!("{dir}/AGENTS.md").trim_start_matches('/'),
            format!("<rules of {dir}>"),
        );
    }
    rig.write("a/file", "content");
    rig
}

fn rules(text: &str) -> Vec<&str> {
    text.split("<rules of ")
        .skip(1)
        .map(|rest| rest.split_once('>').unwrap().0)
        .collect()
}

#[test]
fn the_parents_files_come_between_the_shared_ones_and_the_agents_own() {
    let rig = rig();
    let term = rig.launch(&[]);
    let cases = [
        (json!(true), &[".pi/agent", "", "project", "elsewhere"][..]),
        (json!(["global", "cwd"]), &[".pi/agent", "elsewhere"]),
        (json!(["project"]), &["", "project"]),
        (json!(false), &[]),
    ];
    for (number, (scopes, expected)) in cases.into_iter().enumerate() {
        rig.call(
            &term,
            "Agent",
            task(
                &number.to_string(),
                json!({ "cwd": "../elsewhere", "contextFiles": scopes }),
            ),
        );
        assert_eq!(
            rules(&rig.model.agent(&number.to_string()).system()),
            expected
        );
    }
}

#[test]
fn a_directorys_files_come_with_the_first_touch_and_stay_for_later_prompts() {
    let rig = rig();
    let term = rig.launch(&["--tools", "+codemode"]);
    rig.call(
        &term,
        "codemode",
        json!({ "code": format!("await tools.Agent({})", task("one", json!({}))) }),
    );
    let script = "const { output } = await tools.bash({ command: 'pushd ../d; echo hi' }); return output.length";
    let touches = [
        (
            Reply::default().and_call("read", json!({ "path": "../a/file" })),
            &["a"][..],
        ),
        (bash("cat ~/a/file"), &[]),
        (bash("true && cd '../b dir' && ls"), &["b dir"]),
        (bash("cd -- .. && git -C c status"), &["c"]),
        (
            bash(&format!("ls {}/e/deep/missing", rig.home.display())),
            &["e", "e/deep"],
        ),
        (
            Reply::default().and_call("codemode", json!({ "code": script })),
            &["d"],
        ),
    ];
    let mut turn = rig.model.agent("one");
    for (touch, expected) in touches {
        turn.reply(touch);
        turn = rig.model.agent("one");
        assert_eq!(rules(&turn.news()), expected);
    }
    has(turn.news(), "Script completed");
    turn.say("done");
    rig.model.main().call(
        "codemode",
        json!({ "code": "await tools.SendMessage({ to: 'one', message: 'more' })" }),
    );
    assert_eq!(
        rules(&rig.model.agent("one").system())[3..],
        ["a", "b dir", "c", "e", "e/deep", "d"]
    );
}

#[test]
fn a_directorys_files_come_again_after_a_compaction() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "autocompact": 1 })));
    let touch = |tokens| Reply {
        prompt_tokens: Some(tokens),
        text: "words ".repeat(2_000),
        ..bash("cd ../a")
    };
    rig.model.agent("one").reply(touch(100));
    rig.model.agent("one").reply(touch(11_000));
    rig.model.summary().say("task one, in short");
    rig.model.agent("one").reply(touch(100));
    assert_eq!(rules(&rig.model.agent("one").news()), ["a"]);
}

#[test]
fn selectors_choose_skills() {
    let rig = Rig::new();
    for name in ["review-code", "review-docs", "deploy"] {
        rig.write(
            &format!(".pi/agent/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: How to {name}.\n---\nSteps."),
        );
    }
    let term = rig.launch(&[]);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "skills": ["review-*", "!*-docs"] })),
    );
    let system = rig.model.agent("one").system();
    assert_eq!(
        ["review-code", "review-docs", "deploy"]
            .map(|name| system.contains(&format!("How to {name}"))),
        [true, false, false]
    );
}

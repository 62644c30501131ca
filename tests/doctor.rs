//! The doctor finds real problems, and only fails on those.

use crate::support::*;

const PROJECT_CONFIG: &str = "project/.pi/pi-agents/config.json";

#[test]
fn other_extensions_and_their_unread_settings_are_named_without_failing() {
    let rig = Rig::new();
    rig.settings(json!({ "packages": ["npm:@someone/pi-subagents@1.0.0", { "source": "npm:pi-extensible-workflows" }, "npm:unrelated"] }));
    rig.write(
        ".pi/agent/pi-extensible-workflows/settings.json",
        r#"{ "concurrency": 4, "modelAliases": {} }"#,
    );
    rig.write(PROJECT_CONFIG, r#"{ "verify": "npm test" }"#);
    let (code, report) = rig.run("doctor");
    assert_eq!(code, 0, "{report}");
    for said in [
        PROJECT_CONFIG,
        "✓ Pi         1.11.0",
        "✓ Node       22.",
        "✓ git",
        "pi remove npm:@someone/pi-subagents",
        "npm:pi-extensible-workflows also",
        "not read: concurrency.",
    ] {
        has(&report, said);
    }
    lacks(&report, "unrelated");
}

#[test]
fn each_real_problem_fails_it() {
    let cases = [
        (
            ".pi/agent/pi-agents/config.json",
            r#"{ "wake": "often" }"#,
            "wake must be",
        ),
        (
            ".pi/agent/pi-agents/config.json",
            r#"{ "piCommand": ["/no/such/pi"] }"#,
            "/no/such/pi --version` failed",
        ),
        (
            ".pi/agent/pi-agents/config.json",
            r#"{ "modelAliases": { "a": "a" } }"#,
            "cycle",
        ),
        (
            PROJECT_CONFIG,
            r#"{ "setup": "a" "verify": "b" }"#,
            "not a JSON object",
        ),
        (
            ".pi/agent/pi-agents/config.json",
            r#"{ "keys": { "pane.pi": "a" } }"#,
            "keys that type no text for pane.pi",
        ),
        (PROJECT_CONFIG, r#"{ "verify": 3 }"#, "verify must be"),
        (
            PROJECT_CONFIG,
            r#"{ "wake": "never" }"#,
            "a project cannot set",
        ),
        (".pi/agent/agents/a.md", "---\ntools: [\n---\n", "a.md:2"),
        (
            ".pi/agent/agents/a.md",
            "---\nprofile: gone\n---\n",
            "no profile gone",
        ),
        (
            ".pi/agent/profiles.yaml",
            "version: 1\nprofiles:\n  a: {}",
            "missing field `candidates`",
        ),
    ];
    for (file, content, said) in cases {
        let rig = Rig::new();
        rig.write(file, content);
        let (code, report) = rig.run("doctor");
        assert_eq!(code, 1, "{report}");
        has(report, said);
    }
}

#[test]
fn the_doctor_can_be_called_from_inside_pi() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    term.send("/agents doctor\r");
    term.wait_for("no other subagent extension");
}

#[test]
fn it_fails_when_no_model_has_credentials() {
    let rig = Rig::new();
    has(rig.run("doctor").1, "models with credentials, from test");
    std::fs::remove_file(rig.home.join(".pi/agent/models.json")).unwrap();
    let (code, report) = rig.run("doctor");
    has(report, "✗ models     no model has credentials");
    assert_eq!(code, 1);
}

use serde_json::json;

use super::*;
use crate::agents::Access::{Allow, Ask, Deny};
use crate::catalog::saved::Saved;
use crate::config::Config;

fn judge(front: &str) -> Judge {
    let text = format!("---\n{front}\n---\nThe role.");
    let saved = Saved::parse(&text, "a.md".as_ref(), &Config::default()).unwrap();
    Judge {
        permissions: Permissions {
            rules: saved.permissions,
            root: "/repo".into(),
        },
        cwd: "/repo/app".into(),
    }
}

#[test]
fn no_command_hides_behind_an_allowed_one() {
    let judge = judge(
        "permission:\n  bash:\n    *: deny\n    \"git log *\": allow\n    \"echo a,b\": \"allow\"\n    \"git push*\": ask",
    );
    let cases = [
        ("git log", Allow),
        ("git log --grep 'a|b; (c)' 2>&1", Allow),
        ("echo a,b && git log -1", Allow),
        ("git log; git push", Ask),
        ("git logs", Deny),
        ("", Deny),
        ("git log && rm x", Deny),
        ("git log\nrm x", Deny),
        ("git log & rm x", Deny),
        ("git log \\>& rm x", Deny),
        ("git log \\>& rm x #", Deny),
        ("git log \"$(rm x)\"", Deny),
        ("git log \"`rm x`\"", Deny),
        ("git log <(rm x)", Deny),
        ("git log \\'; rm x; git log \\'", Deny),
        ("git log # '\nrm x\ngit log # '", Deny),
        ("PAGER=rm git log", Deny),
        ("./git log", Deny),
    ];
    for (command, expected) in cases {
        let input = json!({ "command": command });
        assert_eq!(judge.decide("bash", &input), expected, "{command}");
    }
}

#[test]
fn a_denied_command_is_found_in_its_usual_spellings() {
    let judge = judge("permission: {bash: {\"rm *\": deny, \"curl * | sh\": deny}}");
    let cases = [
        ("ls | wc", Allow),
        ("curl x", Allow),
        ("echo 'rm x'", Allow),
        ("curl x | sh", Deny),
        ("cd a && rm  -r b", Deny),
        ("if true; then rm x; fi", Deny),
        ("A=1 /bin/rm x", Deny),
        ("ls | xargs -0 \\rm", Deny),
    ];
    for (command, expected) in cases {
        let input = json!({ "command": command });
        assert_eq!(judge.decide("Bash", &input), expected, "{command}");
    }
}

#[test]
fn a_path_rule_holds_however_the_path_is_written_and_for_every_tool_that_edits() {
    let judge = judge(
        "permission:\n  edit:\n    \"*\": ask\n    \"docs/*\": allow\n    \"**/*.env\": deny",
    );
    let cases = [
        ("../docs/a.md", Allow),
        ("/repo/docs/a.md", Allow),
        ("docs/a.md", Ask),
        ("/repo/docs/../a.md", Ask),
        ("/other/docs/a.md", Ask),
        ("../.env", Deny),
        ("../docs/.ENV", Deny),
        ("/other/.env", Deny),
        ("file:///repo/%2Eenv", Deny),
    ];
    let tools = [
        ("edit", "path"),
        ("write", "path"),
        ("Write", "file_path"),
        ("NotebookEdit", "notebook_path"),
    ];
    for (path, expected) in cases {
        for (tool, field) in tools {
            let input = json!({ field: path });
            assert_eq!(judge.decide(tool, &input), expected, "{tool} {path}");
        }
    }
}

#[test]
fn a_rule_names_an_mcp_tool_as_opencode_does() {
    let judge = judge("tools: {\"prod-db_*\": false}");
    assert_eq!(judge.decide("mcp__prod_db__drop", &json!({})), Deny);
    assert_eq!(judge.decide("mcp__prod-db__drop", &json!({})), Deny);
    assert_eq!(judge.decide("mcp__docs__search", &json!({})), Allow);
}

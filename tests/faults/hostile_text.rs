//! Escape sequences and wide characters in all that an agent can say stay text, in the narrowest window.

use super::*;

const HOSTILE: &str = "日本👩‍💻\x1b]52;c;cHduZWQ=\x07\x1b]0;pwned\x07\x1b[?1049l\x1b[48;5;201m\u{9b}5n\x1b]8;;http://pwned\x07\r\u{202e}末";

fn assert_harmless(term: &Terminal) {
    let output = term.output();
    for sequence in [
        "\x1b]52;",
        "\x1b]0;pwned",
        "\x1b[48;5;201m",
        ";48;5;201m",
        "\u{9b}",
        "\x1b]8;;http://pwned",
        "\u{202e}",
    ] {
        assert!(
            !output.contains(sequence),
            "{sequence:?} has reached the terminal"
        );
    }
    assert!(
        term.mode()
            .contains(alacritty_terminal::term::TermMode::ALT_SCREEN)
    );
}

/// The pane, the drawer, the dashboard and Pi's rows, each with something that proves it was drawn.
fn tour(term: &Terminal) {
    for (columns, rows) in [(20, 60), (120, 60)] {
        term.resize(columns, rows);
        term.send(&format!("{PREFIX}a"));
        term.wait_for("↑↓ select");
        term.send("\r");
        term.wait_without("↑↓ select");
        term.wait_for("Report");
        term.send(&format!("{PREFIX}x{PREFIX}t"));
        term.wait_for("Dashboard");
        term.send(ESC);
        term.wait_without("Dashboard");
        term.wait_for("Report");
    }
    term.wait_for("␛]52;c;cHduZWQ=␇");
    assert_harmless(term);
}

#[test]
fn hostile_names_output_dialogs_and_reports_are_shown_as_text_live_and_after_a_resume() {
    let rig = Rig::without_spares();
    let asking = format!(
        r#"const text = {};
           pi.on("tool_call", async ({{ toolName }}, {{ ui }}) => {{
               if (toolName === "bash") ui.notify(text), await ui.select(`Which ${{text}}`, [`pick ${{text}}`]);
           }});"#,
        json!(HOSTILE)
    );
    rig.extension("asking", &asking);
    rig.write("project/hostile", HOSTILE);
    let term = rig.launch(&[]);
    term.resize(20, 60);
    let args =
        json!({ "name": HOSTILE, "description": HOSTILE, "prompt": format!("task one {HOSTILE}") });
    rig.prompt(&term, "go").call("Agent", args);
    rig.model.main().say("Started.");
    let step = Reply {
        thinking: HOSTILE.into(),
        text: HOSTILE.into(),
        ..bash(&format!("cat hostile # {HOSTILE}"))
    };
    rig.model
        .agent("one")
        .reply(step.and_call(HOSTILE, json!({ HOSTILE: HOSTILE })));
    eventually(
        || "the question".into(),
        || rig.run("agents list").1.contains("needs you").then_some(()),
    );
    term.send(&format!("{PREFIX}y"));
    term.wait_for("  pick");
    term.send("\x1b[B\r");
    rig.model.agent("one").say(&format!(
        "Report {HOSTILE}\n\n| {HOSTILE} |\n|-|\n| `{HOSTILE}` |"
    ));
    rig.model.main().say("Read.");
    term.wait_for("Read.");
    tour(&term);
    for command in ["agents list", "agents wait", "ls"] {
        assert!(
            !rig.run(command)
                .1
                .contains(['\x1b', '\x07', '\u{9b}', '\u{202e}'])
        );
    }
    term.quit();
    lacks(term.output(), "\x1b]52;");

    let term = Terminal::run(
        &rig.command(BINARY, &["-c"]),
        Setup {
            columns: 20,
            rows: 60,
            ..Setup::default()
        },
    );
    term.wait_for("Read.");
    term.wait_for_output("\x1b]0;π");
    tour(&term);
}

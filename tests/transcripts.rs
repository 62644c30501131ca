//! An agent's transcript beside Pi's own.

use base64::prelude::*;

use crate::support::*;

const ANSWER: &str = "# Title\n\nSome **bold** and `code`, in a paragraph that is long enough to have to be wrapped at the edge of either pane.\n\n\
    ### Lower\n\n> Quoted\n\n1. One\n   - nested\n2. Two\n\n```rust\nlet text = \"string\"; // note\n```\n\n| Name | Count |\n|---|---|\n| a | 1 |\n\nThe end.";

/// Both halves are 80 columns wide.
fn side_by_side(rig: &Rig) -> Terminal {
    let term = rig.launch_in(
        Setup {
            columns: 161,
            rows: 110,
            ..Setup::default()
        },
        &["--use-theme", "dark"],
    );
    rig.delegate(&term, &["one"]);
    term.send(&format!("{DOWN}v"));
    term
}

/// The rows of one half from one text to another, each with its background.
fn half(term: &Terminal, x: usize, from: &str, to: &str) -> Vec<String> {
    let row = |cells: &Vec<alacritty_terminal::term::cell::Cell>| {
        format!(
            "{} {:?}",
            cells[x..x + 80]
                .iter()
                .map(|cell| cell.c)
                .collect::<String>()
                .trim_end(),
            cells[x].bg
        )
    };
    let rows: Vec<String> = term
        .cells()
        .iter()
        .map(row)
        .skip_while(|row| !row.contains(from))
        .collect();
    let end = rows.iter().position(|row| row.contains(to)).unwrap_or(0);
    rows.into_iter()
        .take(end)
        .map(|row| {
            if row.contains("Took") {
                "Took".into()
            } else {
                row
            }
        })
        .collect()
}

#[test]
fn markdown_thinking_and_tool_boxes_read_the_same_as_in_pi() {
    let rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    rig.extension(
        "fancy",
        r#"const rows = (text) => ({ render: () => [text], invalidate() {} });
           pi.registerTool({ name: "fancy", label: "fancy", description: "", parameters: { type: "object" },
               execute: async () => ({ content: [{ type: "text", text: "plain" }], details: { count: 3 } }),
               renderCall: () => rows("its own call"), renderResult: (result) => rows(`its own ${result.details.count} things`) });"#,
    );
    let term = side_by_side(&rig);
    let edit = json!({ "path": "a.txt", "edits": [{ "oldText": "two", "newText": "2" }] });
    let replies = [
        Reply {
            thinking: "Thinking it over".into(),
            ..bash("seq 9")
        },
        Reply::default().and_call("write", json!({ "path": "a.txt", "content": "one\ntwo\n" })),
        Reply::default().and_call("read", json!({ "path": "a.txt", "offset": 1, "limit": 2 })),
        Reply::default().and_call("edit", edit),
        Reply::default().and_call("fancy", json!({})),
        Reply::say(ANSWER),
    ];
    term.send("compare\r");
    for reply in replies.iter() {
        rig.model.main().reply(reply.clone());
    }
    term.wait_for("The end.");
    term.wait_until_idle();
    replies[..5]
        .iter()
        .for_each(|reply| rig.model.agent("one").reply(reply.clone()));
    rig.model.agent("one").reply(Reply {
        text: ANSWER.into(),
        ..bash("true")
    });

    let halves = || [0, 81].map(|x| half(&term, x, "Thinking it over", "The end."));
    let differences = || {
        format!(
            "{:#?}",
            halves()[0]
                .iter()
                .zip(&halves()[1])
                .filter(|(pi, ours)| pi != ours)
                .take(6)
                .collect::<Vec<_>>()
        )
    };
    eventually(
        || format!("{}\n{}", differences(), term.text()),
        || Some(halves()).filter(|[pi, ours]| pi.len() > 50 && pi == ours),
    );
    let color = |x: usize, text: &str| {
        let y = term
            .text()
            .lines()
            .position(|row| {
                row.chars()
                    .skip(x)
                    .take(80)
                    .collect::<String>()
                    .contains("let text")
            })
            .unwrap();
        term.cells()[y][x + "   let text = \"string\"; // note".find(text).unwrap()].fg
    };
    term.wait_until("highlighted code", |_| {
        ["let", "string", "note"]
            .iter()
            .all(|text| color(0, text) == color(81, text))
    });
}

#[test]
fn scrolling_up_stops_following_and_search_and_a_drag_find_and_copy() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let lines: String = (1..=90)
        .map(|number| format!("Line {number:02}.\n\n"))
        .collect();
    rig.model.agent("one").reply(Reply {
        text: lines,
        ..bash("true")
    });
    let next = rig.model.agent("one");
    term.send(&format!("{DOWN}\r"));
    term.wait_for("Line 90");
    term.send("\x1b[5~");
    term.wait_for("to follow");
    next.reply(Reply {
        text: "Something new.".into(),
        ..bash("true")
    });
    rig.model.agent("one");
    term.send("\x1b[102;6uline 07");
    lacks(term.wait_for("Line 07."), "Something new.");
    let (x, y) = term.find("Line 07.");
    term.drag((x + 5, y), (x + 3, y + 2));
    term.wait_for_output(&format!(
        "\x1b]52;c;{}",
        BASE64_STANDARD.encode("07.\n\nLine")
    ));
    term.send("z");
    term.wait_for("No match");
    term.send(&format!("{ESC}\x1b[1;5F"));
    term.wait_for("Something new.");
}

#[test]
fn pis_settings_nested_calls_retries_and_images_show() {
    let rig = Rig::without_spares();
    let retry = json!({ "enabled": true, "baseDelayMs": 10, "provider": { "maxRetries": 0 } });
    rig.settings(
        json!({ "hideThinkingBlock": true, "outputPad": 0, "markdown": { "codeBlockIndent": "    " }, "retry": retry }),
    );
    rig.write(
        "project/dot.png",
        BASE64_STANDARD.decode(crate::terminal::PNG).unwrap(),
    );
    let term = rig.launch(&[]);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "tools": ["codemode", "read", "bash"] })),
    );
    term.send(&format!("{DOWN}\r"));
    rig.model.agent("one").reply(Reply {
        http_error: Some(500),
        ..Reply::say("overloaded")
    });
    let script = Reply {
        thinking: "a secret".into(),
        ..Reply::say("```\nindented\n```")
    }
    .and_call(
        "codemode",
        json!({ "code": "await tools.bash({ command: 'true' })" }),
    );
    rig.model
        .agent("one")
        .reply(script.and_call("read", json!({ "path": "dot.png" })));
    let screen = term.wait_until("both calls", |text| {
        text.contains("│[Image: [image/png] 1x1]") && text.contains("│✓ $ true")
    });
    for shown in ["│Retrying (1/", "│Thinking...", "│    indented"] {
        has(&screen, shown);
    }
    term.send("\x14");
    term.wait_for("│a secret");
}

#[test]
fn a_long_stored_transcript_opens_at_its_end_and_is_whole() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    let long = |word: &str| {
        format!(
            "{word} begins.\n\n{}{word} ends.",
            "A paragraph of some length.\n\n".repeat(6_000)
        )
    };
    let step = |word: &str| Reply {
        text: long(word),
        prompt_tokens: Some(1),
        ..bash("true")
    };
    rig.foreground(&term, "one", json!({})).reply(step("First"));
    rig.model.agent("one").reply(step("Second"));
    rig.model.agent("one").say("The report.");
    rig.model.main().finish(&term);
    let live = rig.run("agents log one").1;
    term.quit();

    let term = rig.launch(&["-c"]);
    term.send("/agents\r");
    term.wait_for("enter open");
    term.send("\r");
    term.wait_for("│ Second ends.");
    eventually(
        || "the start".into(),
        || {
            term.send("\x1b[1;5H");
            term.text().contains("│ First begins.").then_some(())
        },
    );
    assert!(rig.run("agents log one").1 == live);
}

#[test]
fn searches_reach_the_start_of_a_long_transcript_that_is_only_on_disk() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).reply(Reply {
        text: "An early needle.".into(),
        ..bash("true")
    });
    rig.model
        .agent("one")
        .say(&format!("{}The end.", "Some filler.\n\n".repeat(100_000)));
    rig.model.main().finish(&term);
    term.quit();

    let term = rig.launch(&["-c"]);
    term.send(&format!("{PREFIX}t/absent"));
    term.wait_for("No event has \"absent\"");
    term.send(&format!("{}NEEDLE\r", "\x7f".repeat(6)));
    term.wait_for("with \"NEEDLE\"");
    term.send("\r");
    term.wait_without("Dashboard");
    term.wait_for("An early needle.");
    term.send("\x1b[102;6uthe end");
    term.wait_for("The end.");
    term.send(&format!("{}early needle", "\x7f".repeat(7)));
    term.wait_for("An early needle.");
    term.send("s");
    term.wait_for("No match");
}

//! Many live panes, the dashboard, and the ways to arrange and colour them.

use std::time::Duration;

use alacritty_terminal::vte::ansi::{Color, NamedColor, Rgb};
use base64::prelude::*;

use crate::support::*;

fn title(term: &Terminal, name: &str) -> (usize, usize) {
    term.find(&format!(" {name} · big"))
}

fn wait_for_focus(term: &Terminal, name: &str) {
    term.wait_until(name, |text| {
        text.split("━ ")
            .any(|rest| rest.chars().skip(2).collect::<String>().starts_with(name))
    });
}

#[test]
fn four_panes_stream_while_typing_in_pi_still_works() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["a", "b", "c"]);
    term.send(&format!("{DOWN}a"));
    rig.delegate(&term, &["d"]);
    let names = ["a", "b", "c", "d"];
    for name in names {
        let words: String = (0..20_000)
            .map(|number| format!("{name}{number} "))
            .collect();
        rig.model.agent(name).reply(Reply {
            pace: Some(Duration::from_millis(10)),
            ..Reply::say(words)
        });
    }
    let latest = |text: &str, name: &str| {
        text.split([' ', '│', '\n'])
            .filter_map(|word| word.strip_prefix(name)?.parse::<u32>().ok())
            .max()
    };
    let before = term.wait_until("four streams", |text| {
        names.iter().all(|name| latest(text, name).is_some())
    });
    term.send("typed meanwhile");
    term.wait_until("more of each", |text| {
        text.contains("typed meanwhile")
            && names
                .iter()
                .all(|name| latest(text, name) > latest(&before, name))
    });
    assert_eq!(rig.prompt(&term, "").news(), "typed meanwhile");
}

#[test]
fn the_prefix_and_the_mouse_focus_zoom_resize_and_arrange_panes() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two", "three"]);
    term.send(&format!("{DOWN}a{PREFIX}"));
    term.wait_for("? help · a agents");
    term.send(&format!("l{PREFIX}j"));
    wait_for_focus(&term, "two");
    term.send(&format!("{PREFIX}z"));
    lacks(term.wait_for("to zoom out"), "(auto)");
    term.send(&format!("{PREFIX}z"));
    term.wait_for("(auto)");

    let ((x, _), (_, y)) = (title(&term, "one"), title(&term, "three"));
    term.send(&format!("{PREFIX}HHKtext"));
    term.wait_until("moved borders", |text| {
        text.contains("│text") && title(&term, "one").0 == x - 8 && title(&term, "three").1 == y - 2
    });
    term.drag((x - 12, 30), (100, 30));
    term.wait_until("a dragged border", |_| title(&term, "one").0 == 104);

    term.send(&format!("{PREFIX} "));
    term.wait_until("a grid", |_| {
        title(&term, "one").0 < 10 && title(&term, "two") == (x, 0)
    });
    term.send(&format!("{PREFIX} "));
    term.wait_until("rows", |_| title(&term, "three").0 < 10);
    term.send(&format!("{PREFIX}x"));
    term.wait_without(" two · big");
}

#[test]
fn keys_can_be_rebound_and_the_help_page_follows() {
    let rig = Rig::without_spares();
    rig.config(
        json!({ "keys": { "prefix.help": "f1", "prefix.new": ["a"], "pane.close": "ctrl+q", "drawer.open": "o" } }),
    );
    rig.saved("helper", "model: small");
    let term = rig.launch(&[]);
    term.send(&format!("{PREFIX}\x1bOP"));
    let help = term.wait_for("In the drawer");
    has(&help, "a             new agent");
    lacks(&help, "  agents");

    term.send(&format!("q{PREFIX}a\ttask by hand\r"));
    let started = rig.model.agent("by hand");
    assert_eq!(
        (&started.body["model"], started.heard()),
        (&json!("small"), "task by hand".into())
    );
    term.wait_for("│ task by hand");
    term.send(&format!("{DOWN}o"));
    term.wait_for("ctrl+q close");
    term.send("\x11");
    lacks(term.wait_for("o open"), "ctrl+q close");
}

#[test]
fn the_dashboard_puts_trouble_first_searches_and_acts() {
    let mut rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    let editor = rig.script("editor", r#"printf 'editing: '; cat "$1"; read -r line"#);
    rig.env
        .insert("EDITOR".into(), editor.display().to_string());
    let term = rig.launch(&[]);
    rig.delegate(&term, &["fine", "busy", "broken"]);
    rig.model.agent("fine").reply(bash("echo a needle"));
    rig.model.agent("fine").say("the fine result");
    rig.model.agent("broken").reply(Reply {
        http_error: Some(400),
        ..Reply::say("no such luck")
    });
    term.wait_for("1/3 completed | 1 failed");
    term.send("\x1b[46:62;4u");
    let dashboard = term.wait_for("→ ✗ broken");
    for shown in ["3 agents · 3 runs · 1 tool call", "no such luck", "█"] {
        has(&dashboard, shown);
    }
    assert!(term.find(" busy ").1 < term.find("✓ fine").1);

    term.send("/NEEDLE\r");
    term.wait_for("fine $ echo a needle");
    term.send(&format!("{ESC}kx\r"));
    term.wait_for("■ busy");
    term.send("jy");
    term.wait_for_output(&format!(
        "\x1b]52;c;{}",
        BASE64_STANDARD.encode("the fine result")
    ));
    term.send("e");
    term.wait_for("editing: the fine result");
    term.send("\r");
    term.wait_for("(auto)");
    term.send("/agents dashboard\r");
    term.wait_for("→ ✗ broken");
    term.send("r\r");
    assert_eq!(rig.model.agent("broken").turn(), 0);
}

#[test]
fn the_terminal_is_notified_of_questions_and_of_a_batch_that_ends_unseen() {
    let rig = Rig::without_spares();
    rig.extension(
        "gate",
        r#"pi.on("tool_call", async (e, { ui }) => e.toolName === "bash" &&
            { block: true, reason: String(await Promise.all([ui.confirm("First\x07?", ""), ui.input("Second?")])) });"#,
    );
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").reply(bash("true"));
    term.wait_for_output("\x1b]777;notify;Pi;one needs you: First ?\x07");
    term.send(&format!("{PREFIX}yn{PREFIX}yboth\r\x1b[O"));
    let last = rig.model.agent("one");
    assert_eq!(last.news(), "false,both");
    last.say("done");
    term.wait_for_output("\x1b]777;notify;Pi;1 of 1 agent completed\x07");
}

#[test]
fn a_theme_of_ours_is_chosen_in_the_config_and_reloaded_and_no_color_is_honoured() {
    let mut rig = Rig::without_spares();
    rig.config(json!({ "theme": "high-contrast" }));
    let wait_for_label = |term: &Terminal, color: Color| {
        let (x, y) = term.find("Agents |");
        term.wait_until(&format!("{color:?}"), |_| term.cells()[y][x].fg == color);
    };
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    wait_for_label(
        &term,
        Color::Spec(Rgb {
            r: 0,
            g: 255,
            b: 255,
        }),
    );
    let theme = |accent: Value| {
        rig.write(
            ".pi/agent/mine.json",
            json!({ "vars": { "v": accent }, "colors": { "accent": "v" } }).to_string(),
        )
    };
    theme(json!("oklch(100% 0 0)"));
    rig.config(json!({ "theme": "mine.json" }));
    wait_for_label(
        &term,
        Color::Spec(Rgb {
            r: 255,
            g: 255,
            b: 255,
        }),
    );
    theme(json!("mauve"));
    term.wait_for("which is no colour");
    theme(json!(99));
    wait_for_label(&term, Color::Indexed(99));

    rig.env.insert("NO_COLOR".into(), "1".into());
    let term = rig.launch(&[]);
    rig.delegate(&term, &["two"]);
    wait_for_label(&term, Color::Named(NamedColor::Foreground));
}

#[test]
fn pi_draws_again_after_a_change_of_size_that_was_over_before_it_could_notice() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    term.resize(100, 40);
    rig.delegate(&term, &["one"]);
    let pi = rig.call(&term, "bash", json!({ "command": "echo $PPID" }));
    let pi = pi.trim().parse().unwrap();
    signal(pi, nix::sys::signal::Signal::SIGSTOP);
    term.send(&format!("{PREFIX}a"));
    term.wait_for("↑↓ select");
    term.send("\r");
    term.wait_for("enter steer");
    term.send(&format!("{PREFIX}x"));
    term.wait_without("enter steer");
    signal(pi, nix::sys::signal::Signal::SIGCONT);
    term.wait_for("the one job");
    term.wait_for("big • medium");
}

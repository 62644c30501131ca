//! What passes between Pi and the user's terminal besides the picture.

use alacritty_terminal::term::TermMode;
use base64::prelude::*;
use nix::sys::signal::Signal;

use crate::support::*;

/// One red pixel.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

fn clipboard(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))
}

fn numbered_lines() -> String {
    (1..=120)
        .map(|number| format!("line {number:03}\n\n"))
        .collect()
}

#[test]
fn modified_keys_work_in_the_encoding_that_the_terminal_has() {
    let cases = [
        (
            Keyboard::Kitty,
            "\x1b[13;2u\x1b[13;2:3u",
            "\x1b[98;3u\x1b[98;3:3u",
        ),
        (Keyboard::Legacy, "\x1b[27;2;13~", "\x1bb"),
    ];
    for (keyboard, shift_enter, alt_b) in cases {
        let rig = Rig::without_spares();
        let term = rig.launch_in(
            Setup {
                keyboard,
                ..Setup::default()
            },
            &[],
        );
        assert_eq!(
            term.mode().contains(TermMode::REPORT_EVENT_TYPES),
            keyboard == Keyboard::Kitty
        );
        assert_eq!(
            term.output().contains("\x1b[>4;2m"),
            keyboard == Keyboard::Legacy
        );
        let first = rig.prompt(&term, &format!("one{shift_enter}three{alt_b}two "));
        assert_eq!(first.news(), "one\ntwo three");
        term.send("afterwards\x1b[13;3u");
        term.wait_for("Follow-up: afterwards");
    }
}

#[test]
fn our_keys_work_on_a_russian_layout_and_releases_do_nothing() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let agent = rig.model.agent("one");
    term.send("\x1b[92;5u\x1b[92;5:3uф\x1b[1092::97;1:3u\r\x1b[13;1:3uпривет\r");
    term.wait_for("Queued: привет");
    agent.say("done");
    assert_eq!(rig.model.agent("one").news(), "привет");
}

#[test]
fn a_paste_of_five_megabytes_arrives_whole_and_presses_none_of_our_keys() {
    let rig = Rig::without_spares();
    rig.extension(
        "measure",
        r#"pi.on("session_start", (_, { ui }) => ui.onTerminalInput((data) => {
            if (!data.startsWith("\x1b[200~")) return;
            ui.notify(`pasted ${Buffer.byteLength(data) - 12} bytes`);
            return { consume: true };
        }));"#,
    );
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let paste = format!("{PREFIX}a{DOWN}x\r é {}\n", "word ".repeat(200)).repeat(5_000);
    term.paste(&paste);
    term.wait_for(&format!("pasted {} bytes", paste.len()));
    lacks(term.output(), "select");
}

#[test]
fn clipboard_title_progress_status_bell_notifications_and_focus_pass_through() {
    let mut rig = Rig::without_spares();
    rig.settings(json!({ "terminal": { "showTerminalProgress": true } }));
    rig.env.extend(
        [
            ("PI_CLIPBOARD_OSC52", "1"),
            ("PI_PROGRAM_STATUS", "1"),
            ("OSC7577_TOKEN", "t"),
        ]
        .map(|(k, v)| (k.into(), v.into())),
    );
    rig.extension(
        "ring",
        r#"pi.on("agent_end", (_, { ui }) => {
            ui.setTitle("a;b");
            process.stdout.write("\x07\x1b]777;notify;Pi;Ready\x07");
            process.stdin.on("data", (data) => data.includes("\x1b[O") && ui.notify("lost the focus"));
        });"#,
    );
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    term.send("/copy\r");
    for sequence in [
        "\x1b]0;a;b\x07",
        "\x07\x1b]777;notify;Pi;Ready\x07",
        "\x1b]9;4;3\x07",
        "\x1b]7501;",
        &clipboard("Finished turn 0."),
    ] {
        term.wait_for_output(sequence);
    }
    term.wait_for("Copied");
    term.send("\x1b[O");
    term.wait_for("lost the focus");
    assert!(term.mode().contains(TermMode::FOCUS_IN_OUT));
    lacks(term.output(), "7577");
}

#[test]
fn the_mouse_scrolls_fullscreen_pi_beside_a_pane_whose_border_never_shifts() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let emoji = "👍🏽 👩‍💻 ⚠️ 🇯🇵 日本語 ".repeat(12);
    rig.model.agent("one").reply(Reply {
        text: format!("{emoji} agent's end"),
        ..bash("true")
    });
    rig.prompt(&term, "more")
        .say(&format!("{}{emoji}\n\nlast word", numbered_lines()));
    term.send(&format!("{PREFIX}av"));
    term.wait_until("both ends", |text| {
        text.contains("agent's end") && text.contains("last word") && !text.contains("select")
    });
    assert!(
        term.cells()[..49].iter().all(|row| row[80].c == '│'),
        "{}",
        term.text()
    );
    term.send(&"\x1b[<64;5;5M".repeat(30));
    has(term.wait_without("last word"), "agent's end");
}

#[test]
fn every_frame_is_synchronized_and_spinners_leave_the_cursor_hidden_at_the_prompt() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send("abc");
    let (x, y) = term.find("abc");
    let before = term.output().len();
    let frames = eventually(String::new, || {
        Some(term.output().split_off(before)).filter(|output| output.matches("Agents").count() > 5)
    });
    assert!(
        frames
            .split("\x1b[?2026l")
            .skip(1)
            .all(|frame| frame.starts_with("\x1b[?2026h") || frame.len() < 8)
    );
    lacks(frames, "\x1b[?25h");
    assert_eq!(term.cursor(), (x + 3, y as i32));
}

fn show_image(variable: (&str, &str), args: &[&str]) -> (Rig, Terminal) {
    let mut rig = Rig::without_spares();
    rig.env.insert(variable.0.into(), variable.1.into());
    rig.settings(json!({ "terminal": { "imageWidthCells": 8 } }));
    rig.write("project/dot.png", BASE64_STANDARD.decode(PNG).unwrap());
    let term = rig.launch_in(
        Setup {
            columns: 80,
            rows: 22,
            ..Setup::default()
        },
        args,
    );
    rig.call(&term, "read", json!({ "path": "dot.png" }));
    (rig, term)
}

/// The row, counted from 0, at which an image stands after all that has been written.
fn image_row(term: &Terminal) -> Option<usize> {
    let output = term.output();
    let (before, _) = output
        .rsplit("\x1b_Ga=d")
        .next()?
        .rsplit_once("H\x1b_Ga=p")?;
    Some(
        before
            .rsplit_once("\x1b[")?
            .1
            .split(';')
            .next()?
            .parse::<usize>()
            .ok()?
            - 1,
    )
}

#[test]
fn a_kitty_image_is_placed_under_its_call_and_cleared_when_covered_scrolled_away_or_left() {
    let (rig, term) = show_image(("TERM_PROGRAM", "kitty"), &[]);
    let placed = || {
        let below_its_call = |row: usize| {
            (1..6).contains(&row.wrapping_sub(term.find("read dot.png").1))
                && term.text().lines().nth(row) == Some("")
        };
        term.wait_until("the image", |_| {
            image_row(&term).is_some_and(below_its_call)
        });
    };
    placed();
    assert_eq!(term.output().matches(PNG).count(), 1);
    term.resize(19, 22);
    term.wait_until("no image", |text| {
        text.contains("too small") && image_row(&term).is_none()
    });
    term.resize(80, 22);
    placed();
    rig.prompt(&term, "more").say(&numbered_lines());
    term.wait_until("no image", |text| {
        text.contains("line 120") && image_row(&term).is_none()
    });
    term.send("\x04");
    term.exit_code();
    assert_eq!(image_row(&term), None);
    has(term.output(), "\x1b_Ga=d,d=A");
    has(term.text(), "[Image");
}

#[test]
fn where_an_image_cannot_be_placed_pi_shows_its_text_form() {
    for program in ["kitty", "iTerm.app"] {
        let (_rig, term) = show_image(("TERM_PROGRAM", program), &["--tui-mode", "regular"]);
        term.send("\x0f");
        term.wait_for("[Image: ");
        lacks(term.output(), PNG);
    }
}

#[test]
fn ctrl_z_suspends_to_the_shell_and_fg_restores() {
    let mut rig = Rig::without_spares();
    rig.env.insert("PS1".into(), "shell> ".into());
    let term = Terminal::run(&rig.command("sh", &["-i"]), Setup::default());
    term.send(&format!("{BINARY}\r"));
    term.wait_until_ready();
    rig.delegate(&term, &["one"]);
    term.send("a draft\x1a");
    term.wait_for("Stopped");
    assert!(!term.mode().intersects(
        TermMode::ALT_SCREEN | TermMode::KITTY_KEYBOARD_PROTOCOL | TermMode::MOUSE_MODE
    ));
    // Agents work on meanwhile.
    rig.model.agent("one").reply(bash("true"));
    rig.model.agent("one");
    term.send("fg\r");
    term.wait_for("a draft");
    term.wait_until("the keyboard's modes", |_| {
        term.mode().contains(TermMode::DISAMBIGUATE_ESC_CODES)
    });
    assert_eq!(rig.prompt(&term, " goes on").news(), "a draft goes on");
}

#[test]
fn ctrl_g_runs_an_editor_in_the_pane() {
    let mut rig = Rig::without_spares();
    let editor = rig.script(
        "editor",
        r#"printf '\033[?1049h\033[Hediting: '; cat "$1"; read -r line; printf '\033[?1049l'; echo "$line" > "$1""#,
    );
    rig.env
        .insert("EDITOR".into(), editor.display().to_string());
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send("before\x07");
    has(term.wait_for("editing: before"), "Agents |");
    assert!(!term.mode().intersects(TermMode::KITTY_KEYBOARD_PROTOCOL));
    term.send("after\r");
    term.wait_until("Pi again", |text| {
        text.contains("(auto)") && text.contains("\nafter")
    });
    assert_eq!(rig.prompt(&term, "").news(), "after");
}

#[test]
fn in_regular_mode_the_wheel_and_the_prefix_scroll_back_and_text_can_be_copied() {
    let rig = Rig::without_spares();
    let term = rig.launch(&["--tui-mode", "regular"]);
    rig.prompt(&term, "the question").say(&numbered_lines());
    lacks(term.wait_for("line 120"), "line 001");
    term.wait_until_idle();
    term.send(&"\x1b[<64;5;5M".repeat(100));
    let (x, y) = term.find("line 001");
    term.drag((x + 5, y), (x + 3, y + 2));
    term.wait_for_output(&clipboard("001\n\n line"));

    // Pi clears the history and writes it again, and the view stays where it was.
    term.resize(100, 50);
    term.wait_until("the replay", |text| {
        text.contains("line 001") && term.cells()[term.find("the question").1].len() == 100
    });
    term.send("x");
    term.wait_for("line 120");
    term.send(&format!("{PREFIX}[g{}Vjjy", "j".repeat(y)));
    term.wait_for_output(&clipboard(" line 001\n\n line 002"));
    term.wait_for("line 120");
}

#[test]
fn the_resume_command_starts_us_and_the_exit_code_is_pis() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.prompt(&term, "remember me").finish(&term);
    term.send("\x04");
    assert_eq!(term.exit_code(), 0);
    let text = term.wait_for("remember me").replace('\n', " ");
    let id = text
        .split_once(&format!("{BINARY} --session "))
        .unwrap()
        .1
        .trim()
        .to_owned();
    rig.launch(&["--session", &id]).wait_for("remember me");

    let term = Terminal::run(&rig.command(BINARY, &["--no-such-flag"]), Setup::default());
    assert_eq!(term.exit_code(), 1);
    has(term.text(), "Unknown option: --no-such-flag");
}

#[test]
fn no_window_size_crashes_it_and_too_small_a_one_says_so() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    term.send(&format!("{DOWN}a{DOWN}\r日本語"));
    term.wait_for("日本語");
    for (columns, rows) in [
        (1, 1),
        (2, 40),
        (200, 1),
        (20, 4),
        (21, 7),
        (120, 4),
        (20, 60),
    ] {
        let before = term.output().len();
        term.resize(columns, rows);
        eventually(
            || format!("a frame at {columns}x{rows}"),
            || {
                term.output()[before..]
                    .contains("\x1b[?25l\x1b[1;1H")
                    .then_some(())
            },
        );
    }
    term.resize(18, 3);
    term.wait_for("Window too small");
    term.resize(160, 50);
    term.wait_until("everything again", |text| {
        text.contains("日本語") && text.contains("(auto)")
    });
}

#[test]
fn a_key_that_overtakes_the_signal_of_a_resize_is_answered_at_the_new_size() {
    let rig = Rig::without_spares();
    let block_signal = format!(
        "sigprocmask(SIG_BLOCK, POSIX::SigSet->new({})); exec @ARGV",
        Signal::SIGWINCH as i32
    );
    let command = rig.command("perl", &["-MPOSIX", "-e", &block_signal, BINARY]);
    let term = Terminal::run(&command, Setup::default());
    term.wait_until_ready();
    term.resize(18, 3);
    term.send(UP);
    term.wait_for("Window too small");
}

#[test]
fn an_editor_gets_the_replies_to_its_queries_in_the_order_that_it_asked() {
    let mut rig = Rig::without_spares();
    let editor = r#"stty raw -echo; printf '\033]11;?\007\033[6n\033[c\033[18t'; IFS= read -r -d t replies; printf %s "$replies" > ~/replies"#;
    rig.env.insert(
        "EDITOR".into(),
        rig.script(
            "editor",
            &format!("exec bash {}", rig.write("asks", editor).display()),
        )
        .display()
        .to_string(),
    );
    let term = rig.launch(&[]);
    term.send("\x07");
    let replies = eventually(
        || "the replies".into(),
        || {
            std::fs::read_to_string(rig.home.join("replies"))
                .ok()
                .filter(|text| !text.is_empty())
        },
    );
    let endings: String = replies
        .split('\x1b')
        .filter_map(|reply| reply.chars().last())
        .collect();
    assert_eq!(endings, "\x07Rc0", "{replies:?}");
}

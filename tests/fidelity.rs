//! The same conversations in bare Pi and in the product, compared cell by cell by Alacritty's emulator.

use alacritty_terminal::term::cell::{Cell, Flags};

use crate::support::*;

const RICH: &str = "# Heading\n\nSome **bold**, *italic*, ~~struck~~ and `code` text, 日本語 and é.\n\n> A quote\n\n\
    1. One\n   - nested\n\n```rust\nfn main() { println!(\"hi\"); } // note\n```\n\n| Name | 数 |\n|---|---|\n| a | 1 |\n\n\
    [a link](https://example.test/a;b) and https://example.test/a/very/long/address/that/has/to/wrap/because/it/is/longer/than/any/row/of/this/window\n\nThe end.";

/// What a person would see of a cell.
fn look(cell: &Cell) -> String {
    let flags = cell.flags - Flags::WRAPLINE - Flags::WIDE_CHAR_SPACER;
    if cell.c == ' ' && !flags.intersects(Flags::INVERSE | Flags::ALL_UNDERLINES | Flags::STRIKEOUT)
    {
        return format!("blank on {:?}", cell.bg);
    }
    format!(
        "{:?}",
        (
            cell.c,
            cell.zerowidth(),
            cell.fg,
            cell.bg,
            flags,
            cell.hyperlink().map(|link| link.uri().to_owned())
        )
    )
}

struct Pair {
    rig: Rig,
    both: [Terminal; 2],
    rows: usize,
}

impl Pair {
    fn start(rig: Rig, setup: Setup, args: &[&str]) -> Self {
        let args = [&["--no-session"], args].concat();
        let bare = Terminal::run(&rig.command("pi", &args), setup);
        bare.wait_until_ready();
        Self {
            both: [bare, rig.launch_in(setup, &args)],
            rig,
            rows: setup.rows.into(),
        }
    }

    /// Does the same in both, and waits until they show `shown` and agree in everything.
    #[track_caller]
    fn step(&self, shown: &str, act: impl Fn(&Terminal)) {
        for terminal in &self.both {
            act(terminal);
            terminal.wait_for(shown);
            terminal.wait_until_idle();
        }
        let difference = || {
            let [bare, ours] = self
                .both
                .each_ref()
                .map(|terminal| terminal.cells().into_iter().rev().take(self.rows).flatten());
            let cell = bare
                .zip(ours)
                .map(|(bare, ours)| (look(&bare), look(&ours)))
                .find(|(bare, ours)| bare != ours);
            let [bare, ours] = self.both.each_ref().map(Terminal::cursor);
            cell.or((bare != ours).then(|| (format!("{bare:?}"), format!("{ours:?}"))))
        };
        let report = || {
            format!(
                "equal screens: {:#?}\n{}\n{}",
                difference(),
                self.both[0].text(),
                self.both[1].text()
            )
        };
        eventually(report, || difference().is_none().then_some(()));
    }

    /// Our tools make our requests longer, so the token count is fixed.
    #[track_caller]
    fn converse(&self, shown: &str, replies: &[Reply]) {
        self.step(shown, |terminal| {
            self.rig
                .write("project/notes.txt", "one\ntwo words\nthree\n");
            terminal.send("go on\r");
            for reply in replies.iter() {
                self.rig.model.main().reply(Reply {
                    prompt_tokens: Some(900),
                    ..reply.clone()
                })
            }
        });
    }

    fn tour(&mut self, emoji: &str) {
        self.step("(auto)", |_| {});
        self.converse(
            "The end.",
            &[Reply {
                thinking: "Thinking it over".into(),
                ..Reply::say(RICH)
            }],
        );
        let edit = json!({ "path": "notes.txt", "edits": [{ "oldText": "two words", "newText": "2 words" }] });
        self.converse(
            "Edited.",
            &[
                Reply::default().and_call("edit", edit),
                Reply::say("Edited."),
            ],
        );
        self.converse(
            "That is all.",
            &[Reply::say(format!("{emoji}\n\nThat is all."))],
        );
        self.step("small [test]", |terminal| terminal.send("/model\r"));
        self.step("typed 日本", |terminal| {
            terminal.send(ESC);
            terminal.wait_without("small [test]");
            terminal.send("typed 日本");
        });
        self.rows = 30;
        self.step("typed 日本", |terminal| terminal.resize(61, 30));
    }
}

#[test]
fn fullscreen_pi_looks_the_same_with_the_system_theme_in_the_dark() {
    let mut rig = Rig::new();
    rig.env.insert("PI_HYPERLINKS".into(), "1".into());
    let mut pair = Pair::start(
        rig,
        Setup {
            columns: 90,
            ..Setup::default()
        },
        &[],
    );
    pair.tour("Thumbs 👍🏽 up, a 👩‍💻 **coder**, a ⚠️ warning and a 🇯🇵 flag.");
    pair.step("Heading", |terminal| terminal.send("\x1b[1;5H"));
}

#[test]
fn regular_pi_looks_the_same_on_a_light_legacy_terminal_with_256_colours() {
    let mut rig = Rig::new();
    rig.env.remove("COLORTERM");
    let mut pair = Pair::start(
        rig,
        Setup {
            columns: 90,
            rows: 40,
            keyboard: Keyboard::Legacy,
            light: true,
        },
        &["--tui-mode", "regular"],
    );
    // Alacritty draws joined emoji too wide, which in this mode makes bare Pi's own rows wrap.
    pair.tour("Thumbs 👍 up, a ⚠️ warning and a 🇯🇵 flag.");
    lacks(pair.both[1].output(), "8;2;");
}

#[test]
fn the_system_theme_follows_the_terminal_from_dark_to_light() {
    let pair = Pair::start(Rig::new(), Setup::default(), &[]);
    pair.converse("Hello", &[Reply::say("Hello")]);
    let tint = |terminal: &Terminal| terminal.cells()[terminal.find("go on").1][0].bg;
    let dark = tint(&pair.both[1]);
    pair.step("Hello", |terminal| {
        terminal.turn_light();
        terminal.wait_until("a lighter theme", |_| tint(terminal) != dark);
    });
}

#[test]
fn quitting_leaves_the_same_transcript_on_the_normal_screen() {
    let pair = Pair::start(
        Rig::new(),
        Setup {
            rows: 20,
            ..Setup::default()
        },
        &[],
    );
    pair.converse("The end.", &[Reply::say(RICH)]);
    let [bare, ours] = pair.both.each_ref().map(|terminal| {
        terminal.send("\x04");
        assert_eq!(terminal.exit_code(), 0);
        terminal
            .cells()
            .iter()
            .flatten()
            .map(look)
            .collect::<Vec<_>>()
    });
    has(pair.both[1].text(), "Heading");
    assert!(
        bare == ours,
        "{}\n{}",
        pair.both[0].text(),
        pair.both[1].text()
    );
}

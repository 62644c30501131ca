//! A shell pane that fills the window, beside one in tmux.

use std::time::Instant;

use crate::contenders::{Contender, Running};
use crate::keys::{prose, type_word};
use crate::support::*;
use crate::table::{self, interleave, ms};
use crate::usage;

fn start() -> Vec<Running> {
    let new_tab = [
        (Contender::Tmux, "\x02c".into()),
        (Contender::Ours, format!("{PREFIX}c")),
    ];
    let open = |(contender, keys): (Contender, String)| {
        let one = contender.start();
        one.term.send(&keys);
        usage::settle(&one.rig);
        one.term.send("exec bash --norc\r");
        one.term.wait_for("bash-");
        one
    };
    let installed = new_tab.into_iter().filter(|(one, _)| one.is_installed());
    installed.map(open).collect()
}

pub fn keys() {
    let running = start();
    let samples = interleave(&running, 12, |one| type_word(&one.term));
    let names = running.iter().map(|one| one.contender.name());
    table::rows("Key to glyph in a shell", "ms", names.zip(samples));
}

pub fn cat() {
    let running = start();
    for (shape, piece) in [("lines", prose(18) + "\n"), ("one line", prose(18))] {
        let text = piece.repeat(100_000_000 / piece.len());
        for one in running.iter() {
            _ = one.rig.write("large", &text)
        }
        let samples = interleave(&running, 5, |one| {
            one.term.send("clear\r");
            one.term.wait_without("Finished");
            usage::settle(&one.rig);
            let command = "cat ~/large; echo; echo Fini''shed\r";
            vec![ms(Instant::now(), one.term.when_shown(command, "Finished")) / 1e3]
        });
        let names = running.iter().map(|one| one.contender.name());
        let measure = format!("`cat` of 100 MB in a shell, as {shape}");
        table::rows(&measure, "s", names.zip(samples));
    }
}

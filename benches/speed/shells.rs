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
    let text = prose(18).repeat(100_000_000 / prose(18).len());
    running
        .iter()
        .for_each(|one| _ = one.rig.write("large", &text));
    let samples = interleave(&running, 3, |one| {
        one.term.send("clear\r");
        one.term.wait_without("Finished");
        usage::settle(&one.rig);
        let command = "cat ~/large; echo Fini''shed\r";
        vec![ms(Instant::now(), one.term.when_shown(command, "Finished")) / 1e3]
    });
    let names = running.iter().map(|one| one.contender.name());
    table::rows("`cat` of 100 MB in a shell", "s", names.zip(samples));
}

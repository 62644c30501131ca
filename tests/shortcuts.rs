//! Keys and frames that skip the relay between client and server.

use nix::sys::signal::Signal;

use crate::support::*;

/// Opens a shell tab in which `cat` writes what it is sent to the file `typed`.
fn recording() -> (Rig, Terminal) {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    term.send(&format!(
        "{PREFIX}cstty raw -echo; echo rec''ording; cat > ~/typed\r"
    ));
    term.wait_for("recording");
    (rig, term)
}

fn typed(rig: &Rig) -> String {
    std::fs::read_to_string(rig.home.join("typed")).unwrap_or_default()
}

#[test]
fn plain_text_reaches_the_focused_program_while_the_server_is_stopped() {
    let (rig, term) = recording();
    let server = rig.process("--internal-serve");
    // The grant may still be on its way, and text that is relayed meanwhile ends it again.
    let is_direct = || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let before = typed(&rig).len();
        signal(server, Signal::SIGSTOP);
        term.send("x");
        std::thread::sleep(std::time::Duration::from_millis(100));
        let arrived = typed(&rig).len() > before;
        signal(server, Signal::SIGCONT);
        arrived.then_some(())
    };
    eventually(|| typed(&rig), is_direct);
}

#[test]
fn text_stays_in_order_with_relayed_keys_and_never_follows_the_prefix_into_the_program() {
    let (rig, term) = recording();
    let (mut random, mut expected) = (fastrand::Rng::with_seed(1), String::new());
    let away_and_back = format!("{PREFIX}|?|q");
    for _ in 0..400 {
        match ["a", "bc", "é", "\t", "\x01", "\x1b[|3~", &away_and_back][random.usize(..7)] {
            keys if keys == away_and_back => keys.split('|').for_each(|key| term.send(key)),
            keys => {
                keys.split('|').for_each(|key| term.send(key));
                expected += &keys.replace('|', "");
            }
        }
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..1_500)));
    }
    eventually(
        || format!("{:?}, not {expected:?}", typed(&rig)),
        || (typed(&rig) == expected).then_some(()),
    );
}

#[test]
fn a_terminal_that_stalls_in_the_middle_of_a_frame_gets_the_rest_in_order() {
    let rig = Rig::without_spares();
    let term = rig.launch_in(
        Setup {
            columns: 250,
            rows: 70,
            ..Setup::default()
        },
        &[],
    );
    let line = "\x1b[31m日\x1b[32m本".repeat(60);
    rig.write("lines", format!("{line}\n").repeat(60));
    term.send(&format!("{PREFIX}cecho rea''dy\r"));
    term.wait_for("ready");
    let frozen = term.freeze();
    term.send("for n in 1 2 3 4 5; do clear; seq $n; cat ~/lines; sleep 0.1; done; touch ~/done\r");
    eventually(
        || "the shell".into(),
        || rig.home.join("done").exists().then_some(()),
    );
    assert_eq!(rig.run("ls").0, 0);
    drop(frozen);
    term.wait_until("60 whole lines", |text| {
        text.replace(' ', "").matches(&"日本".repeat(60)).count() == 60
    });
    lacks(term.output(), "\u{fffd}");
}

#[test]
fn keys_that_are_typed_ahead_wait_for_a_review_and_do_not_outlast_a_detach() {
    let rig = Rig::without_spares();
    rig.git("project", "init -q");
    rig.git("project", "commit -q --allow-empty -m first");
    let term = rig.launch(&[]);
    assert_eq!(rig.run("agents start --worktree one task").0, 0);
    let turn = rig.model.next("the agent", |_| true);
    rig.sh(
        "worktrees/one",
        "for name in a b c; do echo in$name > $name; done",
    );
    turn.say("Done.");
    term.wait_for("1/1 completed");
    term.send(&format!("{PREFIX}ad"));
    term.wait_for("ina");
    term.send("]]jcfix this\r");
    lacks(term.wait_for("fix this"), "left out");
    term.wait_for("inc");
    term.send("qq");
    term.wait_without("enter open");
    term.send(&format!("{PREFIX}dfor the shell"));
    assert_eq!(term.exit_code(), 0);
    let term = Terminal::run(&rig.command(BINARY, &["attach"]), Setup::default());
    term.wait_for("(auto)");
    term.send("for Pi");
    lacks(term.wait_for("for Pi"), "shell");
}

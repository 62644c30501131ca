//! Each of our processes is killed while Pi and an agent are both in a bash call.

use std::process::Stdio;

use nix::sys::signal::Signal;

use super::*;

struct Busy {
    term: Terminal,
    main: u32,
    child: u32,
}

fn busy(rig: &Rig) -> Busy {
    let term = launch_after(rig, "true");
    rig.delegate(&term, &["one"]);
    // macOS has no such program.
    let setsid = if cfg!(target_os = "linux") {
        "setsid "
    } else {
        ""
    };
    let stubborn = |name: &str| {
        format!(
            "echo $PPID > ~/{name}; trap '' TERM HUP; {setsid}sleep 70{} & wait",
            name.len()
        )
    };
    rig.model.agent("one").reply(Reply {
        text: "halfway there".into(),
        ..bash(&stubborn("child"))
    });
    rig.prompt(&term, "work")
        .reply(bash(&stubborn("pi").replace("setsid ", "")));
    let [main, child] = ["pi", "child"].map(|name| {
        rig.process(&format!("sleep 70{}", name.len()));
        std::fs::read_to_string(rig.home.join(name))
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    });
    eventually(
        || "the progress".into(),
        || {
            json!(rig.journal())
                .to_string()
                .contains("halfway")
                .then_some(())
        },
    );
    Busy { term, main, child }
}

#[track_caller]
fn assert_clean_and_true(rig: &Rig, term: &Terminal, told: &str) {
    term.wait_until_restored();
    let only_the_shell = || {
        rig.processes()
            .iter()
            .all(|(_, line)| line == "cat")
            .then_some(())
    };
    eventually(
        || format!("no process: {:?}", rig.processes()),
        only_the_shell,
    );
    let heard = heard_after_restart(rig, &["-c"]);
    for text in ["halfway there", told] {
        once(&heard, text);
    }
}

#[test]
fn a_terminated_server_records_its_agents_as_stopped() {
    let rig = Rig::new();
    let Busy { term, .. } = busy(&rig);
    signal(rig.process("--internal-serve"), Signal::SIGTERM);
    assert_clean_and_true(&rig, &term, "status=\"stopped\"");
}

#[test]
fn a_killed_server_leaves_nothing_running_whether_a_client_is_attached_or_not() {
    for detached in [false, true] {
        let rig = Rig::new();
        let Busy { term, .. } = busy(&rig);
        if detached {
            term.send(&format!("{PREFIX}d"));
            term.wait_for("exit 0");
        }
        signal(rig.process("--internal-serve"), Signal::SIGKILL);
        assert_clean_and_true(&rig, &term, "cut off by a crash");
    }
}

#[test]
fn a_killed_client_leaves_a_usable_terminal_and_the_work_going_on() {
    let rig = Rig::new();
    let Busy { term, .. } = busy(&rig);
    signal(rig.process("pi-agents-tui --offline"), Signal::SIGKILL);
    term.wait_until_restored();
    let servers: Value = serde_json::from_str(&rig.run("ls --json").1).unwrap();
    assert_eq!(servers[0]["active"], 1);
    rig.run(&format!("kill {}", servers[0]["id"].as_str().unwrap()));
    assert_clean_and_true(&rig, &term, "status=\"stopped\"");
}

#[test]
fn a_killed_pi_or_child_takes_only_its_own_command_with_it() {
    let rig = Rig::new();
    let Busy { term, main, child } = busy(&rig);
    signal(main, Signal::SIGKILL);
    rig.wait_until_gone("sleep 702");
    rig.process("sleep 705");
    signal(child, Signal::SIGKILL);
    rig.wait_until_gone("sleep 705");
    term.wait_for("(SIGKILL)). enter restart Pi");
    term.send("s\r");
    assert_clean_and_true(&rig, &term, "status=\"failed\"");
}

#[test]
fn enter_restarts_pi_straight_after_a_prefix_command() {
    let rig = Rig::new();
    let Busy { term, main, .. } = busy(&rig);
    signal(main, Signal::SIGKILL);
    term.wait_for("restart Pi");
    term.send(&format!("{PREFIX}1\r"));
    term.wait_without("restart Pi");
    term.wait_until_ready();
}

#[test]
fn a_killed_launch_without_a_ui_leaves_nothing_running() {
    let rig = Rig::new();
    let mut launch = rig
        .command(BINARY, &["-p", "go"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    rig.model
        .main()
        .reply(bash("sleep 706").and_call("Agent", task("one", json!({}))));
    rig.model.agent("one").reply(bash("sleep 707"));
    rig.process("sleep 707");
    launch.kill().and_then(|()| launch.wait()).unwrap();
    rig.wait_until_gone("");
}

#[cfg(target_os = "linux")]
#[test]
fn a_pi_that_dies_with_a_paste_unread_leaves_the_server_at_rest() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.prompt(&term, "go")
        .reply(bash("echo $PPID").and_call("Agent", task("one", json!({}))));
    let pi = rig
        .model
        .main()
        .finish(&term)
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let _agent = rig.model.agent("one");
    signal(pi, Signal::SIGSTOP);
    term.send(&format!(
        "\x1b[200~{}\x1b[201~{PREFIX}a",
        "pasted ".repeat(100_000)
    ));
    term.wait_for("enter open");
    term.send(UP);
    signal(pi, Signal::SIGKILL);
    term.wait_for("restart Pi");
    let status = format!("/proc/{}/status", rig.process("--internal-serve"));
    let is_asleep = || {
        std::fs::read_to_string(&status)
            .unwrap()
            .contains("S (sleeping)")
    };
    eventually(
        || "the server to sleep".into(),
        || is_asleep().then_some(()),
    );
}

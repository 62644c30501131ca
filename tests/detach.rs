//! Agents outlive the terminal, and the main Pi.

use std::os::unix::net::UnixStream;

use alacritty_terminal::term::TermMode;
use nix::sys::signal::Signal;

use crate::support::*;

fn attach(rig: &Rig, setup: Setup) -> Terminal {
    Terminal::run(&rig.command(BINARY, &["attach"]), setup)
}

fn servers(rig: &Rig) -> Value {
    serde_json::from_str(&rig.run("ls --json").1).unwrap()
}

fn wait_until_detached(rig: &Rig) {
    eventually(
        || servers(rig).to_string(),
        || (servers(rig)[0]["attached"] == false).then_some(()),
    );
}

#[test]
fn a_terminal_closed_mid_run_loses_nothing_and_attach_shows_the_result() {
    for fate in [Signal::SIGHUP, Signal::SIGKILL] {
        let rig = Rig::new();
        let term = rig.launch(&["--offline"]);
        rig.delegate(&term, &["one"]);
        signal(rig.process("pi-agents-tui --offline"), fate);
        wait_until_detached(&rig);
        rig.model.agent("one").say("finished while you were away");
        rig.model.main().say("The main model has read it.");

        let other = rig.launch(&[]);
        other.wait_for("A detached session is running here");
        other.quit();
        has(
            attach(&rig, Setup::default()).wait_for("The main model has read it."),
            "finished while you were away",
        );
    }
}

#[test]
fn a_hangup_with_no_work_quits_and_an_unsent_draft_is_work() {
    let rig = Rig::new();
    let term = rig.launch(&["--offline"]);
    term.send("half a thought");
    term.wait_for("half a thought");
    // Pi reports its draft before it draws, and the server reads that before a later request.
    servers(&rig);
    signal(rig.process("pi-agents-tui --offline"), Signal::SIGHUP);
    wait_until_detached(&rig);
    let term = attach(&rig, Setup::default());
    term.wait_for("half a thought");
    term.send("\x03");
    term.wait_without("half a thought");
    servers(&rig);
    signal(rig.process("pi-agents-tui attach"), Signal::SIGHUP);
    rig.wait_until_gone("");
    assert_eq!(servers(&rig), json!([]));
}

#[test]
fn another_kind_of_terminal_takes_over_even_from_a_stalled_client() {
    let mut rig = Rig::new();
    rig.env
        .insert("SSH_AUTH_SOCK".into(), "/first/agent".into());
    let first = rig.launch(&["--offline"]);
    rig.delegate(&first, &["one"]);
    let tint = |term: &Terminal| term.cells()[term.find("the one job").1][0].bg;
    let dark = tint(&first);
    first.send(&format!("{DOWN}v"));
    first.wait_for("│ task one");
    let stalled = rig.process("pi-agents-tui --offline");
    signal(stalled, Signal::SIGSTOP);
    rig.model.agent("one").reply(bash("seq 200000"));
    let agent = rig.model.agent("one");

    rig.env
        .insert("SSH_AUTH_SOCK".into(), "/second/agent".into());
    let second = attach(
        &rig,
        Setup {
            columns: 100,
            rows: 44,
            keyboard: Keyboard::Legacy,
            light: true,
        },
    );
    second.wait_for_output("\x1b[>4;2m");
    second.wait_until("the light theme", |_| tint(&second) != dark);
    assert!(second.find(" 200000").1 > 22);
    agent.reply(bash("readlink $SSH_AUTH_SOCK"));
    assert_eq!(rig.model.agent("one").news(), "/second/agent\n");
    assert_eq!(rig.prompt(&second, "a\x1b[27;2;13~b").news(), "a\nb");

    signal(stalled, Signal::SIGCONT);
    assert_eq!(first.exit_code(), 0);
    has(first.text(), "another terminal has attached");
}

#[test]
fn a_terminal_that_takes_no_output_holds_up_nothing_and_loses_nothing() {
    let rig = Rig::new();
    let copy = r#"process.stdout.write(`\x1b]52;c;${"A".repeat(1 << 20)}\x07`)"#;
    rig.extension(
        "copy",
        &format!(r#"pi.on("agent_start", () => void {copy});"#),
    );
    let first = rig.launch(&[]);
    let frozen = first.freeze();
    rig.prompt(&first, "hello").reply(bash("true"));
    rig.model.main().say("the answer");
    attach(&rig, Setup::default()).wait_for("the answer");

    drop(frozen);
    assert_eq!((first.exit_code(), first.mode()), (0, TermMode::default()));
    assert!(
        first
            .output()
            .contains(&format!("{}\x07", "A".repeat(1 << 20)))
    );
}

#[test]
fn prefix_d_detaches_kill_ends_it_and_attach_then_says_how_to_resume() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send(&format!("{PREFIX}d"));
    assert_eq!((term.exit_code(), term.mode()), (0, TermMode::default()));
    let id = servers(&rig)[0]["id"].as_str().unwrap().to_owned();
    has(term.text(), &format!("attach {id}"));
    has(rig.run("ls").1, "detached  1 of 1 agent at work");

    let mut newer = UnixStream::connect(rig.socket()).unwrap();
    std::io::Write::write_all(
        &mut newer,
        b"\n{\"type\":\"client\",\"version\":\"9.0.0\",\"novel\":1}\n",
    )
    .unwrap();
    has(
        std::io::read_to_string(newer).unwrap(),
        "and this program is 9.0.0",
    );

    assert_eq!(rig.run(&format!("kill {}", &id[..4])).0, 0);
    rig.wait_until_gone("");
    let (code, said) = rig.run("attach");
    assert_eq!(code, 1);
    let resumed = Terminal::run(
        &rig.command("sh", &["-c", said.lines().nth(1).unwrap()]),
        Setup::default(),
    );
    resumed.wait_for("one · stopped");
}

#[test]
fn a_killed_main_pi_restarts_on_the_same_conversation_with_its_agents_still_running() {
    for args in [
        &[
            "--name",
            "mine",
            "-xt",
            "edit",
            "--system-prompt",
            "Be terse.",
            "the launch's prompt",
        ][..],
        &["--no-session", "the launch's prompt"],
    ] {
        let rig = Rig::new();
        let term = Terminal::run(&rig.command(BINARY, args), Setup::default());
        rig.model
            .main()
            .reply(bash("echo $PPID").and_call("Agent", task("back", json!({}))));
        let main = rig.model.main();
        let pid = main.news().lines().next().unwrap().parse().unwrap();
        main.call(
            "Agent",
            task("front", json!({ "run_in_background": false })),
        );
        let [back, front] = ["back", "front"].map(|name| rig.model.agent(name));
        signal(pid, Signal::SIGKILL);
        has(term.wait_for("2 agents at work"), "SIGKILL");
        front.say("the foreground report");
        term.wait_for("1 agent at work");

        term.send("\r");
        term.wait_for("the foreground report");
        back.say("the background report");
        term.wait_for("the background report");
        let turn = rig.prompt(&term, "my own prompt");
        let heard = turn.heard();
        has(&heard, "my own prompt");
        let kept = usize::from(args[0] != "--no-session");
        assert_eq!(
            [
                turn.system().contains("Be terse."),
                !turn.tools().contains(&"edit".into())
            ],
            [kept == 1; 2]
        );
        assert_eq!(
            [
                "the launch's prompt",
                "foreground report",
                "background report"
            ]
            .map(|text| heard.matches(text).count()),
            [kept, 1, 1]
        );
    }
}

#[test]
fn quitting_with_runs_active_can_leave_them_running_detached() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send("\x04");
    term.wait_for("d detach");
    term.send("d");
    assert_eq!(term.exit_code(), 0);
    rig.model.agent("one").say("the report");
    rig.wait_for_records("delivered", 1);
    let term = attach(&rig, Setup::default());
    term.wait_for("the report");
    term.wait_until("the keyboard's modes", |_| {
        term.mode().contains(TermMode::DISAMBIGUATE_ESC_CODES)
    });
}

#[test]
fn leaving_turns_the_progress_indicator_off_and_attaching_keeps_pis_terminal_settings() {
    let rig = Rig::new();
    rig.settings(json!({ "terminal": { "showTerminalProgress": true, "hyperlinks": true } }));
    let term = rig.launch(&["--offline"]);
    let turn = rig.prompt(&term, "hello");
    let is_off = |term: &Terminal| {
        term.output()
            .rsplit("\x1b]9;4;")
            .next()
            .unwrap()
            .starts_with('0')
    };
    term.wait_for_output("\x1b]9;4;3");
    term.send(&format!("{PREFIX}d"));
    assert_eq!(term.exit_code(), 0);
    assert!(is_off(&term));

    let term = attach(&rig, Setup::default());
    term.wait_for_output("\x1b[?u");
    turn.say("See [the manual](https://example.invalid/manual).");
    term.wait_for("the manual");
    term.wait_for_output(";https://example.invalid/manual\x1b\\");
}

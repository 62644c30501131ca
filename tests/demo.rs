//! The tour that the README opens with.

use crate::support::*;

#[test]
fn the_demo_runs_five_agents_asks_for_approval_and_an_answer_can_be_steered_and_lands_three_changes()
 {
    let rig = Rig::new();
    std::fs::remove_dir_all(rig.home.join(".pi")).unwrap();
    let term = rig.launch(&["demo"]);
    term.wait_for("model is scripted");
    term.wait_for("3/5 completed | 1 needs you");
    term.wait_for("To land their changes");
    term.send(&format!("{PREFIX}?"));
    lacks(term.wait_for("new tab"), "detach");
    term.send("q");
    assert!(!rig.home.join(".local/share/pi-agents-tui/runtime").exists());
    term.send(&format!("{PREFIX}t"));
    term.wait_for("Dashboard · 5 agents");
    term.send(&format!("{PREFIX}yy"));
    term.wait_for("a question that only you can answer");
    term.wait_until_idle();
    term.send("@cleaner leave it to me\r");
    term.wait_for("Removed build/, with your approval.");
    term.wait_for("leave it to me");
    term.send(&format!("{DOWN}\rfind the TODO\r"));
    term.wait_for("src/pay.mjs:3:// TODO: reject an empty cart");
    term.wait_for("5/5 completed");

    term.send(&format!("{PREFIX}u"));
    term.wait_for("Changes · 3 ready");
    term.send("\r");
    term.wait_for("Math.round(");
    term.send("q");
    term.wait_for("mark all ready");
    term.send("AL\r");
    term.wait_for("Landed 3 changes");
    term.send("q");
    term.wait_without("undo the last landing");
    term.resize(120, 40);
    term.send(&format!("{ESC}/agents web\r"));
    let web = Web::printed_in(&term.wait_for("The browser view is at"));
    let sessions = web.json("GET /api/sessions", Value::Null);
    assert_eq!(sessions[0]["agents"].as_array().unwrap().len(), 5);
    term.send("\x04");
    assert_eq!(term.exit_code(), 0);
    lacks(term.text(), "To resume");
    assert!(!rig.home.join(".pi").exists());
}

#[test]
fn it_installs_a_pi_instead_of_using_a_wrapper_with_its_own_account_and_ctrl_c_ends_that_npm() {
    let mut rig = Rig::new();
    rig.script(
        "bin/pi",
        &format!("PI_CODING_AGENT_DIR=~/work exec {} {} \"$@\"", PI[0], PI[1]),
    );
    // A shell between us and npm could drop this variable, because its name has a dash.
    (rig.env).insert("npm_config_fetch-retries".into(), "9".into());
    let npm = r#"#!/usr/bin/env node
        for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
        require("node:child_process").spawn("sleep", ["631"]);
        console.log(`installing with ${process.env["npm_config_fetch-retries"]} retries`);"#;
    rig.write("npm.js", npm);
    rig.sh("", "install -m 755 npm.js bin/npm");
    let path = rig.env.get_mut("PATH").unwrap();
    *path = format!("{}/bin:{path}", rig.home.display());
    let term = Terminal::run(&rig.command(BINARY, &["demo"]), Setup::default());
    term.wait_for("installing with 9 retries");
    term.send("\x03");
    rig.wait_until_gone("");
}

//! The shell and the variables that commands get in a sandbox and on a host.

use super::hosts::{ON_BOX, with_box};
use super::*;

/// Commits a program and a Python module, and points the user's environment at them.
fn point_at_checkout(rig: &mut Rig) {
    rig.write("project/bin/tool", "#!/bin/sh\necho tool-of-checkout\n");
    rig.write("project/src/shop.py", "print('shop-of-checkout')\n");
    rig.sh(
        "project",
        "chmod +x bin/tool; printf '.venv\\n__pycache__\\n' >> .gitignore; git add -A; git commit -qm tools
        /usr/bin/python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo ~/project/src > shop.pth",
    );
    let checkout = rig.project.display();
    let path = format!("{checkout}/bin:{checkout}/.venv/bin:{}", rig.env["PATH"]);
    rig.env.extend([
        ("PATH".into(), path),
        ("VIRTUAL_ENV".into(), format!("{checkout}/.venv")),
        ("WITHHELD".into(), format!("{checkout}/src")),
    ]);
    rig.script("own-shell", r#"OWN=own exec bash "$@""#);
    rig.settings(
        json!({ "shellPath": rig.home.join("own-shell"), "shellCommandPrefix": "FROM=prefix" }),
    );
}

#[test]
fn only_commands_inside_the_sandbox_get_the_worktrees_paths() {
    let mut rig = project();
    point_at_checkout(&mut rig);
    let check = "echo $OWN $FROM $WITHHELD; tool; python -c 'import shop'";
    let config = json!({ "setup": "test -z \"$VIRTUAL_ENV\"", "verify": check, "sandboxVariables": { "WITHHELD": false } });
    configure(&rig, config);
    rig.extension(
        "record",
        r#"if (process.env.PI_SUBAGENT_CHILD) process.getBuiltinModule("fs").writeFileSync(`${process.env.HOME}/outside`, `${process.env.PATH} ${process.env.PYTHONPATH}`);"#,
    );
    let term = rig.launch(&[]);
    start(&rig, "one", "--sandbox workspace --worktree one");
    let mut agent = playing(&rig, "one");
    has(agent.turn.system(), check);
    let wanted = "own prefix\ntool-of-agent\nshop-of-agent";
    let edit = format!("sed -i s/checkout/agent/ bin/tool src/shop.py; {check}");
    assert_eq!(agent.bash(&edit).trim(), wanted);
    assert_eq!(agent.finish()["verify"]["output"], wanted);

    let outside = rig.sh("", "cat outside");
    lacks(&outside, "worktrees/one");
    has(&outside, " undefined");
    term.send(&format!("{PREFIX}a\r"));
    term.wait_for("Follow up with one");
    term.send("!echo typed-$(tool)\r");
    term.wait_for("typed-tool-of-checkout");
}

#[test]
fn commands_on_a_host_run_in_its_bash_with_the_prefix_and_without_local_paths() {
    let check = "[[ -n $BASH_VERSION ]] && echo $OWN $FROM $VIRTUAL_ENV $PYTHONPATH $PI_AGENTS_PYTHON $WITHHELD";
    let (mut rig, _sshd) = with_box(json!({ "setup": "source .env", "verify": check }));
    point_at_checkout(&mut rig);
    let _term = rig.launch(&[]);
    start(&rig, "one", ON_BOX);
    let mut agent = playing(&rig, "one");
    assert_eq!(agent.bash(&format!("touch new; {check}")).trim(), "prefix");
    assert_eq!(agent.finish()["verify"]["output"], "prefix");
}

//! The tools in the sandbox and on a host, compared with Pi's own.

use super::hosts::{ON_BOX, with_box};
use super::*;

const SANDBOXED: &str = "--sandbox workspace --worktree one";

fn calls() -> Vec<(&'static str, Value)> {
    let edit =
        |path: &str| json!({ "path": path, "edits": [{ "oldText": "needle", "newText": "pin" }] });
    let mut calls = Vec::new();
    for path in [
        "@types/a.d.ts",
        "it's at 1 PM.txt",
        "it's.txt",
        "wide\u{3000}space.txt",
        "missing",
        "src",
        "a.txt/below",
        "broken",
    ] {
        calls.push(("read", json!({ "path": path })));
    }
    for path in [".", "@types", "src/", "a.txt", "missing", "linked"] {
        calls.push(("ls", json!({ "path": path })));
    }
    for path in [
        "@types", "types", "missing", "it's.txt", "linked", "built", "src/a.ts",
    ] {
        calls.push(("grep", json!({ "pattern": "needle", "path": path })));
    }
    for path in ["@types", "linked", "built"] {
        calls.push(("find", json!({ "pattern": "*.ts", "path": path })));
    }
    for pattern in [
        "*.ts",
        "src/**",
        "deep",
        "readme*",
        "./src/*.{ts,md}",
        "**/deep/*",
    ] {
        calls.push(("find", json!({ "pattern": pattern })));
    }
    for search in [
        json!({ "pattern": "^1[05]$", "context": 1, "path": "a.txt" }),
        json!({ "pattern": "^1", "context": 2, "limit": 3, "path": "a.txt" }),
        json!({ "pattern": "^2", "limit": 2, "path": "a.txt" }),
        json!({ "pattern": "NEEDLE", "ignoreCase": true, "glob": "*.{ts,md}" }),
        json!({ "pattern": "needle", "glob": "./src/*.ts" }),
        json!({ "pattern": "needle", "glob": "!*.ts", "path": "src" }),
        json!({ "pattern": "a.(", "literal": true, "path": "src" }),
        json!({ "pattern": "long", "path": "src" }),
    ] {
        calls.push(("grep", search));
    }
    for path in ["missing", "it's.txt", "@types/a.d.ts", "locked.txt"] {
        calls.push(("edit", edit(path)));
    }
    calls.push(("write", json!({ "path": "@new/b.txt", "content": "b" })));
    calls.push((
        "bash",
        json!({ "command": "cat @new/b.txt @types/a.d.ts it*s.txt" }),
    ));
    calls
}

#[test]
fn each_tool_answers_as_pis_own_does() {
    // Root may write any file, unless it lacks this capability.
    let limited = "bwrap --dev-bind / / --cap-drop CAP_DAC_OVERRIDE";
    let bare = format!("{limited} --ro-bind /dev/null /usr/bin/rg");
    let (rig, _sshd) = with_box(json!({ "hosts": { "bare": { "command": bare } } }));
    rig.saved("all", ALL_TOOLS);
    for file in [
        "@types/a.d.ts",
        "types/b.ts",
        "it\u{2019}s.txt",
        "it's at 1\u{202f}PM.txt",
        "wide\u{3000}space.txt",
        "src/a.ts",
        "src/README.md",
        "src/deep/b.ts",
        "src/gone.ts",
        "locked.txt",
    ] {
        rig.write(
            &format!("project/{file}"),
            format!("needle in {file}\r\na.(\n"),
        );
    }
    rig.write("project/src/long.txt", "long ".repeat(200));
    rig.sh("project", "ln -s src linked; ln -s nowhere broken; mkdir .pi; touch .pi/kept; git add -A; git commit -qm files");
    let words = Vec::from_iter(limited.split(' ').chain([BINARY]));
    let term = Terminal::run(&rig.command(words[0], &words[1..]), Setup::default());
    term.wait_until_ready();
    let answers = |name: &str, flags: &str| {
        start(
            &rig,
            name,
            &format!("--agent all --worktree {name} {flags}"),
        );
        let mut agent = playing(&rig, name);
        agent.bash("rm src/gone.ts; chmod a-w locked.txt; mkdir built; echo needle > built/c.ts");
        let answer = |(tool, args): (&str, Value)| {
            let text = agent
                .call(tool, args.clone())
                .replace(&format!("worktrees/{name}"), "");
            // Searches list their files in any order. `.git` is a folder only on a host.
            let mut lines = Vec::from_iter(text.lines().map(|line| line.replace(".git/", ".git")));
            lines.sort();
            format!("{tool} {args}: {lines:?}")
        };
        Vec::from_iter(calls().into_iter().map(answer))
    };
    let own = answers("here", "");
    for (name, flags) in [
        ("confined", "--sandbox workspace"),
        ("remote", "--host box"),
        ("plain", "--host bare"),
    ] {
        let mut different = Vec::from_iter(own.iter().zip(answers(name, flags)));
        // sshd gives root its capabilities back.
        different.retain(|(own, ours)| {
            *own != ours && !(name == "remote" && own.starts_with("edit {\"path\":\"locked"))
        });
        assert!(different.is_empty(), "{name}: {different:#?}");
    }
}

#[test]
fn the_calls_of_a_turn_run_in_their_order_and_every_tool_can_read_a_long_output() {
    for flags in [SANDBOXED, ON_BOX] {
        let (mut rig, _sshd) = with_box(json!({ "idleTtlSeconds": 0 }));
        rig.env.remove("TMPDIR");
        rig.saved("all", ALL_TOOLS);
        let _term = rig.launch(&[]);
        start(&rig, "one", &format!("--agent all {flags}"));
        let mut agent = playing(&rig, "one");
        let edit = json!({ "path": "a.txt", "edits": [{ "oldText": "30", "newText": "edited" }] });
        let calls = Reply::default()
            .and_call("edit", edit)
            .and_call("bash", json!({ "command": "tail -1 a.txt" }));
        agent.turn.reply(calls);
        has(agent.next(), "edited");

        let file_in = |output: String| {
            let rest = output.split("Full output: ").nth(1).unwrap();
            rest.split(']').next().unwrap().to_owned()
        };
        let whole = file_in(agent.bash("seq 5000"));
        let cut = json!({ "command": "seq 6000; sleep 625", "timeout": 2 });
        let cut = file_in(agent.call("bash", cut));
        agent.finish();
        let mut agent = follow_up(&rig, "one");
        let count = format!("cat '{whole}' '{cut}' | wc -l");
        assert_eq!(agent.bash(&count).trim(), "11000");
        has(
            agent.call("grep", json!({ "pattern": "^4999$", "path": whole })),
            ":4999: 4999",
        );
        has(
            agent.call("read", json!({ "path": whole, "limit": 2 })),
            "1\n2",
        );
        assert_eq!(rig.sh("worktrees/one", "git status -s"), " M a.txt");
    }
}

#[test]
fn an_ignored_file_that_was_added_by_force_stays_and_lands() {
    for flags in [SANDBOXED, ON_BOX] {
        let (rig, _sshd) = with_box(json!({ "verify": "test -e built" }));
        let _term = rig.launch(&[]);
        start(&rig, "one", flags);
        let mut agent = playing(&rig, "one");
        agent.bash("echo agent > built; git add -f built");
        assert_eq!(agent.finish()["status"], "done");
        rig.sh(
            "worktrees/one",
            "mkdir mine; echo user > mine/built; git add -f mine/built",
        );
        let mut agent = follow_up(&rig, "one");
        agent.bash("echo new > new.txt; git add new.txt");
        agent.finish();
        assert_eq!(rig.run("agents land one --squash").0, 0);
        assert_eq!(
            rig.sh("project", "git show HEAD:built HEAD:mine/built"),
            "agent\nuser"
        );
    }
}

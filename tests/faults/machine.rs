//! Disks, folders and paths that are not as they should be, and the log.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use super::*;

fn runtime(rig: &Rig) -> PathBuf {
    rig.home
        .join(format!("pi-agents-tui-{}", nix::unistd::geteuid()))
}

/// A limit on the size of files fails writes as a full disk does, in the middle of one too.
fn limit_files(rig: &Rig, pid: u32, size: &str) {
    let args = [format!("--pid={pid}"), format!("--fsize={size}:")];
    assert!(
        rig.command("prlimit", &[])
            .args(args)
            .status()
            .unwrap()
            .success()
    );
}

/// Gives the file once it has this text, and no torn line.
fn wait_until_written(file: &Path, wanted: &str) -> String {
    let is_whole = |text: &str| {
        text.trim()
            .lines()
            .all(|line| line.parse::<Value>().is_ok())
    };
    let read = || {
        fs::read_to_string(file)
            .ok()
            .filter(|text| text.contains(wanted) && is_whole(text))
    };
    eventually(
        || format!("{wanted} in {:?}", fs::read_to_string(file)),
        read,
    )
}

#[test]
fn on_a_full_disk_agents_go_on_and_all_is_recorded_once_there_is_room() {
    let rig = Rig::new();
    // A full disk sends no signal.
    rig.extension("quiet", r#"process.on("SIGXFSZ", () => {});"#);
    let term = launch_after(&rig, "trap '' XFSZ");
    rig.delegate(&term, &["one"]);
    term.send(&format!("{DOWN}v"));
    rig.model.agent("one").reply(bash("echo $PPID"));
    let agent = rig.model.agent("one");
    let id = rig.wait_for_records("agent", 1)[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let files = ["journal", &id].map(|name| rig.session_files(&format!("{name}.jsonl")).remove(0));
    let before = files
        .each_ref()
        .map(|file| fs::read_to_string(file).unwrap());
    let writers = [
        rig.process("--internal-serve"),
        agent.news().trim().parse().unwrap(),
    ];
    writers
        .iter()
        .zip(&before)
        .for_each(|(pid, text)| limit_files(&rig, *pid, &(text.len() + 20).to_string()));

    agent.reply(Reply {
        text: "While it was full.".into(),
        ..bash("true")
    });
    term.wait_until("both errors", |text| {
        text.matches("Cannot write").count() == 2
    });
    rig.model.agent("one").say("the report");
    has(rig.model.main().finish(&term), "status=\"done\"");

    for pid in writers.iter() {
        limit_files(&rig, *pid, "unlimited");
    }
    for (file, before) in files.iter().zip(before) {
        let after = wait_until_written(file, "the report");
        assert!(after.starts_with(&before), "{after}");
        has(&after, "While it was full.");
    }
}

#[test]
fn a_claude_agents_transcript_is_written_whole_once_there_is_room() {
    let rig = Rig::with_claude();
    let term = launch_after(&rig, "trap '' XFSZ");
    let agent = rig.foreground(&term, "one", json!({ "backend": "claude" }));
    let id = rig.wait_for_records("agent", 1)[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let (file, server) = (
        rig.session_files(&format!("{id}.jsonl")).remove(0),
        rig.process("--internal-serve"),
    );
    limit_files(
        &rig,
        server,
        &(file.metadata().unwrap().len() + 20).to_string(),
    );
    agent.say("the report");
    has(rig.model.main().finish(&term), "the report");
    lacks(fs::read_to_string(&file).unwrap(), "the report");
    limit_files(&rig, server, "unlimited");
    wait_until_written(&file, "the report");
}

#[test]
fn a_folder_that_cannot_be_made_is_named_and_pi_goes_on() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    let obstacle = rig.session_files(".jsonl")[0].with_extension("");
    fs::write(&obstacle, "").unwrap();
    rig.config(json!({ "warmAgents": 0 }));
    let told = rig.call(
        &term,
        "Agent",
        task("one", json!({ "run_in_background": false, "cwd": "~" })),
    );
    has(told, &format!("cannot create {}", obstacle.display()));
    term.wait_for("Cannot write");
    fs::remove_file(obstacle).unwrap();
    rig.foreground(&term, "two", json!({})).say("the report");
    assert_eq!(rig.wait_for_records("ended", 2).len(), 2);
}

#[test]
fn a_long_non_ascii_home_and_a_stale_socket_are_no_obstacle() {
    let rig = Rig::at(&format!("Müller's 家{}", " long".repeat(30)));
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).say("the report");
    has(rig.model.main().finish(&term), "the report");
    term.quit();

    let rig = Rig::new();
    rig.run("ls");
    drop(UnixListener::bind(runtime(&rig).join("0ld0ld00.sock")).unwrap());
    fs::write(
        runtime(&rig).join("0ld0ld00.json"),
        json!({ "id": "0ld0ld00", "cwd": rig.project }).to_string(),
    )
    .unwrap();
    assert_eq!(rig.run("ls"), (0, "No server is running.\n".into()));
    let _term = rig.launch(&[]);
    assert_eq!(rig.run("agents list"), (0, String::new()));
}

#[test]
fn a_directory_whose_name_is_not_text_is_refused_by_name() {
    let rig = Rig::new();
    let dir = rig.home.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&dir).unwrap();
    let output = rig
        .command(BINARY, &["-p", "hello"])
        .current_dir(dir)
        .output()
        .unwrap();
    has(
        String::from_utf8(output.stderr).unwrap(),
        "caf\\xE9\" is not valid UTF-8",
    );
}

#[test]
fn sockets_are_only_ever_in_a_folder_that_no_other_user_can_enter() {
    let rig = Rig::new();
    let (dir, refused) = (runtime(&rig), || {
        has(rig.run("-p hello").1, "is not a folder private to you")
    });
    rig.run("ls");
    assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
    refused();
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o700)).unwrap();
    // Only root can give a folder away. Anyone can meet a link to one, which could be changed under us.
    if std::os::unix::fs::chown(&dir, Some(nix::unistd::geteuid().as_raw() + 1), None).is_err() {
        fs::rename(&dir, rig.home.join("real")).unwrap();
        symlink("real", &dir).unwrap();
    }
    refused();
}

#[test]
fn the_log_that_doctor_names_is_capped_and_has_no_prompts_or_keys() {
    let rig = Rig::new();
    let log = rig.write(
        ".local/state/pi-agents-tui/server.log",
        "old line\n".repeat((1 << 20) / 9),
    );
    has(rig.run("doctor").1, log.to_str().unwrap());
    let term = rig.launch(&[
        "--model",
        "test/big",
        "--api-key",
        "secret-key",
        "--name",
        "secret name",
    ]);
    rig.foreground(&term, "secret", json!({})).reply(Reply {
        http_error: Some(400),
        ..Reply::say("secret error")
    });
    rig.model.main().finish(&term);
    term.quit();
    rig.wait_until_gone("");
    let text = fs::read_to_string(&log).unwrap();
    has(&text, "a run has ended");
    has(&text, "failed");
    for private in ["secret", "made-up", "old line"].iter() {
        lacks(&text, private);
    }
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(log.with_extension("old.log").metadata().unwrap().len() <= 1 << 20);
}

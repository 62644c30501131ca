//! A program and a running server of different versions.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use crate::support::*;

fn first_answer(rig: &Rig, hello: Value) -> String {
    let mut stream = UnixStream::connect(rig.socket()).unwrap();
    writeln!(stream, "\n{hello}").unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn a_newer_program_can_ask_and_attach_unless_it_needs_a_newer_protocol() {
    let rig = Rig::new();
    let _term = rig.launch(&[]);
    let status = |protocol: u32| json!({ "type": "control", "version": "9.0.0", "protocol": protocol, "request": "status", "novel": 1 });
    has(first_answer(&rig, status(1)), r#""attached":true"#);
    has(first_answer(&rig, status(2)), "and this program is 9.0.0");
    let attach = json!({
        "type": "client", "version": "9.0.0", "protocol": 1, "novel": 1, "environment": {}, "redirected": false,
        "size": { "columns": 80, "rows": 24 }, "escape_ms": 10,
    });
    assert_eq!(first_answer(&rig, attach), r#""welcome""#);
}

#[test]
fn a_server_of_version_0_1_is_left_running_and_the_way_to_reach_it_is_named() {
    let rig = Rig::new();
    rig.run("ls");
    let record = json!({ "id": "0ld0ld00", "cwd": rig.project, "resume": null });
    std::fs::write(rig.sockets().join("0ld0ld00.json"), record.to_string()).unwrap();
    let listener = UnixListener::bind(rig.sockets().join("0ld0ld00.sock")).unwrap();
    // This is what that version answers to any other.
    let refusal = "that server is version 0.1.0, and this program is 0.3.0. Use 0.1.0 with it, or end it with `kill 4242` and resume with -c";
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let hello = BufReader::new(&stream)
                .lines()
                .nth(1)
                .and_then(Result::ok)
                .unwrap_or_default();
            let _ = match hello.contains(r#""type":"client""#) {
                true => writeln!(
                    stream,
                    "{}",
                    json!({ "exit": { "code": 1, "text": format!("pi-agents-tui: {refusal}\n") } })
                ),
                false => writeln!(stream, "{}", json!({ "Err": refusal })),
            };
        }
    });
    let attach = Terminal::run(&rig.command(BINARY, &["attach"]), Setup::default());
    assert_eq!(attach.exit_code(), 1);
    let way = if cfg!(target_os = "linux") {
        "/proc/4242/exe attach 0ld0ld00"
    } else {
        "attach 0ld0ld00"
    };
    for said in [
        attach.output(),
        rig.run("ls").1,
        rig.run("agents list").1,
        rig.run("kill 0ld").1,
    ] {
        has(&said, way);
        lacks(&said, "kill 4242");
    }
}

//! A program and a running server of different versions.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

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
fn a_request_that_the_server_does_not_know_is_refused_with_the_next_step() {
    let rig = Rig::new();
    let _term = rig.launch(&[]);
    let hello = json!({ "type": "control", "version": "9.0.0", "protocol": 1, "request": "novel" });
    let answer = first_answer(&rig, hello);
    has(&answer, "and this program is 9.0.0");
    has(&answer, "resume with -c");
}

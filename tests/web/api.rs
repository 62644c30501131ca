//! The browser view's process and its API, without a browser.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::support::*;

fn first_session(web: &Web) -> Value {
    web.json("GET /api/sessions", Value::Null)[0].take()
}

fn post(web: &Web, path: &str, body: Value) -> Value {
    let id = first_session(web)["id"].take();
    web.json(
        &format!("POST /api/sessions/{}/{path}", id.as_str().unwrap()),
        body,
    )
}

#[test]
fn a_wrong_token_a_foreign_site_and_a_large_body_are_each_refused_with_the_reason() {
    let rig = Rig::without_spares();
    let web = rig.web(&[]);
    let own_origin = format!("http://{}", web.host);
    let cases = [
        ("Authorization", "", 401, "The token is missing or wrong"),
        (
            "Authorization",
            "Bearer wrong",
            401,
            "`pi-agents-tui web` prints",
        ),
        ("Host", "example.invalid", 403, "The Host must be 127.0.0.1"),
        ("Host", "127.0.0.1.example.invalid", 403, "The Host must be"),
        (
            "Origin",
            "http://127.0.0.1:1",
            403,
            "The Origin is another site",
        ),
        ("Origin", "null", 403, "The Origin is another site"),
        ("Origin", &own_origin, 200, "[]"),
        // As through `ssh -L`.
        ("Host", "localhost:8000", 200, "[]"),
    ];
    for (name, value, status, text) in cases {
        let response = web.request("GET /api/sessions", &[(name, value)], "");
        assert_eq!(response.0, status, "{name}: {value}");
        has(&response.1, text);
        lacks(&response.1, &web.token);
    }
    for line in [
        "GET /api/feed",
        "POST /api/sessions/a/query",
        "POST /api/sessions/a/actions",
        "POST /api/highlight",
    ] {
        assert_eq!(web.request(line, &[("Authorization", "")], "").0, 401);
    }
    let act = |headers, body| web.request("POST /api/sessions/a/actions", headers, body);
    let (status, text) = act(&[("Content-Length", "9000000")], "");
    assert_eq!(status, 413);
    has(text, "larger than the limit of 8 MiB");
    has(act(&[], "{").1, "The request cannot be read");

    let (status, page) = web.request("GET /", &[("Authorization", "")], "");
    assert_eq!(status, 200);
    has(
        &page,
        "content-security-policy: default-src 'none'; script-src 'sha256-",
    );
    lacks(&page, "set-cookie");
    lacks(&page, &web.token);
    assert_eq!(
        web.request("GET /", &[("Host", "example.invalid")], "").0,
        403
    );
}

#[test]
fn a_taken_port_is_refused_and_a_second_start_prints_the_first_address() {
    let rig = Rig::without_spares();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let (code, text) = rig.run(&format!("web --port {port}"));
    assert_eq!(code, 1);
    has(text, &format!("port {port} is in use"));

    let first = rig.web(&[]);
    assert_eq!(rig.run("web"), (0, format!("{}\n", first.url)));
    let (old_token, port) = (first.token.clone(), first.host[10..].to_owned());
    assert_eq!(rig.run(&format!("web --port {port}")).1.trim(), first.url);
    drop(first);
    assert_ne!(rig.web(&[]).token, old_token);
}

#[test]
fn the_command_in_pi_opens_a_browser_and_the_token_is_in_no_arguments_and_no_log() {
    let mut rig = Rig::without_spares();
    let opener = rig.script(
        "my browser",
        r#"echo "$@" > ~/arguments; cp -p "$1" ~/copy; mv ~/copy ~/opened"#,
    );
    rig.env
        .insert("BROWSER".into(), opener.display().to_string());
    let term = rig.launch(&[]);
    term.resize(120, 30);
    term.send("/agents web\r");
    let web = Web::printed_in(&term.wait_for("The browser view is at"));
    let read = |name: &str| fs::read_to_string(rig.home.join(name)).ok();
    has(
        eventually(|| "the browser".into(), || read("opened")),
        &web.url,
    );
    let mode = rig
        .home
        .join("opened")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o077, 0);
    assert_eq!(first_session(&web)["cwd"], json!(rig.project));
    lacks(read("arguments").unwrap(), &web.token);
    lacks(format!("{:?}", rig.processes()), &web.token);
    term.quit();
    lacks(
        read(".local/state/pi-agents-tui/server.log").unwrap(),
        &web.token,
    );
    rig.wait_until_gone("web --until-idle");
}

#[test]
fn sessions_are_listed_with_their_agents_as_the_shell_command_has_them() {
    let rig = Rig::without_spares();
    let web = rig.web(&[]);
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).say("The report.");
    rig.model.main().finish(&term);
    let listed: Value = serde_json::from_str(&rig.run("agents list --json").1).unwrap();
    let server: Value = serde_json::from_str(&rig.run("ls --json").1).unwrap();
    let session = json!({ "id": server[0]["id"], "cwd": rig.project, "agents": listed });
    assert_eq!(web.json("GET /api/sessions", Value::Null), json!([session]));
}

#[test]
fn an_action_that_is_sent_again_is_applied_once_and_a_stale_one_is_refused() {
    let rig = Rig::without_spares();
    let (web, term) = (rig.web(&[]), rig.launch(&[]));
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    let agent = first_session(&web)["agents"][0]["id"].take();
    let act = |id: &str, action: Value| {
        post(
            &web,
            "actions",
            json!({ "id": id, "agent": agent, "action": action }),
        )
    };
    for _ in 0..3 {
        assert_eq!(
            act("a", json!({ "type": "steer", "text": "go left" }))["agent"],
            agent
        );
    }
    first.reply(bash("true"));
    assert_eq!(rig.model.agent("one").heard().matches("go left").count(), 1);

    let error = |answer: Value| answer["error"].as_str().unwrap().to_owned();
    has(
        error(act("b", json!({ "type": "stop", "run": 2 }))),
        "another run",
    );
    has(
        error(act("c", json!({ "type": "steer", "text": " " }))),
        "The message is empty",
    );
    let answer = json!({ "type": "answer", "dialog": "old", "choice": { "confirmed": true } });
    has(error(act("d", answer)), "no longer waits");
    act("e", json!({ "type": "stop", "run": 1 }));
    eventually(
        || "the stop".into(),
        || (first_session(&web)["agents"][0]["status"] == "stopped").then_some(()),
    );
    let retried = act("f", json!({ "type": "retry" }));
    assert_ne!(retried["agent"], agent);
    assert_eq!(act("f", json!({ "type": "retry" })), retried);
    assert_eq!(first_session(&web)["agents"].as_array().unwrap().len(), 2);
}

#[test]
fn the_feed_has_only_changed_rows_and_neither_an_unread_feed_nor_a_frozen_process_holds_up_agents()
{
    let rig = Rig::without_spares();
    let web = rig.web(&[]);
    let (mut feed, _unread) = (web.feed(), web.feed());
    assert_eq!(feed.next().unwrap()["servers"], json!([]));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    let (one, two) = (rig.model.agent("one"), rig.model.agent("two"));
    let has_row = |update: &Value, name: &str, text: &str| {
        let mut rows = update["rows"].as_array().into_iter().flatten();
        rows.any(|row| row["name"] == name && row.to_string().contains(text))
    };
    one.say("The report.");
    feed.find(|update| has_row(update, "one", r#""status":"done""#))
        .unwrap();
    rig.model.main().finish(&term);
    two.reply(bash("until [ -e go ]; do sleep 0.05; done"));
    let update = feed
        .find(|update| has_row(update, "two", "until [ -e go ]"))
        .unwrap();
    assert_eq!(update["rows"].as_array().unwrap().len(), 1);

    let pid = web.process.as_ref().unwrap().id();
    signal(pid, Signal::SIGSTOP);
    rig.write("project/go", "");
    rig.model.agent("two").say("The second report.");
    has(rig.model.main().finish(&term), "The second report.");
    signal(pid, Signal::SIGCONT);
    feed.find(|update| has_row(update, "two", r#""status":"done""#))
        .unwrap();
    term.quit();
    feed.find(|update| update["servers"] == json!([])).unwrap();
}

#[test]
fn an_export_is_private_overwrites_nothing_by_default_and_needs_no_server() {
    let rig = Rig::without_spares();
    has(rig.run("agents export").1, "no server is running");
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({}))
        .say("Ends with </script><b>bold</b>");
    rig.model.main().finish(&term);
    assert_eq!(rig.run("agents export"), (0, "agents.html\n".into()));
    term.quit();
    assert_eq!(rig.run("agents export"), (0, "agents-2.html\n".into()));
    rig.write("project/old.html", "An older export that all can read.");
    assert_eq!(rig.run("agents export --out old.html").0, 0);
    for name in ["agents.html", "agents-2.html", "old.html"] {
        let file = rig.project.join(name);
        let html = fs::read_to_string(&file).unwrap();
        has(&html, r"Ends with \u003c/script>\u003cb>bold");
        has(&html, "connect-src 'none'");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    has(
        rig.run("agents export --out missing/a.html").1,
        "cannot write missing/a.html",
    );
}

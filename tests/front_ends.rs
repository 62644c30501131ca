//! Each request, through each front end that offers it.

use crate::support::*;

use self::FrontEnd::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum FrontEnd {
    Keys,
    Shell,
    Page,
    Mention,
    Model,
    /// The agent that has started the other.
    Parent,
}

/// The state of the agent `one` before the request.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Given {
    Missing,
    Running,
    Done,
    Stopped,
    /// It waits for the answer to a question.
    Asking,
    /// It is done, and the user has run a `!` command in its pane.
    Output,
}

#[derive(Clone, Copy, Debug)]
enum Ask {
    /// With this saved agent.
    Start(&'static str),
    Send(&'static str),
    Stop,
    Retry,
}

#[derive(Clone, Copy, Debug)]
enum Then {
    /// The model of `one` is told all of these.
    Hears(&'static [&'static str]),
    Status(&'static str),
    /// The error, and the HTTP status of its kind. Typed text comes back.
    Fails(&'static str, u16),
}

const ALL: &[FrontEnd] = &[Keys, Shell, Page, Mention, Model, Parent];

#[rustfmt::skip]
const CASES: &[(Given, Ask, Then, &[FrontEnd])] = &[
    (Given::Missing, Ask::Start("helper"), Then::Hears(&["task one"]), &[Keys, Shell, Mention, Model, Parent]),
    (Given::Missing, Ask::Start("nobody"), Then::Fails("There are: helper, lead.", 400), &[Shell, Model]),
    (Given::Running, Ask::Send("go left"), Then::Hears(&["go left"]), &[Keys, Shell, Page, Mention, Model]),
    (Given::Done, Ask::Send("go on"), Then::Hears(&["go on"]), ALL),
    (Given::Output, Ask::Send("fix that"), Then::Hears(&["42x", "fix that"]), &[Keys, Shell, Page, Mention]),
    (Given::Done, Ask::Send(""), Then::Fails("The message is empty.", 400), &[Shell, Page, Model, Parent]),
    (Given::Missing, Ask::Send("hello"), Then::Fails("no agent \"one\"", 404), &[Shell, Page, Model, Parent]),
    (Given::Asking, Ask::Send("the fast ones"), Then::Hears(&["answered: the fast ones"]), &[Keys, Shell, Mention]),
    (Given::Done, Ask::Send("/thinking hard"), Then::Fails("minimal", 400), &[Keys, Mention]),
    (Given::Done, Ask::Send("/model nonesuch"), Then::Fails("is not available", 400), &[Keys, Mention]),
    (Given::Running, Ask::Stop, Then::Status("stopped"), &[Keys, Shell, Page, Model]),
    (Given::Missing, Ask::Stop, Then::Fails("no agent \"one\"", 404), &[Shell, Page, Model]),
    (Given::Stopped, Ask::Retry, Then::Hears(&["task one"]), &[Keys, Page, Model]),
    (Given::Done, Ask::Retry, Then::Fails("Only a failed or stopped run", 409), &[Page, Model]),
];

struct Session {
    term: Terminal,
    rig: Rig,
    front: FrontEnd,
}

impl Session {
    fn open(front: FrontEnd) -> Self {
        let rig = Rig::without_spares();
        rig.config(json!({ "wake": "never" }));
        rig.saved("helper", "");
        rig.saved("lead", "included_subagents: helper");
        let term = rig.launch(&[]);
        if front == Parent {
            rig.call(&term, "Agent", task("top", json!({ "agent": "lead" })));
        }
        Self { term, rig, front }
    }

    fn one(&self) -> Value {
        let agents: Value = serde_json::from_str(&self.rig.run("agents list --json").1).unwrap();
        let mut agents = agents.as_array().unwrap().iter();
        let found = agents.rfind(|agent| agent["name"] == "one");
        found.cloned().unwrap_or(json!({ "id": "one" }))
    }

    fn wait_for_status(&self, status: &str) {
        eventually(
            || self.one().to_string(),
            || (self.one()["status"] == status).then_some(()),
        );
    }

    /// Returns the turn of an agent that is running.
    fn set_up(&self, given: Given) -> Option<Turn> {
        if given == Given::Missing {
            return None;
        }
        let starter = if self.front == Parent { Parent } else { Shell };
        self.ask(starter, Ask::Start("helper"));
        let turn = self.rig.model.agent("one");
        match given {
            Given::Running => return Some(turn),
            Given::Asking => {
                turn.call("AskParent", json!({ "question": "Which tests?" }));
                self.term.wait_for("1 needs you");
            }
            Given::Stopped => {
                self.ask(Shell, Ask::Stop);
                self.wait_for_status("stopped");
            }
            _ => {
                turn.say("Finished.");
                self.wait_for_status("done");
            }
        }
        if given == Given::Output {
            self.term.send("@one !echo $((6 * 7))x\r");
            self.term.wait_for("Took ");
        }
        None
    }

    /// Returns what the front end has said at once, and the status of an HTTP request.
    fn ask(&self, front: FrontEnd, ask: Ask) -> (String, Option<u16>) {
        let Self { term, rig, .. } = self;
        let (tool, args) = match ask {
            Ask::Start(saved) => (
                "Agent",
                task("one", json!({ "agent": saved, "description": "one" })),
            ),
            Ask::Send(text) => ("SendMessage", json!({ "to": "one", "message": text })),
            Ask::Stop => ("TaskStop", json!({ "id": "one" })),
            Ask::Retry => ("TaskRetry", json!({ "id": "one" })),
        };
        match (front, ask) {
            (Model, _) => return (rig.call(term, tool, args), None),
            (Parent, _) => rig.model.agent("top").call(tool, args),
            (Shell, _) => return (self.in_shell(ask), None),
            (Page, _) => return self.on_page(ask),
            (Mention, Ask::Start(saved)) => term.send(&format!("@{saved} task one\r")),
            (Mention, Ask::Send(text)) => term.send(&format!("@one {text}\r")),
            (Mention, _) => unreachable!(),
            (Keys, Ask::Start(_)) => term.send(&format!("{PREFIX}ntask one\r")),
            (Keys, Ask::Send(text)) => {
                term.send(&format!("{PREFIX}a\r{text}"));
                term.wait_for(text);
                term.send("\r");
            }
            (Keys, Ask::Stop) => term.send(&format!("{PREFIX}ax\r")),
            (Keys, Ask::Retry) => term.send(&format!("{PREFIX}ar\r")),
        }
        (String::new(), None)
    }

    fn in_shell(&self, ask: Ask) -> String {
        let words: &[&str] = match ask {
            Ask::Start(saved) => &["start", "--name", "one", "--agent", saved, "task one"],
            Ask::Send("") => &["send", "one", "-"],
            Ask::Send(text) => &["send", "one", text],
            Ask::Stop => &["stop", "one"],
            Ask::Retry => unreachable!(),
        };
        let mut command = self.rig.command(BINARY, &[&["agents"], words].concat());
        let output = command.output().unwrap();
        assert_eq!(output.status.success(), output.stderr.is_empty());
        String::from_utf8(output.stderr).unwrap()
    }

    fn on_page(&self, ask: Ask) -> (String, Option<u16>) {
        let action = match ask {
            Ask::Send(text) if self.one()["status"] == "running" => {
                json!({ "type": "steer", "text": text })
            }
            Ask::Send(text) => json!({ "type": "followUp", "text": text }),
            Ask::Stop => json!({ "type": "stop", "run": 1 }),
            Ask::Retry => json!({ "type": "retry" }),
            Ask::Start(_) => unreachable!(),
        };
        let web = self.rig.web(&[]);
        let server = web.json("GET /api/sessions", Value::Null)[0]["id"].take();
        let line = format!("POST /api/sessions/{}/actions", server.as_str().unwrap());
        let body = json!({ "id": "a", "agent": self.one()["id"], "action": action });
        let (status, response) = web.request(&line, &[], &body.to_string());
        (response.replace("\\\"", "\""), Some(status))
    }
}

fn check(front: FrontEnd) {
    for &(given, ask, then, _) in CASES.iter().filter(|case| case.3.contains(&front)) {
        println!("{front:?}: {given:?}, {ask:?}");
        let session = Session::open(front);
        let rig = &session.rig;
        let running = session.set_up(given);
        let before = session.one()["status"].take();
        let (mut said, status) = session.ask(front, ask);
        match then {
            Then::Hears(texts) => {
                let mut turn = running.unwrap_or_else(|| rig.model.agent("one"));
                // A steer is read at the first step after it has arrived.
                while given == Given::Running && !turn.news().contains(texts[0]) {
                    assert!(turn.turn() < 50);
                    turn.reply(bash("sleep 0.1"));
                    turn = rig.model.agent("one");
                }
                let news = turn.news();
                for text in texts {
                    has(&news, text);
                }
            }
            Then::Status(status) => session.wait_for_status(status),
            Then::Fails(error, kind) => {
                match (front, ask) {
                    (Parent, _) => said = rig.model.agent("top").news(),
                    (Page, _) => assert_eq!(status, Some(kind)),
                    (Keys | Mention, Ask::Send(typed)) => {
                        said = session.term.wait_for(error);
                        session.term.wait_for(typed);
                    }
                    _ => {}
                }
                has(said, error);
                assert_eq!(session.one()["status"], before);
            }
        }
    }
}

#[test]
fn keys() {
    check(Keys);
}

#[test]
fn the_shell() {
    check(Shell);
}

#[test]
fn the_page() {
    check(Page);
}

#[test]
fn a_mention() {
    check(Mention);
}

#[test]
fn the_main_model() {
    check(Model);
}

#[test]
fn a_parent_agent() {
    check(Parent);
}

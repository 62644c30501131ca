//! Every request gets exactly one reply, and it is its own, whatever dies or is cancelled.
//!
//! The test plays Pi's extension and the shell commands. The jobs, the journal and the agents'
//! processes are real. Those processes never answer, so a run ends only when it is stopped.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout};

use super::connections::ConnectionId;
use super::*;
use crate::agents::RequestId;

#[derive(Clone, Debug)]
enum Step {
    /// A Pi connects if none is connected, and opens one of two conversations.
    PiOpens(bool),
    PiDies,
    PiRequests(Value),
    PiCancels(Index),
    /// Pi answers a `Describe`, which may be an old one, or fails to.
    PiDescribes(Index, bool),
    ShellStarts,
    ShellRequests(Value),
    ShellDies(Index),
    TimePasses(Millis),
    /// The loop handles up to this many results of jobs.
    JobsReturn(usize),
}

fn context() -> Value {
    json!({ "model": { "provider": "test", "id": "big", "contextWindow": 100_000 } })
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let call = |tool: &str, args: Value| json!({ "type": "call", "tool": tool, "args": args, "context": context() });
    let agent = |background: bool, cwd: &str| {
        call(
            "Agent",
            json!({ "name": "a", "description": "a", "prompt": "a", "run_in_background": background, "cwd": cwd }),
        )
    };
    let too_deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    let from_pi = vec![
        agent(true, "."),
        agent(false, "."),
        agent(false, "missing"),
        call(
            "SendMessage",
            json!({ "to": "a", "message": "more", "wait": true }),
        ),
        call("TaskOutput", json!({ "wait": true })),
        call("TaskStop", json!({ "id": "a" })),
        call("TaskRetry", json!({ "id": "a" })),
        call("Agent", too_deep),
        json!({ "type": "call" }),
        json!({ "type": "novel" }),
        json!({ "type": "waitForAgents" }),
        json!({ "type": "collect", "delivered": [] }),
        json!({ "type": "catalog", "tools": [] }),
        json!({ "type": "close", "quitting": false }),
    ];
    let from_shell = vec![
        json!("list"),
        json!({ "wait": [] }),
        json!({ "log": "a" }),
        json!({ "stop": ["a"] }),
        json!({ "send": { "to": "a", "message": "more" } }),
    ];
    let step = prop_oneof![
        2 => any::<bool>().prop_map(Step::PiOpens),
        1 => Just(Step::PiDies),
        8 => prop::sample::select(from_pi).prop_map(Step::PiRequests),
        2 => any::<Index>().prop_map(Step::PiCancels),
        3 => (any::<Index>(), prop::bool::weighted(0.8)).prop_map(|(at, works)| Step::PiDescribes(at, works)),
        3 => Just(Step::ShellStarts),
        3 => prop::sample::select(from_shell).prop_map(Step::ShellRequests),
        1 => any::<Index>().prop_map(Step::ShellDies),
        1 => (0..40_000u64).prop_map(Step::TimePasses),
        5 => (1..4usize).prop_map(Step::JobsReturn),
    ];
    prop::collection::vec(step, 0..40)
}

struct Caller {
    link: Link,
    lines: UnboundedReceiver<String>,
    /// The ids of Pi's requests. A shell command has one request and no id.
    requests: Vec<Option<u64>>,
    /// The name of the agent that a shell command has asked for.
    starts: Option<String>,
    is_gone: bool,
}

struct Bench {
    server: Server,
    inbox: Inbox,
    callers: Vec<Caller>,
    /// The connected Pi's place in `callers`.
    pi: Option<usize>,
    describing: Vec<RequestId>,
    home: TempDir,
}

impl Bench {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let launch = Launch {
            pi: ["sh", "-c", "exec cat >/dev/null"].map(String::from).into(),
            args: Vec::new(),
            cwd: home.path().into(),
            agent_dir: home.path().join("agent"),
            config: home.path().join("config.json"),
            extensions: home.path().into(),
            marker: crate::platform::process::new_marker(),
            notices: Vec::new(),
            max_agents: Some(2),
            resume_with: None,
        };
        let (mailbox, inbox) = message::channels();
        let server = Server::new(launch, home.path().join("test.sock"), false, mailbox);
        Self {
            server,
            inbox,
            callers: Vec::new(),
            pi: None,
            describing: Vec::new(),
            home,
        }
    }

    fn connect(&mut self) -> usize {
        let (link, lines) = Link::new(ConnectionId(self.callers.len() as u64));
        self.callers.push(Caller {
            link,
            lines,
            requests: Vec::new(),
            starts: None,
            is_gone: false,
        });
        self.callers.len() - 1
    }

    fn disconnect(&mut self, caller: usize) {
        self.pi.take_if(|pi| *pi == caller);
        self.callers[caller].is_gone = true;
        self.server
            .step(Message::Disconnected(self.callers[caller].link.id));
    }

    fn pi_sends(&mut self, record: &Value) {
        if let Some(pi) = self.pi {
            let message = FromExtension::parse(record.to_string().as_bytes()).unwrap();
            self.server
                .step(Message::Extension(self.callers[pi].link.clone(), message));
        }
    }

    fn pi_requests(&mut self, mut request: Value) {
        if let Some(pi) = self.pi {
            let id = (pi * 1_000 + self.callers[pi].requests.len()) as u64;
            self.callers[pi].requests.push(Some(id));
            request["id"] = id.into();
            self.pi_sends(&request);
        }
    }

    fn shell_requests(&mut self, request: Value) -> usize {
        let shell = self.connect();
        self.callers[shell].requests.push(None);
        self.server.step(Message::Control(
            self.callers[shell].link.clone(),
            serde_json::from_value(request).unwrap(),
        ));
        shell
    }

    async fn take(&mut self, step: Step) {
        match step {
            Step::PiOpens(id) => {
                if self.pi.is_none() {
                    let pi = self.connect();
                    self.pi = Some(pi);
                    self.server
                        .step(Message::ExtensionConnected(self.callers[pi].link.clone()));
                }
                let host = json!({ "command": [], "inheritedFlags": [], "extensions": [], "restart": [], "excludedTools": [], "cwd": self.home.path() });
                self.pi_requests(json!({ "type": "open", "session": { "id": id.to_string() }, "host": host, "delivered": [] }));
            }
            Step::PiDies => self.pi.into_iter().for_each(|pi| self.disconnect(pi)),
            Step::PiRequests(request) => self.pi_requests(request),
            Step::PiCancels(which) => {
                let call = self
                    .pi
                    .and_then(|pi| *which.get(&self.callers[pi].requests));
                self.pi_sends(&json!({ "type": "abort", "call": call }));
            }
            Step::PiDescribes(_, _) if self.describing.is_empty() => {}
            Step::PiDescribes(which, works) => {
                let request = which.get(&self.describing).0;
                self.pi_sends(&json!({ "type": "described", "request": request, "context": works.then(context), "error": "broken" }));
            }
            Step::ShellStarts => {
                let name = format!("shell{}", self.callers.len());
                let shell = self.shell_requests(
                    json!({ "start": { "name": name, "description": "b", "prompt": "b" } }),
                );
                self.callers[shell].starts = Some(name);
                let id = self.callers[shell].link.id;
                self.describing.extend(
                    self.server
                        .cx
                        .pending
                        .find(|to| matches!(to, ReplyTo::Shell(link) if link.id == id)),
                );
            }
            Step::ShellRequests(request) => _ = self.shell_requests(request),
            Step::ShellDies(which) => self.disconnect(which.index(self.callers.len())),
            Step::TimePasses(time) => {
                self.server.cx.clock.advance(time);
                self.server.step(Message::Tick);
            }
            Step::JobsReturn(count) => {
                for _ in 0..count {
                    if !self.server.cx.jobs.is_idle() {
                        self.handle_next().await;
                    }
                }
            }
        }
    }

    async fn handle_next(&mut self) {
        let next = self.inbox.next(self.server.cx.clock, None);
        if let Ok(message) = timeout(Duration::from_millis(20), next).await {
            self.server.step(message);
        }
    }

    async fn run_until(&mut self, what: &str, is_done: impl Fn(&Context) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while !is_done(&self.server.cx) {
            assert!(Instant::now() < deadline, "still waiting for {what}");
            self.handle_next().await;
        }
    }

    /// Ends everything that a request may rightly wait for. The conversation stays open for that,
    /// because closing it would fail a forgotten request and so hide it.
    async fn finish(&mut self) {
        self.take(Step::TimePasses(60_000)).await;
        self.run_until("the jobs", |cx| cx.jobs.is_idle()).await;
        let app = self.server.session.app_state(&self.server.cx);
        let names: Vec<String> = app
            .agents
            .all()
            .iter()
            .map(|agent| agent.name.clone())
            .collect();
        self.shell_requests(json!({ "stop": names }));
        self.run_until("the replies", |cx| cx.pending.find(|_| true).is_none())
            .await;
        self.server.stop_agents();
        self.run_until("the processes", |cx| cx.jobs.is_idle())
            .await;
    }
}

fn check_replies(mut caller: Caller) {
    let lines = std::iter::from_fn(|| caller.lines.try_recv().ok());
    let records: Vec<Value> = lines
        .map(|line| serde_json::from_str(&line).unwrap())
        .collect();
    for request in caller.requests {
        let is_reply = |record: &&Value| {
            record["id"].as_u64() == request && (request.is_none() || record["type"] != "progress")
        };
        let replies = records.iter().filter(is_reply).count();
        assert!(
            replies == 1 || (replies == 0 && caller.is_gone),
            "{request:?} has {replies} replies in {records:?}"
        );
    }
    if let (Some(name), Some(started)) = (
        caller.starts,
        records.first().and_then(|reply| reply.get("Ok")),
    ) {
        assert_eq!(started["name"], name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn every_request_gets_exactly_one_reply(steps in steps()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let mut bench = Bench::new();
            for step in [Step::PiOpens(true), Step::JobsReturn(3)].into_iter().chain(steps) {
                bench.take(step).await;
            }
            bench.finish().await;
            bench.callers.into_iter().for_each(check_replies);
        });
    }
}

//! Plays the model and a careless user.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal;

use crate::changes::{Changes, VERIFY};
use crate::support::*;

const BATCH: usize = 10;

pub fn usual_config() -> Value {
    json!({ "fallbackModels": ["small"], "setup": "seq 2000", "verify": VERIFY })
}

pub struct Storm {
    pub term: Terminal,
    pub rig: Rig,
    random: Rng,
    agents: usize,
    /// Each steer that was accepted, and its agent.
    pub steers: Vec<(String, String)>,
    /// Agents that have been given a reason not to end as done.
    pub harmed: BTreeSet<String>,
    pub changes: Changes,
    pub done: BTreeMap<&'static str, usize>,
}

impl Storm {
    pub fn new(seed: u64) -> Self {
        let rig = Rig::new();
        rig.config(usual_config());
        let changes = Changes::in_new_repository(&rig);
        let (term, random) = (rig.launch(&[]), Rng::with_seed(seed));
        Self {
            term,
            rig,
            random,
            agents: 0,
            steers: Vec::new(),
            harmed: BTreeSet::new(),
            changes,
            done: BTreeMap::new(),
        }
    }

    fn note(&mut self, what: &'static str) {
        *self.done.entry(what).or_default() += 1;
    }

    fn server(&self) -> Value {
        serde_json::from_str::<Value>(&self.rig.run("ls --json").1).unwrap()[0].take()
    }

    /// Types a prompt and gives its request, answering those that results have caused meanwhile.
    pub fn prompt(&self, text: &str) -> Turn {
        self.term.send(&format!("{text}\r"));
        loop {
            match self.rig.model.main() {
                turn if turn.news().contains(text) => return turn,
                turn => turn.say("Noted."),
            }
        }
    }

    pub fn run_until(&mut self, runs: usize, kill_servers: bool) {
        // Panes load the highlighter, which a figure for memory must always include.
        let mut watch = true;
        while self
            .rig
            .journal()
            .iter()
            .filter(|entry| entry["type"] == "run")
            .count()
            < runs
        {
            let names: Vec<String> = (self.agents..self.agents + BATCH)
                .map(|number| format!("n{number}x"))
                .collect();
            self.agents += BATCH;
            let (plain, sandboxed) = (&names[0], &names[1]);
            let mut calls = Reply::default()
                .and_call("Agent", self.changes.task(plain, false))
                .and_call("Agent", self.changes.task(sandboxed, true));
            for name in &names[2..] {
                calls = calls.and_call("Agent", task(name, json!({})));
            }
            self.prompt(&format!("batch up to {}.", self.agents))
                .reply(calls);
            self.rig.model.main().say("They are on their way.");
            if std::mem::take(&mut watch) || self.random.u8(..4) == 0 {
                self.term.send(&format!("{PREFIX}aa"));
            }
            if self.random.u8(..3) == 0 {
                self.open_shell();
            }
            // A server's death is checked by waiting for every process, and the view would outlive it.
            let _view = (!kill_servers && self.random.u8(..3) == 0).then(|| self.open_view());
            self.serve(&names, kill_servers);
            self.land_or_discard(plain);
            self.land_or_discard(sandboxed);
        }
    }

    /// Leaves a shell in another tab, which prints for a while and exits.
    fn open_shell(&mut self) {
        let mark = format!("shell{}", self.agents);
        let keys = format!("{PREFIX}ctouch ~/{mark}; seq 1000000; exit\r{PREFIX}1");
        self.term.send(&keys);
        eventually(
            || format!("the shell on:\n{}", self.term.text()),
            || self.rig.home.join(&mark).exists().then_some(()),
        );
        self.note("shells");
    }

    /// Follows the browser view's feed, as an open page does, until the result is dropped.
    fn open_view(&mut self) -> Web {
        let web = self.rig.web(&[]);
        let mut feed = web.feed();
        assert!(feed.next().is_some(), "the feed is empty");
        std::thread::spawn(|| feed.count());
        self.note("browser views");
        web
    }

    fn land_or_discard(&mut self, name: &str) {
        if self.harmed.contains(name) || self.random.u8(..4) == 0 {
            self.changes.discard(&self.rig, name);
            self.note("discards");
        } else {
            self.changes.land(&self.rig, name);
            self.note("landings");
        }
    }

    fn serve(&mut self, names: &[String], kill_servers: bool) {
        let mut heard = Instant::now();
        loop {
            let Some(turn) = self.rig.model.take(|_| true) else {
                let server = self.server();
                if server["active"] == 0 {
                    return;
                }
                if server["needsYou"] != 0 && self.random.u8(..4) == 0 {
                    self.answer_questions();
                }
                assert!(
                    heard.elapsed() < Duration::from_secs(60),
                    "stuck:\n{}",
                    self.rig.run("agents list").1
                );
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            heard = Instant::now();
            match names
                .iter()
                .find(|name| turn.is_agent() && turn.heard().contains(&format!("task {name}")))
            {
                Some(_) if kill_servers && self.random.u8(..25) == 0 => self.kill_server(names),
                Some(name) => {
                    self.disturb();
                    self.play(name, &turn);
                }
                None => self.lead(&turn),
            }
        }
    }

    /// The main model answers about half of the questions that it has just been given.
    fn lead(&mut self, turn: &Turn) {
        let news = turn.news();
        let asking = news
            .split("Question: from ")
            .skip(1)
            .filter_map(|rest| rest.split('?').next());
        let mut reply = Reply::say("Noted.");
        for name in asking.filter(|_| !turn.is_agent()) {
            if self.random.bool() {
                reply = reply.and_call(
                    "SendMessage",
                    json!({ "to": name, "message": "the answer" }),
                );
                self.note("answers by the parent");
            }
        }
        turn.reply(reply);
    }

    fn answer_questions(&mut self) {
        let agents: Value = serde_json::from_str(&self.rig.run("agents list --json").1).unwrap();
        for agent in agents
            .as_array()
            .unwrap()
            .iter()
            .filter(|agent| agent["question"].is_string())
        {
            assert_eq!(
                self.rig
                    .run(&format!(
                        "agents send {} that",
                        agent["name"].as_str().unwrap()
                    ))
                    .0,
                0
            );
            self.note("answers by the user");
        }
    }

    fn play(&mut self, name: &str, turn: &Turn) {
        if let Some(step) = self.changes.first_step(name) {
            return turn.reply(step);
        }
        let report = Reply::say(format!(
            "Report of {name}.\n\n```js\nconst turn = {};\n```",
            turn.turn()
        ));
        let (harm, reply) = match self.random.u8(..100) {
            0..38 => (None, report),
            38..46 => {
                self.note("questions");
                (
                    None,
                    Reply::default()
                        .and_call("AskParent", json!({ "question": format!("from {name}?") })),
                )
            }
            46..50 if turn.body["model"] == "big" => {
                self.note("fallbacks");
                (
                    None,
                    Reply {
                        http_error: Some(429),
                        ..Reply::say("insufficient_quota")
                    },
                )
            }
            46..50 => (None, report),
            50..70 => (
                None,
                Reply {
                    thinking: "Let me look.".into(),
                    ..bash("seq 2000; sleep 900 >/dev/null 2>&1 &")
                },
            ),
            70..84 => {
                turn.reply(report);
                std::thread::sleep(Duration::from_millis(self.random.u64(..30)));
                let steer = format!("steer-{}-end", self.steers.len());
                assert_eq!(self.rig.run(&format!("agents send {name} {steer}")).0, 0);
                self.steers.push((steer, name.into()));
                return self.note("steers");
            }
            84..91 => (Some("stops"), bash("sleep 901")),
            // A sandboxed command cannot reach its agent's process.
            91..97 if self.changes.is_sandboxed(name) => (None, report),
            91..97 => (
                Some("children killed"),
                bash("sleep 902 & kill -9 $PPID; wait"),
            ),
            _ => (
                Some("refusals"),
                Reply {
                    finish: Some("content_filter"),
                    ..Reply::say("I cannot")
                },
            ),
        };
        turn.reply(reply);
        if harm == Some("stops") {
            std::thread::sleep(Duration::from_millis(self.random.u64(..150)));
            assert_eq!(self.rig.run(&format!("agents stop {name}")).0, 0);
        }
        self.harmed.extend(harm.map(|_| name.into()));
        if let Some(harm) = harm {
            self.note(harm);
        }
    }

    fn disturb(&mut self) {
        match self.random.u8(..200) {
            0..30 => {
                self.term
                    .resize(self.random.u16(1..240), self.random.u16(1..70));
                self.note("resizes");
            }
            30..36 => {
                self.term.send(&format!("{PREFIX}d"));
                self.attach_again("detaches");
            }
            36..40 => {
                let is_client = |line: &str| {
                    line.starts_with(BINARY)
                        && !line.contains("--internal")
                        && !line.contains(" web")
                };
                signal(
                    self.rig
                        .processes()
                        .iter()
                        .find(|(_, line)| is_client(line))
                        .unwrap()
                        .0,
                    Signal::SIGKILL,
                );
                self.attach_again("clients killed");
            }
            40..42 if self.server()["active"] != 0 => self.kill_pi(),
            _ => {}
        }
    }

    fn attach_again(&mut self, what: &'static str) {
        eventually(
            || "the client to go".into(),
            || (self.server()["attached"] == false).then_some(()),
        );
        self.term = Terminal::run(&self.rig.command(BINARY, &["attach"]), Setup::default());
        self.term.wait_for("~/project");
        self.note(what);
    }

    fn kill_pi(&mut self) {
        let is_pi = |pid: u32| {
            let environment =
                std::fs::read_to_string(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.contains("PI_AGENTS_SOCKET=")
        };
        let (pid, _) = self
            .rig
            .processes()
            .into_iter()
            .find(|(pid, _)| is_pi(*pid))
            .unwrap();
        self.term
            .resize(Setup::default().columns, Setup::default().rows);
        // The exit prompt ignores keys that follow typed text this closely.
        std::thread::sleep(Duration::from_millis(750));
        signal(pid, Signal::SIGKILL);
        self.term.wait_for("restart Pi");
        let titles = || self.term.output().matches("\x1b]0;π").count();
        let before = titles();
        self.term.send("\r");
        eventually(
            || format!("Pi on:\n{}", self.term.text()),
            || (titles() > before).then_some(()),
        );
        self.note("main Pis killed");
    }

    fn kill_server(&mut self, names: &[String]) {
        signal(self.rig.process("--internal-serve"), Signal::SIGKILL);
        self.rig.wait_until_gone("");
        while self.rig.model.take(|_| true).is_some() {}
        self.harmed.extend(names.iter().cloned());
        self.term = self.rig.launch(&["-c"]);
        self.note("servers killed");
    }
}

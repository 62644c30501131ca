//! A model that the test plays by hand: each request waits until the test answers it.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::ops::Deref;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use pi_agents_tui::demo::model::{self, Request};

use super::{Reply, Terminal, Value, claude, codex, eventually, gemini};

pub struct Model {
    pub url: String,
    pub anthropic_url: String,
    pub responses_url: String,
    pub gemini_url: String,
    waiting: Arc<Mutex<Vec<Turn>>>,
}

pub struct Turn {
    pub at: Instant,
    request: Request,
    answer: mpsc::Sender<Reply>,
}

impl Deref for Turn {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

impl Turn {
    pub fn reply(&self, reply: Reply) {
        self.answer.send(reply).unwrap();
    }

    pub fn say(&self, text: &str) {
        self.reply(Reply::say(text));
    }

    pub fn call(&self, tool: &str, args: Value) {
        self.reply(Reply::default().and_call(tool, args));
    }

    /// Ends the main model's turn, waits until Pi is idle, and gives what the model had just been told.
    #[track_caller]
    pub fn finish(&self, terminal: &Terminal) -> String {
        let words = format!("Finished turn {}.", self.turn());
        self.say(&words);
        terminal.wait_for(&words);
        terminal.wait_until_idle();
        self.news()
    }

    pub fn tools(&self) -> Vec<String> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools
            .map(|tool| tool["function"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// All that the user and the tools have said.
    pub fn heard(&self) -> String {
        self.texts(&["user", "tool"]).join("\n")
    }
}

/// Answers one request in a provider's protocol.
type Protocol = fn(Request, &mut TcpStream, &dyn Fn(&Request) -> Reply) -> io::Result<()>;

/// Returns the server's address.
fn serve(answer: Protocol, script: impl Fn(&Request) -> Reply + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let script = script.clone();
            thread::spawn(move || answer(model::read(&stream)?, &mut stream, &script));
        }
    });
    url
}

impl Model {
    pub fn new() -> Self {
        let waiting = Arc::new(Mutex::new(Vec::new()));
        let inbox = waiting.clone();
        let script = move |request: &Request| {
            let (answer, answered) = mpsc::channel();
            // A second sender, so that a turn that the test drops stays open.
            let _open = answer.clone();
            inbox.lock().unwrap().push(Turn {
                at: Instant::now(),
                request: request.clone(),
                answer,
            });
            answered.recv().unwrap()
        };
        Self {
            url: model::serve(script.clone()).unwrap(),
            anthropic_url: serve(claude::answer, script.clone()),
            responses_url: serve(codex::answer, script.clone()),
            gemini_url: serve(gemini::answer, script),
            waiting,
        }
    }

    #[track_caller]
    pub fn next(&self, what: &str, wanted: impl Fn(&Turn) -> bool) -> Turn {
        eventually(
            || {
                format!(
                    "a request from {what}; unanswered: {:#?}",
                    self.unanswered()
                )
            },
            || self.take(&wanted),
        )
    }

    pub fn take(&self, wanted: impl Fn(&Turn) -> bool) -> Option<Turn> {
        self.waiting
            .lock()
            .unwrap()
            .extract_if(.., |turn| wanted(turn))
            .next()
    }

    /// The request in which Pi asks for a summary to compact with.
    #[track_caller]
    pub fn summary(&self) -> Turn {
        self.next("a compaction", |turn| {
            turn.system().contains("summarization")
        })
    }

    #[track_caller]
    pub fn main(&self) -> Turn {
        self.next("the main Pi", |turn| {
            // Claude's ACP adapter asks its model for a title.
            let is_title =
                turn.tools().is_empty() && turn.body["model"].to_string().contains("claude");
            !turn.is_agent() && !turn.system().contains("summarization") && !is_title
        })
    }

    /// The next request of the agent whose prompt was `task <name>`.
    #[track_caller]
    pub fn agent(&self, name: &str) -> Turn {
        self.next(name, |turn| {
            turn.is_agent() && turn.heard().contains(&format!("task {name}"))
        })
    }

    /// What is new in each request that the test has not taken.
    pub fn unanswered(&self) -> Vec<String> {
        self.waiting
            .lock()
            .unwrap()
            .iter()
            .map(|turn| turn.news().chars().take(500).collect())
            .collect()
    }
}

//! An agent's conversation as blocks. Every backend, live or from disk, produces the same ones.

mod notation;

use serde_json::Value;

pub use notation::Notation;

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    User(String),
    Text(String),
    Thinking(String),
    Tool(Tool),
    Compaction { summary: String, tokens_before: u64 },
    Notice(Tone, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    pub id: String,
    pub name: String,
    /// `Null` until the model has finished writing them.
    pub args: Value,
    /// The arguments' JSON so far.
    pub draft: String,
    pub output: String,
    pub diff: Option<String>,
    pub state: ToolState,
    /// The calls that a script made.
    pub nested: Vec<Tool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ToolState {
    #[default]
    Pending,
    Running,
    Done,
    Failed,
}

impl Tool {
    pub fn is_open(&self) -> bool {
        matches!(self.state, ToolState::Pending | ToolState::Running)
    }

    fn close(&mut self) {
        if self.is_open() {
            self.state = ToolState::Failed;
        }
        self.nested.iter_mut().for_each(Self::close);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Add(Block),
    /// The model starts a message. Its parts are numbered from 0.
    Begin,
    /// Opens the next part of the message.
    Part(usize, Block),
    /// More text for a part, or more of a tool call's arguments.
    Grow(usize, String),
    /// The message as it really ended, in place of what was streamed.
    Finish(Vec<Block>),
    ToolStarted {
        id: String,
        parent: Option<String>,
        name: String,
        args: Value,
    },
    ToolOutput {
        id: String,
        output: String,
        diff: Option<String>,
        state: ToolState,
    },
    /// The run is over: whatever is still open will never finish.
    Close,
}

#[derive(Debug, Default)]
pub struct Transcript {
    blocks: Vec<Block>,
    /// For each block, the revision that last changed it, so that views can keep their layout.
    stamps: Vec<u64>,
    revision: u64,
    /// The block of each part of the message that is streaming.
    parts: Vec<(usize, usize)>,
}

impl Transcript {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn stamp(&self, block: usize) -> u64 {
        self.stamps.get(block).copied().unwrap_or_default()
    }

    pub fn apply(&mut self, change: Change) {
        self.revision += 1;
        match change {
            Change::Add(block) => self.push(block),
            Change::Begin => self.parts.clear(),
            Change::Part(part, block) => {
                self.parts.push((part, self.blocks.len()));
                self.push(block);
            }
            Change::Grow(part, more) => {
                let at = self.parts.iter().find(|(number, _)| *number == part).map(|&(_, at)| at);
                if let Some(Block::Text(text) | Block::Thinking(text) | Block::Tool(Tool { draft: text, .. })) =
                    at.map(|at| self.touch(at))
                {
                    text.push_str(&more);
                }
            }
            Change::Finish(blocks) => {
                for (_, at) in std::mem::take(&mut self.parts).into_iter().rev() {
                    self.blocks.remove(at);
                    self.stamps.remove(at);
                    self.stamps[at..].fill(self.revision);
                }
                blocks.into_iter().for_each(|block| self.push(block));
            }
            Change::ToolStarted { id, parent, name, args } => {
                let started = Tool { id, name, args, state: ToolState::Running, ..Tool::default() };
                match (self.tool(parent.as_ref().unwrap_or(&started.id)), parent.is_some()) {
                    (Some(script), true) => script.nested.push(started),
                    (Some(tool), false) => *tool = started,
                    (None, _) => self.push(Block::Tool(started)),
                }
            }
            Change::ToolOutput { id, output, diff, state } => {
                if let Some(tool) = self.tool(&id) {
                    (tool.output, tool.diff, tool.state) = (output, diff, state);
                }
            }
            Change::Close => {
                self.parts.clear();
                for at in 0..self.blocks.len() {
                    if matches!(&self.blocks[at], Block::Tool(tool) if tool.is_open())
                        && let Block::Tool(tool) = self.touch(at)
                    {
                        tool.close();
                    }
                }
            }
        }
    }

    /// Puts what happened before this transcript began in front of it.
    pub fn prepend(&mut self, mut earlier: Transcript) {
        let shift = earlier.blocks.len();
        earlier.blocks.append(&mut self.blocks);
        self.blocks = earlier.blocks;
        self.revision += 1;
        self.stamps = vec![self.revision; self.blocks.len()];
        self.parts.iter_mut().for_each(|(_, at)| *at += shift);
    }

    /// Tool calls, newest first, with a script's calls in place of the script.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.blocks.iter().rev().flat_map(|block| match block {
            Block::Tool(tool) if tool.nested.is_empty() => std::slice::from_ref(tool).iter().rev(),
            Block::Tool(tool) => tool.nested.iter().rev(),
            _ => [].iter().rev(),
        })
    }

    /// What the agent is doing right now, in a line.
    pub fn activity(&self) -> String {
        if let Some(tool) = self.tools().take(32).find(|tool| tool.is_open()) {
            return Notation::of(tool).to_string();
        }
        match self.parts.last().and_then(|&(_, at)| self.blocks.get(at)) {
            Some(Block::Thinking(_)) => "thinking…".into(),
            Some(_) => "writing…".into(),
            None => "working…".into(),
        }
    }

    fn push(&mut self, block: Block) {
        self.blocks.push(block);
        self.stamps.push(self.revision);
    }

    fn touch(&mut self, at: usize) -> &mut Block {
        self.stamps[at] = self.revision;
        &mut self.blocks[at]
    }

    /// The newest call with this id: some providers use the same ids in every message.
    fn tool(&mut self, id: &str) -> Option<&mut Tool> {
        let holds = |tool: &Tool| tool.id == id || tool.nested.iter().any(|nested| nested.id == id);
        let at = self.blocks.iter().rposition(|block| matches!(block, Block::Tool(tool) if holds(tool)))?;
        let Block::Tool(tool) = self.touch(at) else { return None };
        if tool.id == id { Some(tool) } else { tool.nested.iter_mut().rfind(|nested| nested.id == id) }
    }
}

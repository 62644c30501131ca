//! Turns the model's tool calls into events for the core.

use serde_json::Value;

use super::Server;
use super::prepare::Request;
use crate::agents::{AgentId, CallId, Caller, Event, Task, When};
use crate::catalog::arguments::{Call, Start};
use crate::protocol::extension::CallContext;

impl Server {
    pub(super) fn call(&mut self, call: CallId, tool: &str, args: Value, context: CallContext) {
        if let Err(reason) = Call::parse(tool, args).and_then(|parsed| self.perform(call, parsed, context)) {
            self.reply(call.0, Err::<(), _>(reason));
        }
    }

    fn perform(&mut self, call: CallId, parsed: Call, context: CallContext) -> Result<(), String> {
        let find = |wanted: &str| -> Result<AgentId, String> { Ok(self.conversation.agents.find(wanted)?.id.clone()) };
        let event = match parsed {
            Call::Agent(start) => return self.start(call, *start, context),
            Call::SendMessage { to, message, wait } => Event::Send {
                to: find(&to)?,
                text: message,
                when: When::NextStep,
                caller: Caller::Model { call, wait },
            },
            Call::TaskStop { id } => Event::Stop { agent: find(&id)?, caller: Caller::Model { call, wait: false } },
        };
        self.feed(event);
        Ok(())
    }

    fn start(&mut self, call: CallId, start: Start, context: CallContext) -> Result<(), String> {
        let (Some(_), Some(host)) = (&self.conversation.home, &self.parent.host) else {
            return Err("Agents are off in this conversation, because its journal could not be opened.".into());
        };
        self.conversation.agents.objection(&start.prompt).map_or(Ok(()), Err)?;
        let wait = start.run_in_background == Some(false);
        let request = Request { start, context, config: self.settings.config.clone(), project: host.cwd.clone() };
        self.conversation.preparing.insert(call, false);
        let mailbox = self.mailbox.clone();
        self.preparer.run(move || {
            let task = request.into_task();
            mailbox.then(move |server| server.prepared(call, wait, task));
        });
        Ok(())
    }

    fn prepared(&mut self, call: CallId, wait: bool, task: Result<Task, String>) {
        let Some(aborted) = self.conversation.preparing.remove(&call) else { return };
        match task {
            Ok(task) => self.feed(Event::Start { task: Box::new(task), caller: Caller::Model { call, wait } }),
            Err(reason) => self.reply(call.0, Err::<(), _>(reason)),
        }
        if aborted {
            self.feed(Event::Aborted(call));
        }
    }

    pub(super) fn abort(&mut self, call: CallId) {
        match self.conversation.preparing.get_mut(&call) {
            Some(aborted) => *aborted = true,
            None => self.feed(Event::Aborted(call)),
        }
    }
}

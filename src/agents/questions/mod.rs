//! The questions that agents ask with `AskParent`: who is asked, whose answer counts, and when an agent goes on
//! without one. The user sees a question as a dialog.

mod parent;

pub use self::parent::MainModel;
use super::*;

const MAX_PER_RUN: usize = 5;
/// Each waiting agent has a process but no slot, so their number needs a limit of its own.
pub(super) const MAX_WAITING: usize = 32;
pub(super) const ANSWER_TIME: Millis = 600_000;
const DECIDE: &str = "Decide for yourself, and state your assumption in your report.";

/// An agent's call of `AskParent`.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    /// The driver's name for the call.
    pub call: String,
    pub text: String,
    pub options: Vec<String>,
}

/// Who is there to be asked.
#[derive(Clone, Copy, Debug)]
pub struct Listeners {
    pub user: bool,
    pub main_model: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum State {
    Open,
    /// The reply is kept until the agent has a slot again.
    Answered(String),
    Closed,
}

#[derive(Clone, Debug)]
pub struct Question {
    /// The question counts as delivered once this id is in the parent's session.
    pub id: String,
    pub asked: Asked,
    pub can_ask_user: bool,
    /// Until it is delivered, a message from the parent is a steer and not the answer.
    pub delivery: Delivery,
    state: State,
    /// `None` until somebody who can answer has the question.
    expires_at: Option<Millis>,
    /// The parent has read the question, and has neither answered nor heard what became of it.
    is_parent_deciding: bool,
    was_parent_reminded: bool,
    was_answered_by_user: bool,
}

impl Question {
    fn is_open(&self) -> bool {
        self.state == State::Open
    }

    fn start_clock(&mut self, now: Millis) {
        self.expires_at.get_or_insert(now + ANSWER_TIME);
    }

    fn reached_parent(&mut self, now: Millis) {
        if std::mem::replace(&mut self.delivery, Delivery::Delivered) != Delivery::Delivered {
            self.expires_at = Some(now + ANSWER_TIME);
        }
    }
}

impl Run {
    /// The question that waits for an answer.
    pub fn question(&self) -> Option<&Question> {
        self.questions.last().filter(|question| question.is_open())
    }

    /// The question that waits for an answer, if the parent is one of those who are asked.
    pub fn question_for_parent(&self) -> Option<&Question> {
        (self.by != Actor::User).then(|| self.question())?
    }

    /// Whether the agent has its answer, and waits for a slot to go on.
    pub fn awaits_slot(&self) -> bool {
        matches!(
            self.questions.last(),
            Some(Question {
                state: State::Answered(_),
                ..
            })
        )
    }

    fn question_mut(&mut self) -> Option<&mut Question> {
        self.questions
            .last_mut()
            .filter(|question| question.is_open())
    }

    pub(super) fn question_deadline(&self) -> Option<Millis> {
        self.question()?.expires_at
    }

    /// The process that asked has ended, or has given up the call.
    pub(super) fn drop_question(&mut self) {
        for question in &mut self.questions {
            question.state = State::Closed;
        }
        if let Some(text) = self.totals.question.take() {
            self.totals.notes.push(format!(
                "It did not get an answer to its question: {:?}",
                figures::excerpt(&text, 500)
            ));
        }
    }

    pub(super) fn parent_has_decided(&mut self) {
        for question in &mut self.questions {
            question.is_parent_deciding = false;
        }
    }
}

impl Agents {
    pub(super) fn ask(&mut self, at: usize, asked: Asked, listeners: Listeners) {
        let is_waiting = |run: &Run| run.question().is_some() || run.awaits_slot();
        let run = &self.agents[at].run;
        let refusal = match () {
            () if run
                .attempt()
                .is_none_or(|attempt| attempt.verifying.is_some()) =>
            {
                Some("Nobody can answer now.".into())
            }
            () if is_waiting(run) => Some("You can ask only one question at a time.".into()),
            () if run.questions.len() >= MAX_PER_RUN => Some(format!(
                "You have asked {MAX_PER_RUN} questions, which is the limit for a task."
            )),
            () if self.active().filter(|agent| is_waiting(&agent.run)).count() >= MAX_WAITING => {
                Some("Too many agents are waiting for answers.".into())
            }
            () => None,
        };
        if let Some(reason) = refusal {
            return self.reply(at, asked.call, format!("{reason} {DECIDE}"));
        }
        let dialog = Dialog {
            id: asked.call.clone(),
            title: asked.text.clone(),
            form: Form::Question {
                options: asked.options.clone(),
            },
            expires_at: None,
        };
        let run = &mut self.agents[at].run;
        let is_parent_gone = run.by == Actor::Model && !listeners.main_model;
        run.totals.question = Some(asked.text.clone());
        run.questions.push(Question {
            id: format!("{}.question{}", run.id, run.questions.len() + 1),
            asked,
            can_ask_user: listeners.user,
            delivery: Delivery::Undelivered,
            state: State::Open,
            expires_at: is_parent_gone.then_some(self.now + ANSWER_TIME),
            is_parent_deciding: false,
            was_parent_reminded: false,
            was_answered_by_user: false,
        });
        self.open_dialog(at, dialog);
        self.set_slot_lent(at, true);
        self.record_progress(at);
    }

    fn reply(&mut self, at: usize, call: String, text: String) {
        if self.agents[at].has_process {
            self.command(at, Command::Answer { call, text });
        }
    }

    /// Ends the wait for an answer. `reply` is what the agent is told, and `note` what its result says.
    fn resolve(&mut self, at: usize, reply: String, note: Option<String>) -> Option<()> {
        let question = self.agents[at].run.question_mut()?;
        question.state = State::Answered(reply);
        let call = question.asked.call.clone();
        self.close_dialog(at, &call);
        let run = &mut self.agents[at].run;
        run.attempt_mut()?.pause_timeout(self.now);
        run.totals.notes.extend(note);
        Some(())
    }

    fn accept_answer(&mut self, at: usize, text: &str, by: Actor) -> Option<()> {
        let run = &mut self.agents[at].run;
        let question = run.question_mut()?;
        question.was_answered_by_user = by == Actor::User;
        let asked = question.asked.text.clone();
        run.totals
            .answers
            .push(format!("You asked: {asked}\nThe answer: {text}"));
        let note = (by == Actor::User).then(|| {
            format!(
                "It asked {:?}, and the user answered: {:?}",
                figures::excerpt(&asked, 300),
                figures::excerpt(text, 2_000)
            )
        });
        let who = if by == Actor::User {
            "The user"
        } else {
            "Your parent"
        };
        self.resolve(at, format!("{who} answered: {text}"), note)
    }

    fn go_on_unanswered(&mut self, at: usize, reason: &str) -> Option<()> {
        let asked = figures::excerpt(&self.agents[at].run.question()?.asked.text, 300);
        let note = format!("It asked {asked:?}. {reason} It was told to decide for itself.");
        self.resolve(at, format!("{reason} {DECIDE}"), Some(note))
    }

    /// Takes a message that answers the agent's question, or comes too late to. Returns `None` for any other message.
    pub(super) fn take_as_answer(&mut self, at: usize, text: &str, by: Actor) -> Option<Act> {
        let run = &mut self.agents[at].run;
        let is_parent = by == run.by && by != Actor::User;
        if run.question().is_some_and(|question| {
            by == Actor::User || (is_parent && question.delivery == Delivery::Delivered)
        }) {
            if is_parent {
                run.parent_has_decided();
            }
            self.accept_answer(at, text, by);
            return Some(Act::Answered);
        }
        // An agent has no other way to get the result of a subagent that ended while it was deciding.
        let is_result_owed = by == Actor::Agent && !run.is_active();
        let is_late = |question: &Question| {
            question.is_parent_deciding && (question.was_answered_by_user || is_result_owed)
        };
        if !is_parent || !run.questions.iter().any(is_late) {
            return None;
        }
        run.parent_has_decided();
        run.totals
            .notes
            .push("The parent's answer came too late, and was not sent.".into());
        Some(Act::AnsweredLate)
    }

    /// Returns whether the dialog is that of a question.
    pub(super) fn choose_answer(&mut self, at: usize, dialog: &str, choice: &Choice) -> bool {
        let Agent { id, run, .. } = &self.agents[at];
        let Some(question) = run
            .questions
            .iter()
            .rfind(|question| question.asked.call == dialog)
        else {
            return false;
        };
        match choice {
            Choice::Value(text) if question.is_open() => {
                _ = self.accept_answer(at, text, Actor::User)
            }
            Choice::Value(text) => self
                .effects
                .push(Effect::Recalled(id.clone(), vec![text.clone()])),
            _ if question.is_open() => {
                _ = self.go_on_unanswered(at, "The user declined to answer.")
            }
            _ => {}
        }
        true
    }

    /// The agent has given up this call, because it was interrupted. An answer that it has not had yet becomes a steer.
    pub(super) fn withdraw_question(&mut self, at: usize, call: &str) -> Option<()> {
        let run = &mut self.agents[at].run;
        let question = run
            .questions
            .last()
            .filter(|question| question.asked.call == call && question.state != State::Closed)?;
        let reply = match &question.state {
            State::Answered(reply) => Some(reply.clone()),
            _ => None,
        };
        run.totals.question.take_if(|_| reply.is_some());
        run.unread.extend(reply.clone());
        run.drop_question();
        self.close_dialog(at, call);
        self.resume_timeout(at);
        self.command(at, Command::Steer(reply?, When::NextStep));
        Some(())
    }

    /// Starts the clock of the questions that only the user can answer, and ends those that have waited too long.
    pub(super) fn review_questions(&mut self) {
        for at in self.running.clone() {
            let run = &self.agents[at].run;
            if run.question().is_none() {
                continue;
            }
            let is_only_for_user = run.by == Actor::User || self.is_awaited_by_script(&run.id);
            match self.agents[at].run.question_mut() {
                Some(question) if is_only_for_user && !question.can_ask_user => {
                    _ = self.go_on_unanswered(at, "Nobody was there to answer.")
                }
                Some(question) if question.expires_at.is_some_and(|due| due <= self.now) => {
                    _ = self.go_on_unanswered(at, "Nobody answered in ten minutes.")
                }
                Some(question) if is_only_for_user => question.start_clock(self.now),
                _ => {}
            }
        }
    }

    /// Gives their replies to the agents that have a slot again.
    pub(super) fn hand_over_answers(&mut self) {
        for at in self.running.clone() {
            let run = &mut self.agents[at].run;
            if run.awaits_slot()
                && run.attempt().is_some_and(|attempt| !attempt.slot_lent)
                && let Some(question) = run.questions.last_mut()
                && let State::Answered(reply) =
                    std::mem::replace(&mut question.state, State::Closed)
            {
                let call = question.asked.call.clone();
                run.totals.question = None;
                self.resume_timeout(at);
                self.record_progress(at);
                self.reply(at, call, reply);
            }
        }
    }
}

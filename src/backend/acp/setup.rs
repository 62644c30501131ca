//! Takes an agent from its start to an open session that has the wanted model, thinking level and mode.

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, ClientCapabilities, ClientSessionCapabilities, Error, ErrorCode,
    Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest, LoadSessionResponse,
    NewSessionRequest, NewSessionResponse, NoticeCapabilities, SessionConfigKind,
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigOptionValue,
    SessionConfigSelectOptions, SessionId, SessionModeState, SetSessionConfigOptionRequest,
    SetSessionConfigOptionResponse, SetSessionModeRequest, SystemPrompt, SystemPromptMode,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::codex;
use super::output::{Output, Purpose};
use crate::agents::figures::excerpt;

const MAX_LISTED_CHOICES: usize = 60;

#[derive(Default)]
pub struct Wanted {
    pub cwd: PathBuf,
    /// Stands in place of the agent's own system prompt, if the agent allows that.
    pub custom_prompt: Option<String>,
    pub role: String,
    /// In the order in which they are made, because a model has its own thinking levels.
    pub choices: Vec<(Category, String)>,
}

#[derive(Default)]
pub struct Setup {
    name: String,
    wanted: Wanted,
    /// Those that are still to be made in this process.
    choices: Vec<(Category, String)>,
    agent: Option<InitializeResponse>,
    /// Before the session opens, the one to resume.
    pub session: Option<SessionId>,
    /// The role, if it has to go before the first prompt.
    pub preface: Option<String>,
    /// What the user's Codex settings allow, if the program is Codex.
    pub codex_limit: Option<codex::Limit>,
    options: Vec<SessionConfigOption>,
    modes: Option<SessionModeState>,
    models: Option<Models>,
}

/// How models were offered before the protocol had config options.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Models {
    current_model_id: String,
    available_models: Vec<OfferedModel>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfferedModel {
    model_id: String,
    name: String,
}

/// The id and the name of each choice.
type Offers = Vec<(String, String)>;

impl Setup {
    pub fn new(name: String, wanted: Wanted) -> Self {
        Self {
            name,
            wanted,
            ..Self::default()
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// We offer no files and no terminals, so the agent uses its own tools.
    /// A program that may send no notices puts its warnings into its answer.
    pub fn start(&mut self, out: &mut Output) {
        self.choices = self.wanted.choices.clone();
        let session = ClientSessionCapabilities::new().notices(NoticeCapabilities::new());
        let client = Implementation::new(crate::NAME, crate::VERSION);
        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(client)
            .client_capabilities(ClientCapabilities::new().session(session));
        out.request(Purpose::Initialize, METHODS.initialize, request);
    }

    /// Returns whether the session is ready for a prompt.
    pub fn response(
        &mut self,
        purpose: Purpose,
        result: Result<Value, Error>,
        out: &mut Output,
    ) -> Result<bool, String> {
        let failure = match (purpose, &self.session) {
            (Purpose::OpenSession, Some(_)) => {
                "cannot resume, so retry the task or start a new agent"
            }
            _ => "could not be set up",
        };
        let result = result.map_err(|error| self.describe(&error, failure))?;
        match purpose {
            Purpose::Initialize => return self.open_session(&result, out).map(|()| false),
            Purpose::OpenSession => {
                self.models = Models::deserialize(&result["models"]).ok();
                let (modes, options) = if self.session.is_some() {
                    let loaded = LoadSessionResponse::deserialize(&result).unwrap_or_default();
                    (loaded.modes, loaded.config_options)
                } else {
                    let opened: NewSessionResponse = self.read(&result)?;
                    self.session = Some(opened.session_id);
                    (opened.modes, opened.config_options)
                };
                (self.modes, self.options) = (modes, options.unwrap_or_default());
                self.keep_to_codex_limit()?;
            }
            _ => {
                if let Ok(changed) = SetSessionConfigOptionResponse::deserialize(&result) {
                    self.options = changed.config_options;
                }
            }
        }
        // A resumed agent is asked for the model that it had, which need not be one that it offers.
        let has = self.model().map(|model| (Category::Model, model));
        self.choices.retain(|choice| Some(choice) != has.as_ref());
        if self.choices.is_empty() {
            return Ok(true);
        }
        let (category, wanted) = self.choices.remove(0);
        self.choose(&category, &wanted, out).map(|()| false)
    }

    fn keep_to_codex_limit(&mut self) -> Result<(), String> {
        let Some(limit) = &self.codex_limit else {
            if self.is_program(codex::ADAPTER) {
                return Err(format!(
                    "{} runs codex-acp, which would ignore your Codex settings. Name the backend codex in acpAgents, or name codex-acp in its command.",
                    self.name
                ));
            }
            return Ok(());
        };
        let current = (self.modes.as_ref()).map(|modes| modes.current_mode_id.to_string());
        let mode = limit.instead_of(&current.unwrap_or_default());
        self.choices.extend(mode.map(|mode| (Category::Mode, mode)));
        Ok(())
    }

    fn read<'a, T: Deserialize<'a>>(&self, result: &'a Value) -> Result<T, String> {
        T::deserialize(result)
            .map_err(|error| format!("{}'s answer is not valid ACP: {error}.", self.name))
    }

    fn open_session(&mut self, result: &Value, out: &mut Output) -> Result<(), String> {
        let (name, version) = (&self.name, &result["protocolVersion"]);
        if *version != json!(ProtocolVersion::V1) {
            return Err(format!(
                "{name} speaks version {} of the Agent Client Protocol, and {} speaks only version 1.",
                excerpt(&version.to_string(), 40),
                crate::NAME
            ));
        }
        let agent: InitializeResponse = self.read(result)?;
        let Wanted {
            cwd,
            custom_prompt,
            role,
            ..
        } = &self.wanted;
        let text = Vec::from_iter(custom_prompt.iter().chain([role]).cloned()).join("\n\n");
        let offered = &agent.agent_capabilities.session_capabilities.system_prompt;
        let offered = if text.is_empty() { &None } else { offered };
        let prompt = offered.as_ref().map(|offer| {
            let can_replace = (offer.mode.as_ref()).is_some_and(|mode| mode.override_.is_some());
            let mode = if can_replace && custom_prompt.is_some() {
                SystemPromptMode::Override
            } else {
                SystemPromptMode::Append
            };
            SystemPrompt::new(vec![text.as_str().into()]).mode(mode)
        });
        match &self.session {
            Some(_) if !agent.agent_capabilities.load_session => {
                return Err(format!(
                    "{name} cannot resume a conversation after its process has ended. Retry the task, or start a new agent."
                ));
            }
            Some(session) => {
                let request = LoadSessionRequest::new(session.clone(), cwd).system_prompt(prompt);
                out.request(Purpose::OpenSession, METHODS.session_load, request);
            }
            None => {
                self.preface = prompt.is_none().then_some(text);
                let request = NewSessionRequest::new(cwd).system_prompt(prompt);
                out.request(Purpose::OpenSession, METHODS.session_new, request);
            }
        }
        self.agent = Some(agent);
        Ok(())
    }

    fn option(&self, category: &Category) -> Option<&SessionConfigOption> {
        let mut options = self.options.iter();
        options.find(|option| option.category.as_ref() == Some(category))
    }

    fn choose(
        &mut self,
        category: &Category,
        wanted: &str,
        out: &mut Output,
    ) -> Result<(), String> {
        let session = self.session.clone().ok_or("There is no session.")?;
        let what = match category {
            Category::Model => "model",
            Category::Mode => "mode",
            _ => "thinking level",
        };
        let name = self.name.clone();
        let pick = |offers: Offers| find(&name, what, wanted, &offers);
        match (self.option(category).cloned(), category) {
            (Some(option), _) => {
                let value = SessionConfigOptionValue::value_id(pick(offers(&option))?);
                let request = SetSessionConfigOptionRequest::new(session, option.id, value);
                out.request(Purpose::Choose, METHODS.session_set_config_option, request);
            }
            (None, Category::Mode) => {
                let modes = self.modes.iter().flat_map(|modes| &modes.available_modes);
                let modes = modes.map(|mode| (mode.id.to_string(), mode.name.clone()));
                let request = SetSessionModeRequest::new(session, pick(modes.collect())?);
                out.request(Purpose::Choose, METHODS.session_set_mode, request);
            }
            (None, Category::Model) if let Some(models) = &mut self.models => {
                let offered = models.available_models.iter();
                let offered = offered.map(|model| (model.model_id.clone(), model.name.clone()));
                models.current_model_id = pick(offered.collect())?;
                let request = json!({ "sessionId": session, "modelId": models.current_model_id });
                out.request(Purpose::Choose, "session/set_model", request);
            }
            (None, _) => drop(pick(Vec::new())?),
        }
        Ok(())
    }

    /// The model that the agent says it has.
    pub fn model(&self) -> Option<String> {
        match self.option(&Category::Model).map(|option| &option.kind) {
            Some(SessionConfigKind::Select(select)) => Some(select.current_value.to_string()),
            _ => Some(self.models.as_ref()?.current_model_id.clone()),
        }
    }

    /// Whether the agent has the extension that takes a message during a turn.
    pub fn takes_steers(&self) -> bool {
        let meta = self.agent.as_ref().and_then(|agent| agent.meta.as_ref());
        let steering = meta.and_then(|meta| meta.get("steering"));
        steering.is_some_and(|steering| steering["supported"] == true)
    }

    /// Gemini CLI drops a prompt, and all that came after it, if it is cancelled during a model request.
    pub fn forgets_when_cancelled(&self) -> bool {
        self.is_program("gemini-cli")
    }

    /// Codex lets the commands of a cancelled turn run on in the background.
    pub fn leaves_commands_when_cancelled(&self) -> bool {
        self.is_program(codex::ADAPTER)
    }

    fn is_program(&self, name: &str) -> bool {
        let program = self
            .agent
            .as_ref()
            .and_then(|agent| agent.agent_info.as_ref());
        program.is_some_and(|program| program.name == name)
    }

    /// The program's name and version, and what it can do, for the doctor.
    pub fn summary(&self) -> String {
        let agent = self.agent.as_ref();
        let program = agent.and_then(|agent| agent.agent_info.as_ref());
        let resumes = agent.is_some_and(|agent| agent.agent_capabilities.load_session);
        let facts = [
            program.map(|program| format!("{} {}", program.name, program.version)),
            self.model().map(|model| format!("model {model}")),
            Some(if resumes { "resumes" } else { "cannot resume" }.into()),
        ];
        Vec::from_iter(facts.into_iter().flatten()).join(", ")
    }

    /// `failure` completes a sentence about the agent.
    pub fn describe(&self, error: &Error, failure: &str) -> String {
        let data = error.data.as_ref().unwrap_or(&Value::Null);
        let details = [data, &data["details"], &data["message"]].map(Value::as_str);
        let details = details.into_iter().flatten();
        let mut texts = vec![error.message.as_str()];
        texts.extend(details.filter(|detail| !error.message.contains(detail)));
        let (name, cause) = (&self.name, excerpt(&texts.join(": "), 2_000));
        if error.code != ErrorCode::AuthRequired {
            return format!("{name} {failure}: {cause}");
        }
        let methods = self.agent.iter().flat_map(|agent| &agent.auth_methods);
        let ways = methods.map(|method| {
            let way = method.description().unwrap_or(method.name());
            format!("\n- {}", excerpt(way, 300))
        });
        let ways: String = ways.collect();
        format!("{name} needs a sign-in ({cause}). Sign in with the program itself.{ways}")
    }
}

fn offers(option: &SessionConfigOption) -> Offers {
    let SessionConfigKind::Select(select) = &option.kind else {
        return Vec::new();
    };
    let all = match &select.options {
        SessionConfigSelectOptions::Ungrouped(all) => all.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => {
            groups.iter().flat_map(|group| &group.options).collect()
        }
        _ => Vec::new(),
    };
    let all = all.into_iter();
    all.map(|offer| (offer.value.to_string(), offer.name.clone()))
        .collect()
}

/// Returns the id of the choice that has this id, or else of the only one that has this name.
fn find(agent: &str, what: &str, wanted: &str, offers: &Offers) -> Result<String, String> {
    let by_id = offers
        .iter()
        .find(|(id, _)| id.eq_ignore_ascii_case(wanted));
    let named = offers
        .iter()
        .filter(|(_, name)| name.eq_ignore_ascii_case(wanted));
    match (by_id, &Vec::from_iter(named)[..]) {
        (Some((id, _)), _) | (None, [(id, _)]) => return Ok(id.clone()),
        _ if offers.is_empty() => {
            return Err(format!(
                "{agent} offers no choice of {what}, so it cannot use {wanted:?}."
            ));
        }
        _ => {}
    }
    // Some agents offer hundreds of models, so those that have the wanted text come first.
    let mut ids = Vec::from_iter(offers.iter().map(|(id, _)| id.as_str()));
    ids.sort_by_key(|id| !id.to_lowercase().contains(&wanted.to_lowercase()));
    let more = match ids.len().saturating_sub(MAX_LISTED_CHOICES) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    ids.truncate(MAX_LISTED_CHOICES);
    Err(format!(
        "{agent} has no {what} {wanted:?}. It has: {}{more}.",
        ids.join(", ")
    ))
}

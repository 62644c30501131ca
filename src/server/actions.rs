//! Carries out what the user asks for on screen.

use base64::prelude::*;
use serde_json::json;

use super::Server;
use crate::agents::{Caller, figures};
use crate::platform::process::Signal;
use crate::protocol::extension::ToExtension;
use crate::ui::{Action, Wanted, highlight};

impl Server {
    pub(super) fn act(&mut self, action: Action) {
        if let (Err(reason), Some(screen)) = (self.try_to(action), &mut self.screen) {
            screen.ui.toast(reason, self.clock.now());
        }
    }

    fn try_to(&mut self, action: Action) -> Result<(), String> {
        let Some(screen) = &mut self.screen else {
            return Ok(());
        };
        match action {
            Action::ToPi(bytes) => screen.for_pi.extend(bytes),
            Action::Agents(event) => self.feed_for_user(event)?,
            Action::Retry(agent) => self.retry(&agent, Caller::User)?,
            Action::Copy(text) => {
                screen.forward(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&text)));
                // Not every terminal takes that, and Pi knows the way to the system's clipboard.
                self.tell(&ToExtension::Copy { text });
            }
            Action::Edit(_) if !self.parent.is_connected() => {
                return Err("The editor runs in Pi's place, and Pi is not running.".into());
            }
            Action::Edit(text) => self.tell(&ToExtension::Edit { text }),
            Action::Start { agent, prompt } => {
                let args = json!({ "agent": agent, "description": figures::excerpt(&figures::one_line(&prompt), 60), "prompt": prompt });
                let show = |server: &mut Self, started| {
                    if let Some((screen, app)) = server.view() {
                        screen.ui.started(started, &app);
                    }
                };
                self.start_for_user(args, Box::new(show));
            }
            Action::Detach if self.launch.resume_with.is_none() => {
                return Err(
                    "The demo cannot detach, since its model runs in this terminal.".into(),
                );
            }
            Action::Detach => {
                // A Pi has to be there for results to be delivered to.
                if self.parent.pid.is_none() {
                    self.try_to(Action::RestartPi)?;
                }
                self.detach();
            }
            Action::Review(agent, job) => self.review(agent, job),
            Action::RestartPi => self
                .restart_pi()
                .map_err(|error| format!("Pi cannot be started: {error:#}"))?,
            Action::Quit => self.quit(Signal::SIGTERM),
        }
        Ok(())
    }

    /// Gets what the last frame had to do without. Both kinds are too slow for the loop.
    pub(super) fn fetch_extras(&mut self) {
        for wanted in self
            .screen
            .iter_mut()
            .flat_map(|screen| screen.ui.take_wanted())
            .collect::<Vec<_>>()
        {
            match wanted {
                Wanted::Drawing { key, call } => self.tell(&ToExtension::Draw {
                    key: key.to_string(),
                    call,
                }),
                Wanted::Highlight {
                    key,
                    language,
                    code,
                } => {
                    let mailbox = self.mailbox.clone();
                    self.highlighter.run(move || {
                        let runs = highlight(&language, &code);
                        mailbox.then(move |server| {
                            server
                                .screen
                                .iter_mut()
                                .for_each(|screen| screen.ui.highlighted(key, runs.clone()))
                        });
                    });
                }
            }
        }
    }
}

//! The config in force: the file, the command line's override, and the watch that keeps it current.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{Mailbox, Server};
use crate::agents::Event;
use crate::config::palette::{self, Palette};
use crate::config::{Config, Watch};
use crate::protocol::client::Launch;

/// An editor empties a file before it writes it. This lets it finish.
const SAVE_TIME: Duration = Duration::from_millis(100);

/// Calls `changed` once, shortly after the first change. It makes a new watch before it reads the files.
pub fn watch(
    targets: &[PathBuf],
    mailbox: &Mailbox,
    changed: fn(&mut Server),
) -> notify::Result<Watch> {
    let (mailbox, fired) = (mailbox.clone(), AtomicBool::new(false));
    Watch::new(targets, move || {
        if !fired.swap(true, Ordering::Relaxed) {
            std::thread::sleep(SAVE_TIME);
            mailbox.then(changed);
        }
    })
}

pub struct Settings {
    pub config: Config,
    /// Our own theme, if the config names one.
    palette: Option<Palette>,
    problems: Vec<String>,
    _watch: Option<Watch>,
}

impl Settings {
    pub fn load(launch: &Launch, mailbox: &Mailbox) -> (Self, Vec<String>) {
        let settings = Self::read(&Config::default(), launch, mailbox);
        let problems = settings.problems.clone();
        (settings, problems)
    }

    fn read(last: &Config, launch: &Launch, mailbox: &Mailbox) -> Self {
        // The watch has to be in place before the files are read, and the config says where the theme is.
        let theme_file = last
            .reload(&launch.config)
            .0
            .theme
            .map(|name| palette::file(&name, &launch.agent_dir));
        let watch = watch(
            &[launch.config.clone()]
                .into_iter()
                .chain(theme_file)
                .collect::<Vec<_>>(),
            mailbox,
            Server::reload_settings,
        );
        let (mut config, mut problems) = last.reload(&launch.config);
        let palette = config.theme.as_ref().and_then(|name| {
            Palette::load(name, &launch.agent_dir)
                .map_err(|problem| problems.push(problem))
                .ok()
        });
        config.limits.max_concurrent = launch.max_agents.unwrap_or(config.limits.max_concurrent);
        let unwatched = |error| {
            format!(
                "Changes to {} need a restart, because it cannot be watched: {error}",
                launch.config.display()
            )
        };
        problems.extend(
            watch
                .as_ref()
                .err()
                .filter(|_| launch.config.exists())
                .map(unwatched),
        );
        Self {
            config,
            palette,
            problems,
            _watch: watch.ok(),
        }
    }
}

impl Server {
    /// A theme that cannot be read leaves the last good one in place.
    pub(super) fn apply_theme(&mut self) {
        let Settings {
            config, palette, ..
        } = &self.settings;
        if let Some(screen) = self
            .screen
            .as_mut()
            .filter(|_| config.theme.is_some() == palette.is_some())
        {
            screen.ui.set_palette(
                palette.clone(),
                std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
            );
        }
    }

    fn reload_settings(&mut self) {
        let (last, launch, mailbox) = (
            self.settings.config.clone(),
            self.launch.clone(),
            self.mailbox.clone(),
        );
        self.preparer.run(move || {
            let settings = Settings::read(&last, &launch, &mailbox);
            mailbox.then(|server| {
                let Settings {
                    problems: known,
                    config: before,
                    ..
                } = std::mem::replace(&mut server.settings, settings);
                // An idle agent's process was started with the old list.
                if before.exclude_tools != server.settings.config.exclude_tools {
                    server.feed(Event::EndProcessesIn("/".into()));
                }
                for problem in server
                    .settings
                    .problems
                    .clone()
                    .into_iter()
                    .filter(|problem| !known.contains(problem))
                {
                    server.warn(problem);
                }
                server.feed(Event::Configure(server.settings.config.limits.clone()));
                server.refresh_library();
                server.stock();
                server.apply_theme();
            });
        });
    }
}

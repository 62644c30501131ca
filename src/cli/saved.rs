//! The subcommands about saved agents and the installation, which need no running Pi.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::{Places, say, say_json, say_on_stderr};
use crate::catalog::{Catalog, Sources, trust};
use crate::config::Config;
use crate::health::{self, Level};

static STARTERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/agents");

fn sources(places: &Places) -> Sources {
    let (agent_dir, cwd) = (places.agent_dir.clone(), places.cwd.clone());
    Sources {
        trust: trust::saved_with_pi(&agent_dir, &cwd),
        config: Config::default().reload(&places.config).0,
        agent_dir,
        cwd,
    }
}

pub fn types(places: &Places, json: bool) -> Result<u8> {
    let sources = sources(places);
    let catalog = Catalog::load(&sources);
    let inventory = health::inventory::take(&sources, &catalog);
    Config::default()
        .reload(&places.config)
        .1
        .iter()
        .for_each(|problem| say_on_stderr(problem));
    if json {
        return Ok(say_json(&catalog.to_json(&inventory)));
    }
    say(&catalog.to_text(&inventory));
    Ok(0)
}

pub fn init(places: &Places) -> Result<u8> {
    let folder = places.agent_dir.join("agents");
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    let catalog = Catalog::load(&Sources {
        trust: Some(false),
        ..sources(places)
    });
    for starter in STARTERS.files() {
        let path = folder.join(starter.path());
        // A starter here would shadow the user's agent of the same name in another folder.
        if let Ok(existing) = catalog.find(&crate::catalog::saved::file_name(&path)) {
            say(&format!("kept    {}", existing.path.display()));
            continue;
        }
        match std::fs::File::create_new(&path)
            .and_then(|mut file| file.write_all(starter.contents()))
        {
            Ok(()) => say(&format!("created {}", path.display())),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                say(&format!("kept    {}", path.display()))
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot write {}", path.display()));
            }
        }
    }
    Ok(0)
}

pub fn doctor(places: &Places) -> Result<u8> {
    let findings = health::examine(&sources(places), &places.config);
    say(&health::report(&findings));
    Ok(findings
        .iter()
        .any(|finding| finding.level == Level::Problem)
        .into())
}

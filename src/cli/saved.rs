//! The subcommands about saved agents and the installation, which need no running Pi.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::{Paths, print, print_json, print_on_stderr};
use crate::catalog::{Catalog, Sources, trust};
use crate::config::Config;
use crate::health::{self, Level};

static STARTERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/agents");
static PROMPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/prompts");

pub fn sources(paths: &Paths) -> Sources {
    let (agent_dir, cwd) = (paths.agent_dir.clone(), paths.cwd.clone());
    Sources {
        trust: trust::saved_with_pi(&agent_dir, &cwd),
        config: Config::default().reload(&paths.config).0,
        agent_dir,
        cwd,
    }
}

pub fn types(paths: &Paths, json: bool) -> Result<u8> {
    let sources = sources(paths);
    let catalog = Catalog::load(&sources);
    let inventory = health::inventory::take(&sources, &catalog);
    for problem in Config::default().reload(&paths.config).1 {
        print_on_stderr(&problem);
    }
    if json {
        return Ok(print_json(&catalog.to_json(&inventory)));
    }
    print(&catalog.to_text(&inventory));
    Ok(0)
}

pub fn init(paths: &Paths) -> Result<u8> {
    let folder = paths.agent_dir.join("agents");
    let catalog = Catalog::load(&Sources {
        trust: Some(false),
        ..sources(paths)
    });
    for starter in STARTERS.files() {
        let path = folder.join(starter.path());
        // A starter here would shadow the user's agent of the same name in another folder.
        if let Ok(existing) = catalog.find(&crate::catalog::saved::file_name(&path)) {
            print(&format!("kept    {}", existing.path.display()));
            continue;
        }
        create_if_missing(&path, starter.contents())?;
    }
    for prompt in PROMPTS.files() {
        create_if_missing(
            &paths.agent_dir.join("prompts").join(prompt.path()),
            prompt.contents(),
        )?;
    }
    Ok(0)
}

fn create_if_missing(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    match std::fs::File::create_new(path).and_then(|mut file| file.write_all(contents)) {
        Ok(()) => print(&format!("created {}", path.display())),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            print(&format!("kept    {}", path.display()))
        }
        Err(error) => {
            return Err(error).with_context(|| format!("cannot write {}", path.display()));
        }
    }
    Ok(())
}

pub fn doctor(paths: &Paths) -> Result<u8> {
    let findings = health::run_checks(&sources(paths), &paths.config);
    print(&health::report(&findings));
    Ok(findings
        .iter()
        .any(|finding| finding.level == Level::Problem)
        .into())
}

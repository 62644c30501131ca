//! Checks the saved agents, and the aliases and profiles that they use.

use std::collections::BTreeMap;

use super::{Finding, Level};
use crate::agents::figures::{count, short_list};
use crate::catalog::Catalog;
use crate::catalog::listing::Inventory;

pub(super) fn agents(catalog: &Catalog, inventory: &Inventory) -> Vec<Finding> {
    let finding = |level, text| Finding::new(level, "agents", text);
    let mut findings = vec![finding(
        Level::Ok,
        count(catalog.agents.len(), "saved agent"),
    )];
    let level = |problem| {
        if catalog.problems.contains(problem) {
            Level::Problem
        } else {
            Level::Note
        }
    };
    let errors = catalog.errors();
    findings.extend(
        errors
            .iter()
            .map(|problem| finding(level(problem), problem.to_string())),
    );
    findings.extend(
        catalog
            .names
            .aliases
            .keys()
            .find_map(|alias| catalog.names.expand(alias).err())
            .map(|cycle| finding(Level::Problem, cycle)),
    );
    // Warnings are grouped, because hundreds of files often share the same few warnings.
    let mut warned: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for agent in &catalog.agents {
        let with_path = |text: &str| format!("{}: {text}", agent.path.display());
        for warning in catalog.warnings(agent, inventory) {
            warned
                .entry(warning)
                .or_default()
                .push(agent.path.display().to_string());
        }
        let unknown = agent
            .profile
            .iter()
            .filter(|profile| !catalog.names.profiles.contains_key(*profile));
        findings.extend(unknown.map(|profile| {
            finding(
                Level::Problem,
                with_path(&format!("profiles.yaml has no profile {profile}")),
            )
        }));
        let missing = agent
            .subagents
            .iter()
            .filter(|name| !name.contains(['!', '*', '?']))
            .filter_map(|name| catalog.find(name).err());
        findings.extend(missing.map(|error| finding(Level::Note, with_path(&error))));
    }
    findings.extend(
        warned.iter().map(|(warning, files)| {
            finding(Level::Note, format!("{}: {warning}", short_list(files)))
        }),
    );
    findings
}

//! Checks the sandbox and the hosts.

use super::{Finding, Level};
use crate::agents::figures::{is_control, one_line};
use crate::agents::{Location, Sandbox};
use crate::catalog::{Catalog, Sources};
use crate::config::places::LOCAL;
use crate::place::{self, Plan};
use crate::platform::process as os;

pub(super) fn check(sources: &Sources, catalog: &Catalog) -> Vec<Finding> {
    let places = &sources.config.places;
    let levels = catalog.agents.iter().map(|agent| agent.sandbox);
    let is_needed = levels
        .chain([places.sandbox])
        .any(|level| level != Sandbox::Off);
    let mut findings = vec![match place::check_sandbox() {
        Ok(()) => Finding::ok("sandbox", "bubblewrap works"),
        Err(error) if is_needed => Finding::problem("sandbox", format!("{error:#}")),
        Err(error) => Finding::note("sandbox", format!("{error:#}")),
    }];
    for (name, host) in &places.hosts {
        let plan = Plan::new(
            Location::Host(name.clone()),
            sources.cwd.clone(),
            sources.clone(),
            os::new_marker(),
        );
        let (level, text) = match place::check_host(&plan, host) {
            Ok(text) => (Level::Ok, text),
            Err(error) => (Level::Problem, format!("{error:#}")),
        };
        let text = one_line(&text).replace(is_control, "");
        findings.push(Finding::new(level, "host", format!("{name}: {text}")));
    }
    let named = catalog.agents.iter().flat_map(|agent| &agent.host);
    let named = named.chain(&places.host).filter(|name| *name != LOCAL);
    let unknown = named.filter_map(|name| places.find_host(name).err());
    findings.extend(unknown.map(|error| Finding::problem("host", error)));
    findings
}

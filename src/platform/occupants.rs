//! Finds the processes that work in a folder, whichever server or terminal has started them.

use std::path::Path;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// Set for agents, their sandboxes and our own git. They are idle or only reading when a folder is removed.
pub const EXEMPT: &str = "PI_SUBAGENT_HELPER";

/// Each one's name and id, such as `sleep (pid 4242)`. Blocks while it reads the process table.
pub fn of(folder: &Path) -> Vec<String> {
    let Ok(mut system) = System::new() else {
        return Vec::new();
    };
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cwd(UpdateKind::Always)
        .with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let exempt = format!("{EXEMPT}=1").into();
    let processes = system.processes().values();
    processes
        .filter(|process| process.cwd().is_some_and(|cwd| cwd.starts_with(folder)))
        .filter(|process| process.pid().as_u32() != std::process::id())
        .filter(|process| !process.environ().contains(&exempt))
        .map(|process| format!("{} (pid {})", process.name().display(), process.pid()))
        .collect()
}

//! What processes use, as Linux reports it.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Rig, eventually};

fn field(status: &str, name: &str) -> f64 {
    let value = status.lines().find_map(|line| {
        line.strip_prefix(name)?
            .split_whitespace()
            .nth(1)?
            .parse()
            .ok()
    });
    value.unwrap_or_default()
}

fn over_threads(pids: &[u32], file: &str, read: impl Fn(&str) -> f64) -> f64 {
    let threads = pids
        .iter()
        .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")))
        .flatten()
        .flatten();
    threads
        .flat_map(|thread| fs::read_to_string(thread.path().join(file)))
        .map(|text| read(&text))
        .sum()
}

/// `VmRSS` or its peak, `VmHWM`, in MB. Pages that the processes share count for each.
pub fn memory(pids: &[u32], kind: &str) -> f64 {
    pids.iter()
        .map(|pid| {
            field(
                &fs::read_to_string(format!("/proc/{pid}/status")).unwrap(),
                kind,
            ) * 1024e-6
        })
        .sum()
}

pub fn cpu_ms(pids: &[u32]) -> f64 {
    over_threads(pids, "schedstat", |stat| {
        stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6
    })
}

pub fn wake_ups(pids: &[u32]) -> f64 {
    over_threads(pids, "status", |status| {
        field(status, "voluntary_ctxt_switches")
    })
}

pub fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// The server, its sweeper, and its client if there is one.
pub fn ours(rig: &Rig) -> Vec<u32> {
    let processes = rig.processes().into_iter();
    processes
        .filter(|(_, line)| {
            line.starts_with(crate::support::BINARY) || line.contains("--internal-sweep")
        })
        .map(|(pid, _)| pid)
        .collect()
}

/// Waits until the rig's processes use less than a fifth of a core.
pub fn settle(rig: &Rig) {
    let calm = || {
        let pids: Vec<u32> = rig.processes().into_iter().map(|(pid, _)| pid).collect();
        let before = cpu_ms(&pids);
        sleep(Duration::from_millis(200));
        (cpu_ms(&pids) - before < 40.0).then_some(())
    };
    eventually(|| "the processes to calm down".into(), calm);
}

/// Of the last server that has ended: its longest step in milliseconds, and what that step was on.
pub fn longest_step(rig: &Rig) -> (f64, String) {
    rig.wait_until_gone("--internal-serve");
    let log = fs::read_to_string(rig.home.join(".local/state/pi-agents-tui/server.log")).unwrap();
    let (_, fields) = log.rsplit_once("the longest step micros=").unwrap();
    let (micros, on) = fields.lines().next().unwrap().split_once(" on=").unwrap();
    (micros.parse::<f64>().unwrap() / 1e3, on.into())
}

/// The memory of all the rig's processes in MB. A shared page is divided among those that share it.
pub fn total_memory(rig: &Rig) -> f64 {
    let processes = rig.processes().into_iter();
    let rollups =
        processes.flat_map(|(pid, _)| fs::read_to_string(format!("/proc/{pid}/smaps_rollup")));
    rollups.map(|rollup| field(&rollup, "Pss") * 1024e-6).sum()
}

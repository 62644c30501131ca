//! A Slurm cluster of two nodes on loopback, with its own key and folders.

use super::sshd::{free_port, start_server};
use super::*;

/// Returns the process id of each node's `slurmd`. Each node has six processors.
pub fn start_cluster(rig: &mut Rig) -> [u32; 2] {
    let dir = rig.home.join("slurm").display().to_string();
    let (user, machine) = (rig.sh("", "id -un"), rig.sh("", "uname -n"));
    let machine = machine.split('.').next().unwrap();
    let nodes = ["n1", "n2"].map(|name| {
        format!(
            "NodeName={name} NodeHostname={machine} NodeAddr=127.0.0.1 Port={} CPUs=6",
            free_port()
        )
    });
    let config = format!(
        "ClusterName=test\nSlurmctldHost={machine}(127.0.0.1)\nSlurmctldPort={}\nSlurmUser={user}\nSlurmdUser={user}\n\
         AuthInfo=socket={dir}/munge.sock\nStateSaveLocation={dir}/state\nSlurmdSpoolDir={dir}/spool-%n\n\
         SlurmctldPidFile={dir}/controller.pid\nSlurmdPidFile={dir}/%n.pid\nSlurmdParameters=config_overrides\n\
         ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nKillWait=2\n\
         SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nReturnToService=2\nSchedulerParameters=sched_interval=1\n\
         {}\nPartitionName=all Nodes=ALL Default=YES State=UP\n",
        free_port(),
        nodes.join("\n")
    );
    let file = rig.write("slurm/slurm.conf", config);
    rig.env
        .insert("SLURM_CONF".into(), file.display().to_string());
    rig.sh(
        "slurm",
        "mkdir state spool-n1 spool-n2; head -c 128 /dev/urandom > key; chmod 600 key",
    );
    let files = ["key-file", "socket", "pid-file", "seed-file"]
        .into_iter()
        .zip(["key", "munge.sock", "munge.pid", "seed"]);
    let flags = Vec::from_iter(files.map(|(flag, name)| format!("--{flag}={dir}/{name}")));
    let flags = Vec::from_iter(
        ["--foreground", "--force"]
            .into_iter()
            .chain(flags.iter().map(String::as_str)),
    );
    start_server(rig, "/usr/sbin/munged", &flags);
    let log = || rig.sh("", "tail -40 servers.log");
    eventually(log, || {
        rig.home.join("slurm/munge.sock").exists().then_some(())
    });
    start_server(rig, "/usr/sbin/slurmctld", &["-D"]);
    let nodes = ["n1", "n2"].map(|name| start_server(rig, "/usr/sbin/slurmd", &["-D", "-N", name]));
    eventually(log, || {
        (rig.sh("", "sinfo -hN -o %t || true") == "idle\nidle").then_some(())
    });
    nodes
}

pub fn wait_for_jobs(rig: &Rig, count: usize) {
    let jobs = || rig.sh("", "squeue -h -t PENDING,RUNNING");
    eventually(jobs, || (jobs().lines().count() == count).then_some(()));
}

//! An sshd on loopback, with its own keys.

use std::net::{TcpListener, TcpStream};

use crate::support::*;

pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// Starts a server that ends with the rig.
#[allow(clippy::zombie_processes)]
pub fn start_server(rig: &Rig, program: &str, args: &[&str]) -> u32 {
    let log = rig.home.join("servers.log");
    let log = std::fs::File::options()
        .create(true)
        .append(true)
        .open(log)
        .unwrap();
    let mut command = rig.command(program, args);
    command.stdout(log.try_clone().unwrap()).stderr(log);
    command.spawn().unwrap().id()
}

/// `ssh box` then gives a shell whose home is `remote` below the rig's. Programs in `remote/bin` come first there.
pub struct Sshd(u32);

impl Sshd {
    pub fn start(rig: &mut Rig) -> Self {
        let (home, port) = (rig.home.display().to_string(), free_port());
        // An sshd that runs as root needs this empty folder.
        let _ = std::fs::create_dir_all("/run/sshd");
        rig.sh("", "mkdir -p ssh remote/bin; cd ssh; for key in host user other; do ssh-keygen -qt ed25519 -N '' -f $key; done");
        rig.sh(
            "ssh",
            &format!("echo \"[127.0.0.1]:{port} $(cat host.pub)\" > known"),
        );
        rig.write("remote/.profile", "PATH=$HOME/bin:$PATH\n");
        let config = rig.write(
            "ssh/server",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {home}/ssh/host\nAuthorizedKeysFile {home}/ssh/user.pub\nPidFile none\n\
                 StrictModes no\nUsePAM no\nAcceptEnv *\nMaxStartups 100\nSetEnv HOME={home}/remote PATH={home}/remote/bin:/usr/bin:/bin\n"
            ),
        );
        rig.write(
            "ssh/client",
            format!(
                "Host stranger\nUserKnownHostsFile /dev/null\nHost keyless\nIdentityFile {home}/ssh/other\nHost down\nPort {}\n\
                 Host box stranger\nIdentityFile {home}/ssh/user\n\
                 Host *\nHostName 127.0.0.1\nPort {port}\nUserKnownHostsFile {home}/ssh/known\nIdentitiesOnly yes\nSendEnv *_KEY\n",
                free_port()
            ),
        );
        // ssh finds the user's config through the password file, and not through `HOME`.
        rig.script(
            "bin/ssh",
            &format!("echo >> ~/connections; exec /usr/bin/ssh -F {home}/ssh/client \"$@\""),
        );
        let path = rig.env.get_mut("PATH").unwrap();
        *path = format!("{home}/bin:{path}");
        let pid = start_server(
            rig,
            "/usr/sbin/sshd",
            &["-De", "-f", config.to_str().unwrap()],
        );
        eventually(
            || rig.sh("", "cat servers.log"),
            || TcpStream::connect(("127.0.0.1", port)).ok(),
        );
        Self(pid)
    }
}

/// sshd overwrites its environment with its title, so the rig cannot find it.
impl Drop for Sshd {
    fn drop(&mut self) {
        signal(self.0, nix::sys::signal::Signal::SIGKILL);
    }
}

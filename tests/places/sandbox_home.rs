//! What a sandboxed agent sees of the home folder and of the machine's sockets.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use nix::libc;

use super::hosts::{ON_BOX, with_box};
use super::*;

const SANDBOXED: &str = "--sandbox workspace --worktree one";

/// Makes the kernel look like one that has no Landlock, for this test's thread and all that it starts.
pub fn without_landlock() {
    let step = |code: u32, skip: u8, value: u32| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip,
        k: value,
    };
    let call = libc::SYS_landlock_create_ruleset as u32;
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, call),
        step(
            libc::BPF_RET,
            0,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        ),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: the program and its steps outlive the call.
    let set = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) };
    assert_eq!(set, 0);
}

fn add_to_path(rig: &mut Rig, folder: &str) {
    let path = rig.env.get_mut("PATH").unwrap();
    *path = format!("{}:{path}", rig.home.join(folder).display());
}

#[test]
fn dot_files_are_hidden_wherever_their_links_lead_and_tools_keep_their_plain_settings() {
    let mut rig = project();
    let keys = ".git-credentials .config/git/credentials .pypirc .cargo/credentials.toml .docker/config.json .kube/config \
                .unheard-of/key .cache/huggingface/token .tool/key dotfiles/netrc dotfiles/gh/hosts.yml moved/config/a/key \
                moved/kube project/private/key";
    for file in keys.split(' ') {
        rig.write(file, "hush\n");
    }
    rig.write(
        ".npmrc",
        "registry=https://me:hush@mirror.invalid/\n//mirror.invalid/:_authToken=hush\n",
    );
    rig.write(".shown/file", "shown\n");
    rig.write("dotfiles/readme", "plain\n");
    rig.script(".tool/bin/tool", "cat \"${0%/*}/../lib/text\"");
    rig.write(".tool/lib/text", "tool\n");
    rig.sh("", "ln -s dotfiles/netrc .netrc; ln -s ../dotfiles/gh .config/gh; ln -s private/key project/AGENTS.md");
    rig.sh(
        "project",
        "git config --global github.token hush; git remote add origin https://hush@git.invalid/a",
    );
    add_to_path(&mut rig, ".tool/bin");
    for (name, path) in [
        ("XDG_CONFIG_HOME", "moved/config"),
        ("KUBECONFIG", "moved/kube"),
    ] {
        (rig.env).insert(name.into(), rig.home.join(path).display().to_string());
    }
    rig.env.insert("DIRENV_DIFF".into(), "hush".into());
    let config = json!({ "sandboxReadable": ["~/.shown"], "sandboxHidden": ["~/project/private"] });
    configure(&rig, config);
    let _term = rig.launch(&[]);
    for (name, level) in [("one", "workspace"), ("two", "read-only")] {
        start(&rig, name, &format!("--sandbox {level}"));
        let mut agent = playing(&rig, name);
        lacks(agent.turn.system(), "hush");
        // Programs save these files by renaming a new one over them.
        rig.sh("", "for file in .git-credentials dotfiles/netrc .later; do echo hush > new; mv new $file; done");
        let found =
            agent.bash("grep -rsl hus[h] ~ /run/pi-agents/git; env | grep hus[h]; echo end");
        assert_eq!(found.trim(), "end");
        let plain = "cat ~/.npmrc ~/.shown/file ~/dotfiles/readme; git config user.name; git remote get-url origin; tool";
        assert_eq!(
            agent.bash(plain).trim(),
            "registry=https://mirror.invalid/\nshown\nplain\nTest\nhttps://git.invalid/a\ntool"
        );
        has(agent.bash("cat ~/.unheard-of/key"), "`sandboxReadable`");
        let read = json!({ "path": "~/.cargo/credentials.toml" });
        has(agent.call("read", read), "The sandbox hides");
        agent.finish();
    }
}

#[test]
fn a_repository_of_dot_files_is_hidden_with_its_history_in_whatever_order_its_links_come() {
    let mut rig = project();
    let keys = "dotfiles/netrc dotfiles/tools/rclone/key dotfiles/tools/plain synced/ssh/id synced/ssh/other stowed/age \
                notes/key notes/rc";
    for file in keys.split(' ') {
        rig.write(file, "hush\n");
    }
    rig.write("skills/one/SKILL.md", "skill\n");
    rig.sh("dotfiles", "git init -q; git add -A; git commit -qm keys");
    let links = [
        "ln -s dotfiles/netrc .netrc; ln -s notes/rc .notesrc; ln -s dotfiles/tools .tools",
        "for name in a b c x y z; do ln -s dotfiles/tools/plain .$name; done",
        "ln -s synced/ssh .ssh; ln -s id synced/ssh/id_rsa",
        "mkdir -p .deep/a/b/c .agents/skills; ln -s ~/stowed/age .deep/a/b/c; ln -s ~/skills/one .agents/skills",
    ];
    rig.sh("", &links.join("; "));
    for (name, value) in [
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("DATABASE_URL", "postgres://me:hush@db.invalid/a"),
        ("OWN", "hush"),
        ("NPM_TOKEN", "wanted"),
    ] {
        rig.env.insert(name.into(), value.into());
    }
    let variables = json!({ "OWN": false, "NPM_TOKEN": true });
    configure(
        &rig,
        json!({ "sandboxHidden": ["~/notes"], "sandboxVariables": variables }),
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    let search =
        "grep -rsl hus[h] ~; env | grep hus[h]; git -C ~/dotfiles grep hus[h] HEAD 2>/dev/null";
    let shown =
        "cat ~/.agents/skills/one/SKILL.md; echo $NPM_TOKEN; touch /dev/shm/own && echo own";
    assert_eq!(
        agent.bash(&format!("{search}; {shown}")).trim(),
        "skill\nwanted\nown"
    );
}

#[test]
fn a_link_that_an_agent_has_left_on_the_path_or_in_its_caches_shows_it_nothing() {
    let mut rig = project();
    rig.script(".ssh/helper", "echo hush");
    rig.env.remove("XDG_CACHE_HOME");
    add_to_path(&mut rig, "project/bin");
    let _term = rig.launch(&[]);
    start(&rig, "one", "--sandbox workspace");
    let mut agent = playing(&rig, "one");
    agent.bash("ln -s ~/.ssh bin; ln -s ~/project/.pi ~/.cache/pip");
    agent.finish();
    rig.write(".cache/pip/wheel", "wheel");
    let mut agent = follow_up(&rig, "one");
    lacks(agent.bash("cat bin/helper"), "hush");
    assert_eq!(agent.bash("cat ~/.cache/pip/wheel; ls .pi"), "wheel");
}

#[test]
fn a_bind_mount_of_the_home_folder_shows_no_more_than_the_folder_itself() {
    let rig = project();
    rig.write(".netrc", "hush");
    rig.write(".ssh/id", "hush");
    let home = rig.home.display().to_string();
    let keys = format!("{home}/.ssh");
    let mounts = [
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        "/mnt",
        "--bind",
        &home,
        "/mnt/whole",
        "--bind",
        &keys,
        "/mnt/keys",
    ];
    let mut command = rig.command("bwrap", &mounts);
    let term = Terminal::run(command.arg(BINARY), Setup::default());
    term.wait_until_ready();
    for (name, flags, count) in [("free", "", "2"), ("one", SANDBOXED, "0")] {
        start(&rig, name, flags);
        let read = "cat /mnt/whole/.netrc /mnt/keys/id 2>&1 | grep -o hus[h] | wc -l";
        assert_eq!(playing(&rig, name).bash(read).trim(), count);
    }
}

#[test]
fn no_socket_from_outside_can_be_reached_however_it_was_bound_and_the_agents_own_can() {
    for has_landlock in [true, false] {
        if !has_landlock {
            without_landlock();
        }
        let rig = project();
        rig.sh("", "mkdir -p work/deep/er control");
        let _renamed = ["control/master", "work/moved"].map(|name| {
            let listener = UnixListener::bind(rig.home.join("control/new")).unwrap();
            rig.sh("", &format!("mv control/new {name}"));
            listener
        });
        let listen =
            "require('net').createServer().listen('relative.sock', () => process.chdir('/'))";
        let mut daemon = rig.command("node", &["-e", listen]);
        let mut daemon = daemon
            .current_dir(rig.home.join("work/deep/er"))
            .spawn()
            .unwrap();
        let relative = rig.home.join("work/deep/er/relative.sock");
        eventually(|| "the socket".into(), || relative.exists().then_some(()));
        let _term = rig.launch(&[]);
        start(&rig, "one", SANDBOXED);
        let mut agent = playing(&rig, "one");
        let mut sockets = Vec::from(
            [
                "~/control/master",
                "~/work/moved",
                "~/work/deep/er/relative.sock",
            ]
            .map(String::from),
        );
        let name = rig.home.display().to_string();
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let _late = UnixListener::bind(rig.home.join("project/late.sock")).unwrap();
        if has_landlock {
            // SAFETY: with this flag the kernel only returns its version of Landlock.
            let version =
                unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) };
            sockets.extend((version >= 6).then(|| format!("@{name}")));
            sockets.extend((version >= 9).then(|| "~/project/late.sock".into()));
        }
        let connect =
            "require('net').connect(process.argv[1].replace('@', '\\0'), () => process.exit(7))";
        for socket in sockets {
            has(
                agent.bash(&format!("node -e \"{connect}\" {socket}")),
                "Error: connect E",
            );
        }
        let own = format!(
            "node -e \"require('net').createServer().listen(process.argv[1], () => {connect})\" /tmp/own.sock"
        );
        has(agent.bash(&own), "exited with code 7");
        daemon.kill().unwrap();
        daemon.wait().unwrap();
    }
}

#[test]
fn the_home_folder_and_the_cache_can_be_links() {
    for flags in [SANDBOXED, ON_BOX] {
        let (mut rig, _sshd) = with_box(json!({ "setup": "echo ready > built" }));
        let elsewhere = tempfile::tempdir_in("/tmp").unwrap();
        let link = elsewhere.path().join("home").display().to_string();
        rig.write(".netrc", "hush");
        rig.sh(
            "",
            &format!(
                "mkdir {0}/cache; ln -s {0}/cache .cache; ln -s \"$PWD\" {link}",
                elsewhere.path().display()
            ),
        );
        rig.env.remove("XDG_CACHE_HOME");
        rig.env.insert("HOME".into(), link);
        let term = rig.launch(&[]);
        start(&rig, "one", flags);
        let mut agent = playing(&rig, "one");
        let work = "mkdir -p ~/.cache/tool && cat built && echo new > new.txt && git add -A && git commit -qm new";
        assert_eq!(agent.bash(work).trim(), "ready");
        has(agent.call("read", json!({ "path": "new.txt" })), "new");
        lacks(agent.bash("cat ~/.netrc"), "hush");
        agent.finish();
        assert_eq!(rig.run("agents land one").0, 0);
        if flags == SANDBOXED {
            let home =
                json!({ "cwd": rig.home, "sandbox": "workspace", "run_in_background": false });
            has(
                rig.call(&term, "Agent", task("two", home)),
                "could change your shell's start-up files",
            );
        }
        term.quit();
    }
}

#[test]
fn programs_are_found_through_links_in_temporary_folders_and_in_dot_folders() {
    let mut rig = project();
    rig.script(
        ".manager/versions/1/bin/first",
        "cat \"${0%/*}/../lib/text\"",
    );
    rig.write(".manager/versions/1/lib/text", "first\n");
    rig.script(".other/bin/second", "echo second");
    rig.sh(
        "",
        "mkdir -p .local/bin; ln -s ../../.other/bin/second .local/bin",
    );
    let shells = tempfile::tempdir_in("/run").unwrap();
    let link = shells.path().join("123").display().to_string();
    rig.sh("", &format!("ln -s ~/.manager/versions/1 {link}"));
    add_to_path(&mut rig, &format!("{link}/bin"));
    add_to_path(&mut rig, ".local/bin");
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    assert_eq!(
        playing(&rig, "one").bash("first; second").trim(),
        "first\nsecond"
    );
}

#[test]
fn caches_keep_what_setup_has_added_until_the_worktree_goes_and_the_users_own_never_change() {
    for has_overlays in [true, false] {
        let mut rig = project();
        rig.env.remove("XDG_CACHE_HOME");
        if !has_overlays {
            let old = "case \"$*\" in *--overlay-src*) echo 'bwrap: Unknown option --overlay-src' >&2; exit 1; esac; exec /usr/bin/bwrap \"$@\"";
            rig.script("bin/bwrap", old);
            add_to_path(&mut rig, "bin");
        }
        rig.write(".cargo/registry/old", "old\n");
        rig.write(".cache/ms-playwright/browser", "browser\n");
        let folders = "~/.cargo/registry ~/go/pkg/mod ~/.cache/tool ~/.local/share/tool";
        let setup = format!(
            "for folder in {folders}; do mkdir -p $folder; echo new > $folder/new; done; chmod -R a-w ~/go/pkg/mod"
        );
        configure(&rig, json!({ "setup": setup }));
        let _term = rig.launch(&[]);
        start(&rig, "one", SANDBOXED);
        let look = format!(
            "cat ~/.cache/ms-playwright/browser; for folder in {folders}; do ls $folder; done | xargs"
        );
        let seen = if has_overlays {
            "browser\nnew old new new new"
        } else {
            "browser\nnew new new new"
        };
        let mut first = playing(&rig, "one");
        assert_eq!(first.bash(&look).trim(), seen);
        start(&rig, "two", SANDBOXED);
        let mut second = playing(&rig, "two");
        assert_eq!(second.bash(&look).trim(), seen);
        first.finish();
        second.finish();
        let written = "find . -name new | grep -v pi-agents-tui/sandboxes || true";
        assert_eq!(rig.sh("", written), "");
        has(rig.run("agents discard one").1, "Removed the worktree");
        assert_eq!(rig.sh("", "find . -name new"), "");
    }
}

#[test]
fn a_setup_that_needs_to_write_elsewhere_fails_with_the_setting_that_allows_it() {
    let rig = project();
    configure(&rig, json!({ "setup": "mkdir ~/.store 2>/dev/null" }));
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    has(
        result_of(&rig, "one")["error"].to_string(),
        "`sandboxWritable`",
    );
}

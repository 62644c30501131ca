//! Tests the git module on real repositories, including changes that users and agents make between
//! its steps.

mod creating;
mod including;
mod remembering;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use tempfile::TempDir;

use super::*;
use crate::agents::Worktree;
use crate::platform::environment;

/// Keeps the developer's own git configuration out of the tests.
pub(super) fn isolate(command: &mut Command) {
    // With `PATH` cleared or set, Rust starts git by `fork`, which is slow in a large process.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name != "PATH") {
        command.env_remove(name);
    }
    command
        .env("HOME", "/nonexistent")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
}

/// A folder with the user's checkout in `project`, and the worktrees in `worktrees`.
pub struct Scene {
    pub root: PathBuf,
    _folder: TempDir,
}

/// `save NAME` commits everything, and `hook NAME BODY` installs a hook.
const HELPERS: &str = r#"
save() { git add -A; git commit -qm "$1"; }
hook() { file=$(git rev-parse --git-path hooks)/$1; printf '#!/bin/sh\n%s\n' "$2" > "$file"; chmod +x "$file"; }
"#;

impl Scene {
    /// `setup` runs in the project after its first commit.
    pub fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let scene = Self {
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
        };
        scene.sh(
            "",
            "git init -qb main project; cd project; seq 20 > a; mkdir d; seq 30 40 > d/b; echo mine > mine; save first",
        );
        scene.user(setup);
        scene
    }

    #[track_caller]
    pub fn sh(&self, dir: &str, script: &str) -> String {
        let mut shell = environment::command("sh");
        isolate(&mut shell);
        let output = shell
            .arg("-ec")
            .arg(format!("{HELPERS}{script}"))
            .current_dir(self.root.join(dir))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    #[track_caller]
    pub fn user(&self, script: &str) -> String {
        self.sh("project", script)
    }

    #[track_caller]
    pub fn agent(&self, script: &str) -> String {
        self.sh("worktrees/x", script)
    }

    pub fn session(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn wanted(&self, dir: &str, base: Option<&str>) -> worktree::Wanted {
        worktree::Wanted {
            repo: self.root.join(dir),
            session: self.root.join(dir),
            users_dir: self.root.join(dir),
            sandboxed: false,
            branch: "x".into(),
            base: base.map(String::from),
            cleanup: false,
            folder: None,
            asked_at: Instant::now(),
            cancel: Cancel::default(),
        }
    }

    /// Makes the worktree `x`, and runs the agent's script there.
    #[track_caller]
    pub fn work(&self, script: &str) -> Worktree {
        let worktree = crate::changes::starting::create_worktree(&self.wanted("project", None))
            .unwrap()
            .worktree;
        self.agent(script);
        worktree
    }

    /// What the last commit has changed, in the form of [`Self::changed`].
    pub fn landed(&self) -> Vec<String> {
        let listing =
            self.user(r#"git diff --numstat HEAD~ HEAD | awk '{ print $3 " +" $1 " -" $2 }'"#);
        listing.lines().map(String::from).collect()
    }

    /// The user's files, index, branch and any operation under way.
    pub fn checkout(&self) -> String {
        self.user("find . -name .git -prune -o -type f -exec cksum {} + | sort; git rev-parse HEAD; git ls-files -st; git status")
    }
}

#[track_caller]
pub fn fails<T>(result: Result<T>, wanted: &str) {
    has(
        &format!("{:#}", result.err().expect("it should have failed")),
        wanted,
    );
}

#[track_caller]
pub fn has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in: {text}");
}

/// Gives the project a remote, which then gets one more commit.
pub const WITH_REMOTE: &str = "git clone -q . ../remote; git remote add origin $PWD/../remote; git fetch -q; cd ../remote; echo up > upstream; save upstream; cd ../project";
pub const WITH_SUBMODULE: &str = "git init -q ../lib; (cd ../lib; echo lib > lib; save lib); git -c protocol.file.allow=always submodule -q add ../lib sub; save submodule";
pub const INIT_SUBMODULE: &str = "git -c protocol.file.allow=always submodule -q update --init";

//! Finds the files in a project that a program loads as its settings, and compares a worktree's with the user's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use walkdir::WalkDir;

use super::kind::Kind;
use crate::git::{self, Checkout};

/// What the programs themselves write into their settings folders.
const GENERATED: [&str; 6] = [
    ".claude/worktrees",
    ".opencode/.gitignore",
    ".opencode/bun.lock",
    ".opencode/node_modules",
    ".opencode/package-lock.json",
    ".opencode/plans",
];
const GITS_OWN: [&str; 2] = [".gitattributes", ".gitignore"];
const OPENCODE_PACKAGE: &str = ".opencode/package.json";

/// Each of these can name a command to run, or hold code.
fn names(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Claude => &[".claude", ".mcp.json"],
        Kind::Codex => &[".codex"],
        Kind::Gemini => &[".gemini", ".env"],
        Kind::Opencode => &["opencode.json", "opencode.jsonc", ".opencode"],
        Kind::Other => &[],
    }
}

/// Whether the program also looks in the folders above a repository.
pub fn is_read_above_repository(kind: Kind) -> bool {
    !matches!(kind, Kind::Codex | Kind::Opencode)
}

/// The files and folders that the program would load from `folder`.
pub fn present(kind: Kind, folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(names(kind).iter().map(|name| folder.join(name)));
    // Codex's sandbox can leave an empty `.codex` behind. opencode installs packages in any `.opencode`.
    paths.retain(|path| match kind {
        Kind::Opencode => path.exists(),
        _ => files_in(path).next().is_some(),
    });
    paths
}

/// The same, file by file.
pub fn all(kind: Kind, folder: &Path) -> impl Iterator<Item = PathBuf> {
    (names(kind).iter()).flat_map(|name| files_in(&folder.join(name)))
}

/// What a program that we do not know might load from this folder of a repository: hidden files, and those that are
/// named after the backend.
pub fn likely(backend: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = git::unignored_files(folder)?;
    files.retain(|file| {
        let is_likely = file.starts_with('.') || file.starts_with(backend);
        is_likely && !GITS_OWN.contains(&file.as_str()) && folder.join(file).is_file()
    });
    Ok(files.iter().map(|file| folder.join(file)).collect())
}

/// Follows links. Empty files are left out, and what cannot be listed counts as a file.
fn files_in(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name();
    let entries = (entries.into_iter())
        .filter_entry(|entry| !GENERATED.iter().any(|name| entry.path().ends_with(name)));
    entries.filter_map(|entry| match entry {
        Ok(entry) => {
            let has_content = entry.metadata().is_ok_and(|about| about.len() > 0);
            (entry.file_type().is_file() && has_content).then(|| entry.into_path())
        }
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => error.path().filter(|path| path.exists()).map(Into::into),
    })
}

/// Whether a file in `worktree` is as the user's checkout has it, or had it when the two branches parted.
pub fn is_the_users(file: &Path, worktree: &Checkout, users: &Checkout) -> bool {
    let path = worktree.subfolder(file);
    let Ok(content) = fs::read(file) else {
        return false;
    };
    let is_same = |known: Option<Vec<u8>>| {
        if path.ends_with(OPENCODE_PACKAGE) {
            let own = own_packages(&content);
            return own.is_some() && own == own_packages(known.as_deref().unwrap_or(b"{}"));
        }
        known.as_ref() == Some(&content)
    };
    is_same(fs::read(users.root.join(path)).ok()) || is_same(shared_version(path, worktree, users))
}

/// opencode adds its plugin library to this file each time that it starts.
fn own_packages(content: &[u8]) -> Option<Value> {
    let mut package: Value = serde_json::from_slice(content).ok()?;
    let dependencies = package.as_object_mut()?.entry("dependencies");
    let dependencies = dependencies.or_insert(Value::Object(Default::default()));
    dependencies.as_object_mut()?.retain(|name, version| {
        let is_release = semver::Version::parse(version.as_str().unwrap_or_default()).is_ok();
        name != "@opencode-ai/plugin" || !is_release
    });
    Some(package)
}

fn shared_version(path: &Path, worktree: &Checkout, users: &Checkout) -> Option<Vec<u8>> {
    let head = worktree.commit("HEAD").ok()??;
    let base = users.merge_bases("HEAD", &[head]).ok()?.pop()?;
    users.file_in(&base, path).ok()
}

#[test]
fn what_opencode_adds_to_a_package_file_is_no_change_but_another_package_is() {
    let of = |dependency: &str| {
        own_packages(format!(r#"{{"dependencies": {{{dependency}}}}}"#).as_bytes())
    };
    let none = own_packages(b"{}");
    assert_eq!(of(r#""@opencode-ai/plugin": "1.19.5""#), none);
    assert_ne!(of(r#""@opencode-ai/plugin": "file:../x""#), none);
    assert_ne!(of(r#""other": "1.0.0""#), none);
}

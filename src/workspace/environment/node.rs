//! Finds workspace packages that Node would load from the user's checkout. No variable can redirect those links.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::paths::Folders;
use crate::git::listing;
use crate::platform::environment::{self, Changes};

const PACKAGES: &str = "node_modules";
const MANIFEST: &str = "package.json";

/// Fails if a command in `dir` with these variables can load a package of the checkout that differs from the worktree's.
pub fn check_packages(folders: &Folders, dir: &Path, changes: &Changes) -> Result<()> {
    let mut links = VecDeque::from(reachable_packages(folders, dir, changes)?);
    let mut compared = BTreeSet::new();
    while let Some(link) = links.pop_front() {
        let Some(source) = source_of(&link) else {
            continue;
        };
        let Some((checkout, inside)) = folders.below_checkout(&source) else {
            continue;
        };
        if inside.iter().any(|name| name == PACKAGES) || !compared.insert(source.clone()) {
            continue;
        }
        if let Some(file) = first_difference(checkout, &folders.worktree, inside)? {
            bail!(
                "The command would test the user's checkout instead of the worktree: {} leads to {}, where {} differs from the worktree's. \
                 Give the worktree a node_modules of its own. Install it with a `setup` command such as `npm ci`, instead of linking it",
                link.display(),
                source.display(),
                file.display()
            );
        }
        // The package is the same, but it loads its own dependencies from the checkout too.
        let above = source.ancestors();
        for folder in above.take_while(|folder| folders.below_checkout(folder).is_some()) {
            links.extend(packages_in(&folder.join(PACKAGES)).map(|(_, path)| path));
        }
    }
    Ok(())
}

fn reachable_packages(folders: &Folders, dir: &Path, changes: &Changes) -> Result<Vec<PathBuf>> {
    let entries_of = |name: &str| match changes.get(name) {
        Some(value) => Vec::from_iter(value.iter().flat_map(std::env::split_paths)),
        None => environment::paths_in(name),
    };
    let manifests = listing::unignored(&folders.worktree, format!("*{MANIFEST}").as_ref())?;
    if manifests.is_empty() {
        return Ok(Vec::new());
    }
    let mut searched = BTreeSet::from_iter(dir.ancestors().map(|above| above.join(PACKAGES)));
    let beside = |manifest: &PathBuf| folders.worktree.join(manifest).with_file_name(PACKAGES);
    searched.extend(manifests.iter().map(beside));
    searched.extend(entries_of("NODE_PATH").iter().map(|entry| dir.join(entry)));
    let programs = entries_of("PATH").into_iter();
    searched.extend(programs.filter(|entry| entry.ends_with("node_modules/.bin")));

    let all = searched.iter().flat_map(|folder| packages_in(folder));
    let (own, mut others): (Vec<_>, Vec<_>) =
        all.partition(|(_, path)| path.starts_with(&folders.worktree));
    // Node takes the nearest package of a name.
    let own_names = BTreeSet::from_iter(own.iter().map(|(name, _)| name.clone()));
    others.retain(|(name, _)| !own_names.contains(name));
    Ok(own
        .into_iter()
        .chain(others)
        .map(|(_, path)| path)
        .collect())
}

/// The name and path of each package. A name can have a scope, as in `@shop/cart`.
fn packages_in(folder: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> + use<> {
    let names_in = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| PathBuf::from(entry.file_name()))
    };
    let mut names = Vec::new();
    for name in names_in(folder) {
        match name.as_os_str().as_encoded_bytes().first() {
            Some(b'@') => names.extend(names_in(&folder.join(&name)).map(|own| name.join(own))),
            Some(b'.') => {}
            _ => names.push(name),
        }
    }
    let folder = folder.to_owned();
    (names.into_iter()).map(move |name| (name.clone(), folder.join(name)))
}

/// The real folder of the package to which a package's or a program's path leads.
fn source_of(link: &Path) -> Option<PathBuf> {
    let target = link.canonicalize().ok()?;
    if target.is_dir() {
        return Some(target);
    }
    let is_program = link.parent()?.ends_with(".bin") && link.is_symlink();
    let package = target
        .ancestors()
        .find(|above| above.join(MANIFEST).exists());
    package.filter(|_| is_program).map(Path::to_owned)
}

/// Ignored files are not compared, because a worktree has few of them.
fn first_difference(checkout: &Path, worktree: &Path, package: &Path) -> Result<Option<PathBuf>> {
    let pathspec = listing::below(package);
    let mut files = BTreeSet::from_iter(listing::tracked(checkout, &pathspec)?);
    for top in [checkout, worktree] {
        files.extend(listing::unignored(top, &pathspec)?);
    }
    let differs = |file: &PathBuf| !is_same(&checkout.join(file), &worktree.join(file));
    Ok(files.into_iter().find(differs))
}

fn is_same(one: &Path, other: &Path) -> bool {
    match (one.symlink_metadata(), other.symlink_metadata()) {
        (Ok(first), Ok(second)) if first.is_file() && second.is_file() => {
            first.len() == second.len() && fs::read(one).ok() == fs::read(other).ok()
        }
        (Ok(first), Ok(second)) => {
            first.file_type() == second.file_type()
                && fs::read_link(one).ok() == fs::read_link(other).ok()
        }
        (first, second) => first.is_err() && second.is_err(),
    }
}

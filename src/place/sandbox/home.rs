//! Hides the dot-files of the home folder, and shows what toolchains need of them.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::mounts::{Mount, Mounts, Route};
use super::redaction::{SECRET_NAMES, redact, redact_toml};
use super::store::Store;
use super::toolchains;
use crate::config::read_text;
use crate::git::Checkout;
use crate::place::Plan;
use crate::platform::dirs::real;
use crate::platform::{dirs, environment};

/// How many entries of the dot-folders are searched for links, the nearest first.
const ENTRIES_SEARCHED: usize = 20_000;
/// These are large, and have no links to keys.
const NOT_SEARCHED: [&str; 3] = [".cache", ".git", "node_modules"];
/// The folders of Pi's agent directory that hold programs and instructions. The rest of it is hidden.
pub const SHOWN_OF_PI: [&str; 5] = ["bin", "skills", "prompts", "npm", "git"];
/// A link or a bind mount that leads here does not lead to the user's own files.
const SYSTEM: &str = "/usr /etc /bin /sbin /lib /lib64 /opt /nix /gnu /snap /proc /sys /dev";

pub struct Home<'a> {
    plan: &'a Plan,
    store: &'a Store,
    /// `HOME`, and the account's folder if that is another.
    folders: Vec<PathBuf>,
    /// The project's folders, the agent's own first. A sandboxed agent may have put links there, so nothing is shown through them.
    projects: &'a [PathBuf],
    /// The paths for which the user's config decides.
    configured: Vec<PathBuf>,
    has_overlays: bool,
}

fn is_dot_file(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

impl<'a> Home<'a> {
    pub fn new(
        plan: &'a Plan,
        store: &'a Store,
        projects: &'a [PathBuf],
        has_overlays: bool,
    ) -> Self {
        let mut folders = Vec::from_iter([dirs::home()].into_iter().chain(dirs::account_home()));
        folders.retain(|folder| folder.is_dir());
        folders.dedup_by_key(|folder| real(folder));
        let places = &plan.sources.config.places;
        let configured = [&places.writable, &places.readable, &places.hidden];
        Self {
            plan,
            store,
            folders,
            projects,
            configured: Vec::from_iter(configured.into_iter().flatten().map(|path| real(path))),
            has_overlays,
        }
    }

    pub fn dot_files(&self) -> Vec<PathBuf> {
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten();
        let paths = entries.flatten().map(|entry| entry.path());
        paths.filter(|path| is_dot_file(path)).collect()
    }

    /// Whether this path, to which something hidden leads, can be hidden without breaking the system.
    pub fn may_hide(&self, path: &Path) -> bool {
        !SYSTEM.split(' ').any(|system| path.starts_with(system))
            && !self.folders.iter().any(|home| real(home).starts_with(path))
    }

    pub fn hide(&self, mounts: &mut Mounts) {
        for folder in &self.folders {
            if let Some(route) = Route::to(folder)
                && route.end != Path::new("/")
            {
                mounts.keep_links(&route);
                mounts.keep_only(&route.end, |path| !is_dot_file(path));
            }
        }
        // Dot-files are often links into a repository of them, whose history has their content too.
        let work = self.projects.first();
        let mut repositories = BTreeSet::new();
        for target in self.links_of_dot_files().iter().map(|link| real(link)) {
            let is_work = work.is_some_and(|dir| target.starts_with(dir));
            if self.may_hide(&target) && !is_work && !self.projects.contains(&target) {
                mounts.hide(&target, self.projects);
                let mut above = target.ancestors().take_while(|dir| self.may_hide(dir));
                let root = above.find(|dir| dir.join(".git").exists());
                repositories.extend(root.map(Path::to_owned));
            }
        }
        for checkout in repositories.iter().flat_map(|root| Checkout::find(root)) {
            if !self.projects.contains(&real(&checkout.common_dir)) {
                mounts.hide(&checkout.common_dir, self.projects);
            }
        }
    }

    /// The links among the dot-files and below them, apart from those in what the agent is shown.
    fn links_of_dot_files(&self) -> Vec<PathBuf> {
        let lists = [
            toolchains::INSTALLED,
            toolchains::PACKAGES,
            toolchains::BUILD_CACHES,
            toolchains::READ_ONLY,
        ];
        let mut shown = BTreeSet::from_iter(lists.into_iter().flat_map(|list| self.paths(list)));
        shown.extend(SHOWN_OF_PI.map(|name| self.plan.sources.agent_dir.join(name)));
        let mut dot_files = self.dot_files();
        dot_files.retain(|path| !shown.contains(path));
        let mut links = Vec::from_iter(dot_files.iter().filter(|path| path.is_symlink()).cloned());
        let mut folders = VecDeque::from(dot_files);
        let mut searched = 0;
        while let Some(folder) = folders.pop_front()
            && searched < ENTRIES_SEARCHED
        {
            if NOT_SEARCHED.iter().any(|name| folder.ends_with(name)) {
                continue;
            }
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                searched += 1;
                match entry.file_type() {
                    _ if shown.contains(&entry.path()) => {}
                    Ok(kind) if kind.is_symlink() => links.push(entry.path()),
                    Ok(kind) if kind.is_dir() => folders.push_back(entry.path()),
                    _ => {}
                }
            }
        }
        links
    }

    pub fn show_toolchains(&self, mounts: &mut Mounts) -> Result<()> {
        let has_network = self.plan.sources.config.places.network;
        let choose = |without_overlays: Mount| {
            if self.has_overlays {
                Mount::Overlay
            } else {
                without_overlays
            }
        };
        let packages = if has_network {
            Mount::Private
        } else {
            Mount::ReadOnly
        };
        for path in self.paths(toolchains::PRIVATE) {
            self.make_writable(&path, Mount::Private, mounts);
        }
        for path in self.paths(toolchains::INSTALLED) {
            self.show(&path, choose(Mount::ReadOnly), mounts);
        }
        for path in toolchains::NAMED_BY
            .split(' ')
            .flat_map(environment::paths_in)
        {
            self.reveal(&path, mounts);
        }
        for folder in environment::paths_in("PATH") {
            self.show_programs(&folder, mounts);
        }
        for path in self.paths(toolchains::PACKAGES) {
            self.make_writable(&path, choose(packages.clone()), mounts);
        }
        for path in self.paths(toolchains::BUILD_CACHES) {
            self.make_writable(&path, choose(Mount::Private), mounts);
        }
        for path in self.paths(toolchains::READ_ONLY) {
            self.reveal(&path, mounts);
        }
        for path in self.paths(toolchains::SETTINGS) {
            self.show_redacted(&path, mounts)?;
        }
        self.name_pnpm_store(mounts)
    }

    /// Before version 11, pnpm reads this file. npm would warn of the variable that those versions take.
    fn name_pnpm_store(&self, mounts: &mut Mounts) -> Result<()> {
        let folder = environment::paths_in("XDG_CONFIG_HOME").pop();
        let folder = real(&folder.unwrap_or_else(|| dirs::home().join(".config")));
        let file = folder.join("pnpm/rc");
        if *mounts.at(&file) == Mount::Private {
            let store = toolchains::pnpm_store();
            let users = redact(&read_text(&file).unwrap_or_default(), SECRET_NAMES);
            let text = format!("store-dir={}\n{users}", store.display());
            mounts.set(file, Mount::From(self.store.file(&text)?));
        }
        Ok(())
    }

    /// Each path of the list, in its usual place and wherever a variable puts it.
    pub fn paths(&self, list: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for name in list.split(' ').map(Path::new) {
            // No tool writes in the account's folder while `HOME` names another.
            let homes = self.folders.iter().map(|home| home.join(name)).enumerate();
            paths.extend(homes.filter_map(|(at, path)| (at == 0 || path.exists()).then_some(path)));
            for (variable, usual) in toolchains::MOVED {
                if let Ok(rest) = name.strip_prefix(usual) {
                    let moved = environment::paths_in(variable).into_iter();
                    paths.extend(moved.map(|root| root.join(rest).components().collect()));
                }
            }
        }
        paths
    }

    /// `None` if the path does not exist, or is not ours to decide about.
    fn route(&self, path: &Path) -> Option<Route> {
        let route = Route::to(path)?;
        let is_configured = self.configured.iter().any(|own| route.end.starts_with(own));
        let writable = &self.plan.sources.config.places.writable;
        let writable = writable.iter().map(|path| real(path));
        let mut written = self.projects.iter().cloned().chain(writable);
        let may_be_planted = written.any(|folder| route.passes_through(&folder));
        let has_home = (self.folders.iter()).any(|home| real(home).starts_with(&route.end));
        (!is_configured && !may_be_planted && !has_home).then_some(route)
    }

    fn show(&self, path: &Path, mount: Mount, mounts: &mut Mounts) {
        if let Some(route) = self.route(path) {
            mounts.keep_links(&route);
            if (mounts.at(&route.end), &mount) != (&Mount::Overlay, &Mount::Overlay) {
                mounts.set(route.end, mount);
            }
        }
    }

    pub fn reveal(&self, path: &Path, mounts: &mut Mounts) {
        if let Some(route) = self.route(path) {
            mounts.reveal(&route);
        }
    }

    /// A folder that the user lacks is the agent's own.
    fn make_writable(&self, path: &Path, mount: Mount, mounts: &mut Mounts) {
        if path.exists() {
            return self.show(path, mount, mounts);
        }
        let Some(above) = path.ancestors().find_map(Route::to) else {
            return;
        };
        let path = real(path);
        let mut decided = self.configured.iter().chain(self.projects);
        if decided.any(|own| path.starts_with(own)) {
            return;
        }
        let has_mount_point = match mounts.at(&path) {
            Mount::Hidden => true,
            Mount::ReadOnly => fs::create_dir_all(&path).is_ok(),
            _ => false,
        };
        if has_mount_point {
            mounts.keep_links(&above);
            mounts.set(path, Mount::Private);
        }
    }

    pub fn show_redacted(&self, path: &Path, mounts: &mut Mounts) -> Result<()> {
        if let Ok(text) = read_text(path) {
            let redacted = match path.extension() {
                Some(extension) if extension == "toml" => redact_toml(&text),
                _ => redact(&text, SECRET_NAMES),
            };
            let copy = self.store.file(&redacted)?;
            self.show(path, Mount::From(copy), mounts);
        }
        Ok(())
    }

    /// Shows a folder of `PATH`, and the programs to which its links lead.
    fn show_programs(&self, folder: &Path, mounts: &mut Mounts) {
        let Some(route) = self.route(folder) else {
            return;
        };
        mounts.reveal(&route);
        self.show_beside(&route.end, mounts);
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            if let Some(route) = Route::to(&link.path())
                && !mounts.shows_all_of(&route)
                && route.end.is_file()
                && environment::find_program(&route.end).is_some()
            {
                self.reveal(&link.path(), mounts);
                let steps = route.links.iter().map(|(link, _)| link);
                for folder in steps.chain([&route.end]).flat_map(|step| step.parent()) {
                    self.show_beside(folder, mounts);
                }
            }
        }
    }

    /// Shows the libraries of the programs in this folder.
    fn show_beside(&self, folder: &Path, mounts: &mut Mounts) {
        let is_packages = |above: &&Path| above.ends_with("node_modules");
        if let Some(packages) = folder.ancestors().filter(is_packages).last() {
            self.reveal(packages, mounts);
        }
        if folder.ends_with("bin") {
            for name in toolchains::BESIDE_BIN.split(' ') {
                self.reveal(&folder.with_file_name(name), mounts);
            }
        }
    }
}

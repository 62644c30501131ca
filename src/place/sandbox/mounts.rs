//! The sandbox's view of the files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::platform::dirs::real;

/// Each entry that is kept is a mount, and bubblewrap's start takes longer with each.
const MAX_ENTRIES_KEPT: usize = 500;
const MAX_LINKS: usize = 40;
/// Bubblewrap makes these anew. A setting such as `AWS_CONFIG_FILE=/dev/null` must not put a mount there.
const MADE_ANEW: [&str; 2] = ["/dev", "/proc"];

#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// An empty folder that lasts as long as the sandbox.
    Temporary,
    Hidden,
    /// Another path, read-only.
    From(PathBuf),
    /// A symbolic link with this target.
    Link(PathBuf),
    /// The agent's own folder, in place of the user's. It is kept between runs.
    Private,
    /// The user's folder, with the agent's changes kept apart.
    Overlay,
}

/// A mount holds for all below its path, up to the next mount. All else is read-only. No key leads through a link.
#[derive(Clone, Default)]
pub struct Mounts {
    all: BTreeMap<PathBuf, Mount>,
    /// The mounts that only put an entry back into a copy of its folder. They end when a folder above them is covered.
    put_back: BTreeSet<PathBuf>,
}

/// The way to an existing path.
pub struct Route {
    /// Each link on the way, with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub end: PathBuf,
}

impl Route {
    pub fn to(path: &Path) -> Option<Self> {
        let mut route = Self {
            links: Vec::new(),
            end: PathBuf::new(),
        };
        if !path.is_absolute() {
            return None;
        }
        route.follow(path)?;
        Some(route)
    }

    fn follow(&mut self, path: &Path) -> Option<()> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(self.end.pop()),
                _ => self.end.push(part),
            }
            if self.end.symlink_metadata().ok()?.is_symlink() {
                if self.links.len() == MAX_LINKS {
                    return None;
                }
                let target = fs::read_link(&self.end).ok()?;
                self.links.push((self.end.clone(), target.clone()));
                self.end.pop();
                self.follow(&target)?;
            }
        }
        Some(())
    }

    pub fn passes_through(&self, folder: &Path) -> bool {
        let links = self.links.iter().map(|(link, _)| link);
        links
            .chain([&self.end])
            .any(|path| path.starts_with(folder))
    }
}

fn is_made_anew(path: &Path) -> bool {
    MADE_ANEW.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}

impl Mounts {
    pub fn at(&self, path: &Path) -> &Mount {
        let nearest = path.ancestors().find_map(|above| self.all.get(above));
        nearest.unwrap_or(&Mount::ReadOnly)
    }

    /// Whether the sandbox sees what the user has at this path.
    pub fn is_visible(&self, path: &Path) -> bool {
        matches!(
            self.at(path),
            Mount::ReadOnly | Mount::Writable | Mount::Overlay
        )
    }

    pub fn shows_all_of(&self, route: &Route) -> bool {
        let links = route.links.iter().map(|(link, _)| link);
        links.chain([&route.end]).all(|path| self.is_visible(path))
    }

    pub fn has(&self, path: &Path) -> bool {
        self.all.contains_key(path)
    }

    pub fn has_any_below(&self, path: &Path) -> bool {
        let mut all = self.all.keys();
        all.any(|other| other != path && other.starts_with(path))
    }

    /// Each folder comes before its content.
    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &Mount)> {
        self.all.iter()
    }

    pub fn set(&mut self, path: PathBuf, mount: Mount) {
        if is_made_anew(&path) {
            return;
        }
        if mount == Mount::Private {
            self.drop_put_back(&path);
        }
        self.put_back.remove(&path);
        self.all.insert(path, mount);
    }

    fn drop_put_back(&mut self, folder: &Path) {
        let is_below = |path: &PathBuf| path != folder && path.starts_with(folder);
        for path in self.put_back.extract_if(.., is_below) {
            self.all.remove(&path);
        }
    }

    pub fn take_below(&mut self, folder: &Path) -> Vec<(PathBuf, Mount)> {
        let is_below = |path: &PathBuf, _: &mut Mount| path != folder && path.starts_with(folder);
        self.all.extract_if(.., is_below).collect()
    }

    /// Sets a mount for what the path leads to, if that exists.
    pub fn add(&mut self, path: impl AsRef<Path>, mount: Mount) {
        if let Some(route) = Route::to(path.as_ref()) {
            self.keep_links(&route);
            self.set(route.end, mount);
        }
    }

    /// Makes the path writable, with all that is only shown below it.
    pub fn allow_writing(&mut self, path: &Path) {
        let real = real(path);
        self.all.retain(|other, mount| {
            !other.starts_with(&real) || !matches!(mount, Mount::ReadOnly | Mount::Link(_))
        });
        self.add(path, Mount::Writable);
    }

    /// Makes again the links of this route that a mount would cover.
    pub fn keep_links(&mut self, route: &Route) {
        for (link, target) in &route.links {
            if !self.is_visible(link) {
                self.set(link.clone(), Mount::Link(target.clone()));
            }
        }
    }

    /// Shows the path, unless it is visible or has a mount of its own.
    pub fn reveal(&mut self, route: &Route) {
        self.keep_links(route);
        self.put_back.remove(&route.end);
        if !self.is_visible(&route.end) && !self.has(&route.end) {
            self.set(route.end.clone(), Mount::ReadOnly);
        }
    }

    /// Makes the path read-only if it would be writable.
    pub fn protect(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && *self.at(&real) == Mount::Writable
        {
            self.set(real, Mount::ReadOnly);
        }
    }

    /// Hides the path if it is visible. A mount on a file ends when that file is replaced, so a file is instead left out
    /// of a copy of its folder. That is not done in the `live` folders, where the agent must see new files.
    pub fn hide(&mut self, path: &Path, live: &[PathBuf]) {
        let Ok(real) = path.canonicalize() else {
            return;
        };
        let Some(folder) = real.parent() else {
            return;
        };
        self.drop_put_back(&real);
        if !self.is_visible(&real) || is_made_anew(&real) {
            return;
        }
        let is_small = |entries: fs::ReadDir| entries.count() <= MAX_ENTRIES_KEPT;
        if !real.is_dir()
            && folder != Path::new("/")
            && *self.at(folder) == Mount::ReadOnly
            && !live.iter().any(|live| folder.starts_with(live))
            && folder.read_dir().is_ok_and(is_small)
        {
            self.keep_only(folder, |_| true);
        }
        if self.is_visible(folder) {
            self.set(real, Mount::Hidden);
        } else {
            self.all.remove(&real);
        }
    }

    /// Replaces a folder with one that has only the wanted entries.
    pub fn keep_only(&mut self, folder: &Path, is_wanted: impl Fn(&Path) -> bool) {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut entries = Vec::from_iter(entries.map(|entry| entry.path()));
        entries.retain(|path| is_wanted(path) && !self.has(path));
        entries.sort_by_cached_key(|path| !path.is_dir());
        self.set(folder.into(), Mount::Hidden);
        for path in entries.into_iter().take(MAX_ENTRIES_KEPT) {
            let mount = fs::read_link(&path).map_or(Mount::ReadOnly, Mount::Link);
            self.set(path.clone(), mount);
            self.put_back.insert(path);
        }
    }

    /// Makes sure that the agent cannot move a mount, or choose where a later sandbox puts one.
    pub fn pin(&mut self) {
        for (path, mount) in self.all.clone() {
            if mount == Mount::Overlay && self.has_any_below(&path) {
                self.set(path, Mount::ReadOnly);
            }
        }
        // A mount point cannot be renamed, but a folder above it can. So each such folder becomes a mount point too.
        for path in Vec::from_iter(self.all.keys().cloned()) {
            for folder in path.ancestors().skip(1) {
                if let mount @ (Mount::Writable | Mount::Private) = self.at(folder) {
                    self.set(folder.into(), mount.clone());
                }
            }
        }
    }
}

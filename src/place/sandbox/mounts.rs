//! The sandbox's view of the files, as arguments for bubblewrap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// An empty folder that lasts as long as the sandbox.
    Temporary,
    Hidden,
    /// Another path, read-only.
    From(PathBuf),
}

/// A mount holds for all below its path, up to the next mount. All else is read-only.
#[derive(Clone, Default)]
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    /// Adds a mount for what the path leads to, if that exists. It replaces an earlier mount of that path.
    pub fn add(&mut self, path: impl AsRef<Path>, mount: Mount) {
        if let Ok(real) = path.as_ref().canonicalize() {
            self.add_exactly(real, mount);
        }
    }

    pub fn add_exactly(&mut self, path: PathBuf, mount: Mount) {
        self.0.insert(path, mount);
    }

    /// Makes the path read-only if it would be writable.
    pub fn protect(&mut self, path: impl AsRef<Path>) {
        self.replace(path.as_ref(), &Mount::Writable, Mount::ReadOnly);
    }

    /// Shows the path if a temporary folder would cover it.
    pub fn reveal(&mut self, path: impl AsRef<Path>) {
        if !self.0.contains_key(path.as_ref()) {
            self.replace(path.as_ref(), &Mount::Temporary, Mount::ReadOnly);
        }
    }

    /// Hides the path if it would be seen.
    pub fn hide(&mut self, path: impl AsRef<Path>) {
        for seen in [Mount::ReadOnly, Mount::Writable] {
            self.replace(path.as_ref(), &seen, Mount::Hidden);
        }
    }

    fn replace(&mut self, path: &Path, old: &Mount, new: Mount) {
        if let Ok(real) = path.canonicalize()
            && self.at(&real) == old
        {
            self.add_exactly(real, new);
        }
    }

    pub fn at(&self, path: &Path) -> &Mount {
        let nearest = path.ancestors().find_map(|above| self.0.get(above));
        nearest.unwrap_or(&Mount::ReadOnly)
    }

    pub fn arguments(&self) -> Vec<String> {
        // A mount point cannot be renamed, but a folder above it can. So each such folder becomes a mount point too.
        let mut all = self.0.clone();
        for folder in self.0.keys().flat_map(|path| path.ancestors().skip(1)) {
            if *self.at(folder) == Mount::Writable {
                all.entry(folder.into()).or_insert(Mount::Writable);
            }
        }
        let (mut words, mut last) = (Vec::new(), Vec::new());
        // The map's order has each folder before its content.
        for (path, mount) in &all {
            let name = path.display().to_string();
            let mut add = |first: &[&str]| {
                words.extend(first.iter().map(ToString::to_string).chain([name.clone()]));
            };
            match mount {
                Mount::ReadOnly => add(&["--ro-bind-try", &name]),
                Mount::Writable => add(&["--bind-try", &name]),
                Mount::From(source) => add(&["--ro-bind", &source.display().to_string()]),
                Mount::Temporary => add(&["--tmpfs"]),
                Mount::Hidden if path.is_dir() => {
                    add(&["--tmpfs"]);
                    last.extend(["--remount-ro".into(), name.clone()]);
                }
                Mount::Hidden if path.exists() => add(&["--ro-bind", "/dev/null"]),
                Mount::Hidden => {}
            }
        }
        words.extend(last);
        words
    }
}

//! Keeps what a sandboxed agent writes in place of the user's caches. Each directory has one store, so what `setup` has
//! downloaded is there for the agent. Nothing outside a sandbox runs or loads these files.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::platform::dirs;

/// Holds the directory's path. It is written again each time that the store is used.
const OWNER: &str = "directory";
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3_600);

pub struct Store {
    root: PathBuf,
}

/// A directory that is made again at the same path gets a new store.
fn root_for(dir: &Path) -> Option<PathBuf> {
    let real = dir.canonicalize().ok()?;
    let created = real.metadata().ok()?.created().ok();
    Some(Store::all().join(dirs::fingerprint(format!("{real:?}{created:?}"))))
}

impl Store {
    /// The folder of all stores.
    pub fn all() -> PathBuf {
        dirs::cache().join("sandboxes")
    }

    pub fn open(dir: &Path) -> Result<Self> {
        let root = root_for(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        dirs::replace(&root.join(OWNER), dir.as_os_str().as_bytes())
            .with_context(|| format!("cannot write in {}", root.display()))?;
        Ok(Self { root })
    }

    /// The store's folder of this kind for a path. None lies inside another, so the agent cannot replace one with a link.
    pub fn folder(&self, kind: &str, path: &Path) -> Result<PathBuf> {
        let folder = self.name(kind, path.as_os_str().as_bytes());
        dirs::create_private(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    /// A file with this content.
    pub fn file(&self, content: &str) -> Result<PathBuf> {
        let file = self.name("file", content.as_bytes());
        if !file.exists() {
            dirs::replace(&file, content.as_bytes())?;
        }
        Ok(file)
    }

    fn name(&self, kind: &str, of: &[u8]) -> PathBuf {
        (self.root).join(format!("{kind}-{}", dirs::fingerprint(of)))
    }

    /// Only one sandbox at a time may write an overlay's folders. `None` if another one does.
    pub fn lock(&self) -> Option<File> {
        let file = File::create(self.root.join("lock")).ok()?;
        file.try_lock().ok()?;
        Some(file)
    }

    /// For a directory that is about to be removed.
    pub fn remove(dir: &Path) {
        if let Some(root) = root_for(dir) {
            remove_all(&root);
        }
    }

    /// Removes the stores whose directory is gone, and those that have not been used for 30 days.
    pub fn remove_unused() {
        for entry in Store::all().read_dir().into_iter().flatten().flatten() {
            let owner = entry.path().join(OWNER);
            let Ok(dir) = fs::read_to_string(&owner) else {
                continue;
            };
            let used = owner.metadata().and_then(|found| found.modified());
            let is_old = used.is_ok_and(|time| time.elapsed().unwrap_or_default() > KEPT_UNUSED);
            if is_old || root_for(Path::new(&dir)) != Some(entry.path()) {
                remove_all(&entry.path());
            }
        }
    }
}

/// Removes a file, a link or a folder. Go's module cache and an overlay's work folder have read-only folders.
pub fn remove_all(path: &Path) {
    if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
        return;
    }
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
        for entry in path.read_dir().into_iter().flatten().flatten() {
            remove_all(&entry.path());
        }
        let _ = fs::remove_dir(path);
    }
}

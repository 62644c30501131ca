//! A temporary index and object store on top of a repository. Git can stage, commit and merge
//! there, and the repository stays as it was.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Checkout;
use super::command::{self, Git};

pub struct Scratch {
    folder: TempDir,
}

/// The outcome of merging two commits.
pub struct Merged {
    /// The merged tree. If there are conflicts, its files contain conflict markers.
    pub tree: String,
    pub conflicts: Option<Vec<PathBuf>>,
}

impl Scratch {
    /// The index starts as a copy of the checkout's.
    pub fn new(checkout: &Checkout) -> Result<Self> {
        let make = || -> io::Result<TempDir> {
            let folder = tempfile::Builder::new()
                .prefix("pi-agents-git-")
                .tempdir()?;
            fs::create_dir_all(folder.path().join("objects/info"))?;
            let objects = checkout.common_dir.join("objects");
            fs::write(
                folder.path().join("objects/info/alternates"),
                objects.as_os_str().as_bytes(),
            )?;
            copy_index(
                &checkout.git_dir.join("index"),
                &folder.path().join("index"),
            )?;
            Ok(folder)
        };
        Ok(Self {
            folder: make().context("cannot create a temporary index for git")?,
        })
    }

    /// Replaces the index with a copy of another checkout's. A split index can be read only in its
    /// own checkout.
    pub fn move_to(&self, checkout: &Checkout) -> Result<()> {
        let index = self.folder.path().join("index");
        let _ = fs::remove_file(&index);
        copy_index(&checkout.git_dir.join("index"), &index)
            .context("cannot create a temporary index for git")
    }

    /// Returns a git command that writes only to this scratch space. `checkout` must be the one
    /// whose index was copied.
    pub fn git(&self, checkout: &Checkout) -> Git {
        checkout
            .git()
            .env("GIT_INDEX_FILE", self.folder.path().join("index"))
            .env("GIT_OBJECT_DIRECTORY", self.folder.path().join("objects"))
            // A split index would write its shared part into the repository.
            .config("core.splitIndex=false")
            .config("core.hooksPath=/dev/null")
            .config("core.safecrlf=false")
            // A partial clone fetches missing objects, and a fetch would start maintenance.
            .config("maintenance.auto=false")
    }
}

/// Git rereads each file that is as new as the index, so the copy must keep the index's
/// modification time.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut index = match File::open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut index, &mut copy)?;
    copy.set_modified(index.metadata()?.modified()?)
}

impl Git {
    /// Creates a commit that is on no branch. Its parents decide the base of a later merge.
    pub fn helper_commit(&self, tree: &str, parents: &[&String]) -> Result<String> {
        let mut values = vec![format!("{tree}^{{tree}}")];
        values.extend(
            parents
                .iter()
                .flat_map(|parent| ["-p".to_owned(), parent.to_string()]),
        );
        self.clone().anonymous().run(
            "commit-tree --no-gpg-sign -m helper",
            &command::each(&values),
        )
    }

    /// Merges with the user's merge drivers and rename detection, and changes no file.
    pub fn merge_tree(&self, ours: &str, theirs: &str) -> Result<Merged> {
        let words =
            "merge-tree --write-tree -z --name-only --no-messages --allow-unrelated-histories";
        let output = self.output(words, &[&ours, &theirs], &[])?;
        let conflicted = output.code == Some(1) && !output.stdout.is_empty();
        let stdout = output.expect(&[conflicted.into()])?;
        let mut fields = command::fields(&stdout);
        let tree = command::text(fields.next().context("git merge-tree gave no tree")?);
        Ok(Merged {
            tree,
            conflicts: conflicted.then(|| fields.map(command::path).collect()),
        })
    }
}

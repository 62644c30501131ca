//! Moves the content of files under Git LFS to a host's copy and back. Git's packs have only pointers to that content.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::git::Checkout;
use crate::git::lfs::{Lfs, object_path};
use crate::place::connection::{Connection, Input, Stop};

/// The arguments are the copy, and the script that stands in for Git LFS. Without one, files stay as git stores them, even
/// if the host has Git LFS.
const CONFIGURE: &str = r#"
cd "$1"
git config --remove-section filter.lfs 2>/dev/null || true
if [ -z "$2" ]; then
  git config filter.lfs.process ''
  git config filter.lfs.required false
  exit
fi
git config filter.lfs.required true
if git lfs version >/dev/null 2>&1; then
  git config filter.lfs.process 'git lfs filter-process'
  git config lfs.skipDownloadErrors true
  git config lfs.storage lfs
else
  printf %s "$2" >.git/pi-agents-lfs
  for way in clean smudge; do git config filter.lfs.$way "sh \"\$(git rev-parse --git-common-dir)/pi-agents-lfs\" $way"; done
fi
"#;
const LIST: &str =
    r#"[ ! -d "$1/.git/lfs/objects" ] || find "$1/.git/lfs/objects" -type f | sed 's|.*/||'"#;
/// An object enters the store only when it is whole.
const PUT: &str = r#"
cd "$1/.git"
rm -rf lfs/arriving
mkdir -p lfs/arriving
cd lfs/arriving
tar -xof -
for path in */*/*; do
  [ -d "../objects/${path%/*}" ] || mkdir -p "../objects/${path%/*}"
  mv -f "$path" "../objects/$path"
done
"#;
const GET: &str = r#"cat "$1/.git/lfs/objects/$2""#;

pub struct LargeFiles {
    /// `None` if the user's git does not use Git LFS.
    here: Option<Lfs>,
    copy: String,
}

impl LargeFiles {
    pub fn configure(
        checkout: &Checkout,
        copy: &str,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Self> {
        let here = Lfs::of(checkout);
        let stand_in = here.as_ref().map_or("", |_| include_str!("lfs.sh"));
        connection.script(CONFIGURE, &[copy, stand_in], None, stop)?;
        let copy = copy.into();
        Ok(Self { here, copy })
    }

    fn there(&self, connection: &mut Connection, stop: Stop) -> Result<BTreeSet<String>> {
        let listing = connection.script(LIST, &[&self.copy], None, stop)?;
        let listing = String::from_utf8_lossy(&listing);
        Ok(listing.lines().map(String::from).collect())
    }

    /// Sends what these commits need and the copy lacks.
    pub fn put(&self, commits: &[String], connection: &mut Connection, stop: Stop) -> Result<()> {
        let Some(here) = &self.here else {
            return Ok(());
        };
        let mut needed = here.used_by(commits)?;
        if !needed.is_empty() {
            needed = &needed - &self.there(connection, stop)?;
        }
        if !needed.is_empty() {
            let archive = Input::file(here.archive(&needed)?)?;
            connection.script(PUT, &[&self.copy], archive, stop)?;
        }
        Ok(())
    }

    /// Fetches all that only the copy has.
    pub fn take(&self, connection: &mut Connection, stop: Stop) -> Result<()> {
        let Some(here) = &self.here else {
            return Ok(());
        };
        for id in self.there(connection, stop)? {
            if let Some(path) = object_path(&id)
                && !here.has(&id)
            {
                here.add(&connection.script(GET, &[&self.copy, &path], None, stop)?)?;
            }
        }
        Ok(())
    }
}

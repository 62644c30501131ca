//! Finds the paths in a variable's value, and the worktree's counterpart of a path in the user's checkout.

use std::cmp::Reverse;
use std::path::{Component, Path, PathBuf};

use crate::agents::Worktree;
use crate::git::{Checkout, registration};
use crate::platform::dirs::real;

/// These can end a path. All but the colon can also be part of one.
const SEPARATORS: [char; 9] = [':', ' ', '\t', '\n', ',', ';', '=', '"', '\''];
/// How many separators a path may contain.
const MAX_SEPARATORS: usize = 8;

/// A worktree, and the checkouts whose code it must not use.
pub struct Folders {
    pub worktree: PathBuf,
    /// The main checkout and the one in which Pi was started. One can be inside the other, and then comes first.
    pub checkouts: Vec<PathBuf>,
    /// The repository's other worktrees. An agent there may have installed its own code into the user's environment.
    pub others: Vec<PathBuf>,
}

impl Folders {
    pub fn find(worktree: &Worktree, session_dir: &Path) -> Self {
        let own = real(&worktree.path);
        let mut checkouts = vec![real(&worktree.repo)];
        let mut others = Vec::new();
        if let Ok(main) = Checkout::find(&worktree.repo) {
            others.extend(
                registration::all(&main)
                    .iter()
                    .map(|found| real(&found.path)),
            );
            let session = Checkout::find(session_dir).ok();
            checkouts.extend(
                session
                    .filter(|session| session.common_dir == main.common_dir)
                    .map(|session| session.root),
            );
        }
        // A bare repository has no code.
        checkouts.retain(|top| *top != own && top.join(".git").exists());
        checkouts.sort_by_key(|top| Reverse(top.components().count()));
        checkouts.dedup();
        others.retain(|top| *top != own && !checkouts.contains(top));
        Self {
            worktree: own,
            checkouts,
            others,
        }
    }

    /// If the path leads into a checkout, returns it relative to the top of that checkout.
    pub fn in_checkout(&self, path: &Path) -> Option<PathBuf> {
        if path.starts_with(&self.worktree) {
            return None;
        }
        // The end of the path may not exist, or may be a link that leads out again, as `.venv/bin/python` is.
        for above in path.ancestors() {
            let Ok(resolved) = above.canonicalize() else {
                continue;
            };
            if resolved.starts_with(&self.worktree) {
                return None;
            }
            if let Some((_, inside)) = self.below_checkout(&resolved) {
                let inside = inside.join(path.strip_prefix(above).ok()?);
                let leaves = inside.components().any(|part| part == Component::ParentDir);
                return (!leaves && !inside.starts_with(".git")).then_some(inside);
            }
        }
        None
    }

    /// Splits a path that has no links into the top of its checkout and the rest.
    pub fn below_checkout<'a>(&self, path: &'a Path) -> Option<(&Path, &'a Path)> {
        if path.starts_with(&self.worktree) {
            return None;
        }
        (self.others.iter().chain(&self.checkouts))
            .find_map(|top| Some((&**top, path.strip_prefix(top).ok()?)))
    }

    pub fn in_worktree(&self, inside: &Path) -> PathBuf {
        self.worktree.join(inside).components().collect()
    }

    pub fn worktree_has(&self, inside: &Path) -> bool {
        // A virtual environment that `.worktreeinclude` has copied lacks its link to the interpreter.
        let is_broken_environment = |folder: &Path| {
            let folder = self.worktree.join(folder);
            folder.join("pyvenv.cfg").exists() && !folder.join("bin/python").exists()
        };
        self.worktree.join(inside).exists() && !inside.ancestors().any(is_broken_environment)
    }
}

/// Replaces each absolute path in `value` for which `replacement` returns another.
pub fn replace_paths(value: &str, replacement: impl Fn(&Path) -> Option<PathBuf>) -> String {
    let (mut result, mut copied, mut handled) = (String::new(), 0, 0);
    for (start, _) in value.match_indices('/') {
        let (before, rest) = value.split_at(start);
        if start < handled || rest.starts_with("//") || !can_precede_path(before) {
            continue;
        }
        let entry = rest.split(':').next().unwrap_or(rest);
        let ends = entry.match_indices(SEPARATORS).map(|(end, _)| end);
        let ends = Vec::from_iter(ends.take(MAX_SEPARATORS).chain([entry.len()]));
        // The longest comes first, because a folder's name can have a space.
        for &end in ends.iter().rev() {
            let text = &entry[..end];
            if let Some(new) = replacement(Path::new(text)) {
                result += &value[copied..start];
                result += &new.to_string_lossy();
                if text.ends_with('/') {
                    result.push('/');
                }
                copied = start + end;
            } else if !Path::new(text).exists() {
                continue;
            }
            handled = start + end;
            break;
        }
    }
    result + &value[copied..]
}

fn can_precede_path(before: &str) -> bool {
    let word = before.rsplit(SEPARATORS).next().unwrap_or(before);
    let is_option = (word.strip_prefix('-'))
        .is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic()));
    word.is_empty() || is_option || before.ends_with("file://") || before.ends_with("sqlite:///")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_that_lead_into_the_checkout_and_exist_in_the_worktree_are_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let top = real(dir.path());
        let (checkout, worktree) = (top.join("my app"), top.join("my app/trees/x"));
        for folder in ["lib", "only", "trees/x/lib", "trees/x/new", "trees/beside"] {
            std::fs::create_dir_all(checkout.join(folder)).unwrap();
        }
        std::os::unix::fs::symlink(&checkout, top.join("link")).unwrap();
        let expand = |text: &str| {
            text.replace("@C", checkout.to_str().unwrap())
                .replace("@W", worktree.to_str().unwrap())
                .replace("@T", top.to_str().unwrap())
        };
        let folders = Folders {
            others: Vec::new(),
            worktree: worktree.clone(),
            checkouts: vec![checkout.clone()],
        };
        let map = |path: &Path| {
            let inside = folders.in_checkout(path)?;
            (folders.worktree_has(&inside)).then(|| folders.in_worktree(&inside))
        };
        for (value, wanted) in [
            ("@C", "@W"),
            (
                "@C/lib/:/usr/bin::@C/only:@C/new",
                "@W/lib/:/usr/bin::@C/only:@W/new",
            ),
            ("-I@C/lib -O2 -L@T/link/lib", "-I@W/lib -O2 -L@W/lib"),
            (
                "--require \"@C/lib\" --import=file://@C/lib",
                "--require \"@W/lib\" --import=file://@W/lib",
            ),
        ] {
            assert_eq!(replace_paths(&expand(value), map), expand(wanted));
        }
        for value in [
            "@W/lib",
            "@C/../beside",
            "@C-2/lib",
            "https:/@C/lib",
            "/other@C/lib",
            "é/ü",
        ] {
            assert_eq!(replace_paths(&expand(value), map), expand(value));
        }
    }
}

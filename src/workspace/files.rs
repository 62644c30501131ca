//! Lists the files of a directory, for completing a path.

use std::path::Path;

use walkdir::WalkDir;

const MAX_FILES: usize = 50_000;

/// Paths below `dir`. In a repository, ignored files are left out. Elsewhere, hidden and dependency folders are.
pub fn list(dir: &Path) -> Vec<String> {
    let walk = || {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !entry.file_type().is_dir()
                || !(name.starts_with('.') || name == "node_modules")
        };
        let wanted = WalkDir::new(dir).into_iter().filter_entry(is_wanted);
        let entries = wanted.flatten().take(MAX_FILES);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files
            .filter_map(|entry| Some(entry.path().strip_prefix(dir).ok()?.to_str()?.into()))
            .collect()
    };
    let mut files = crate::git::unignored_files(dir).unwrap_or_else(|_| walk());
    files.retain(|path| !path.contains(char::is_control));
    files.truncate(MAX_FILES);
    files
}

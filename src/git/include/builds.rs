//! Finds the build files that name the checkout's sources by absolute path. A copy of them in a worktree would build
//! the user's checkout.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::times::Sources;

/// It always holds the absolute paths of its sources and of its own folder.
const CMAKE_CACHE: &str = "CMakeCache.txt";
/// Ninja's and Autoconf's files may hold relative paths, which work in a worktree.
const MAY_NAME_SOURCES: [&str; 2] = ["build.ninja", "config.status"];
/// What these tools write beside the sources, if the build has no folder of its own.
const GENERATED: [&str; 6] = [
    CMAKE_CACHE,
    "CMakeFiles",
    "Makefile",
    "build.ninja",
    "cmake_install.cmake",
    "config.status",
];

/// Takes such builds out of `files`, and returns their folders or files.
pub fn leave_out(files: &mut Vec<PathBuf>, checkout: &Path, sources: &Sources) -> Vec<PathBuf> {
    let configurations = files.iter().filter(|file| names_checkout(file, checkout));
    let folders =
        Vec::from_iter(configurations.filter_map(|file| file.parent().map(Path::to_owned)));
    let mut left_out = Vec::new();
    files.retain(|file| {
        let mut above = folders.iter().filter(|folder| file.starts_with(folder));
        let build = above.find_map(|folder| {
            if !sources.has(folder) {
                return Some(folder.as_path());
            }
            // A folder with sources has other files to include, such as `.env`.
            (file.ancestors()).find(|path| GENERATED.iter().any(|name| *path == folder.join(name)))
        });
        left_out.extend(build.map(Path::to_owned));
        build.is_none()
    });
    left_out.sort();
    left_out.dedup_by(|inner, outer| inner.starts_with(outer));
    left_out
}

fn names_checkout(file: &Path, checkout: &Path) -> bool {
    if !MAY_NAME_SOURCES.iter().any(|name| file.ends_with(name)) {
        return file.ends_with(CMAKE_CACHE);
    }
    let wanted = checkout.as_os_str().as_bytes();
    let content = fs::read(checkout.join(file)).unwrap_or_default();
    content.windows(wanted.len()).any(|part| part == wanted)
}

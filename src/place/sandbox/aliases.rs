//! Finds the other paths under which bind mounts show a folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

struct Mounted {
    device: String,
    /// The part of the device's file system that is mounted.
    part: PathBuf,
    at: PathBuf,
}

/// Pairs of paths that are the same file or folder. Each pair is there in both orders.
pub fn pairs() -> Vec<(PathBuf, PathBuf)> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let all = Vec::from_iter(String::from_utf8_lossy(&table).lines().filter_map(parse));
    let mut pairs = Vec::new();
    for outer in &all {
        for inner in all.iter().filter(|inner| inner.device == outer.device) {
            let Ok(rest) = inner.part.strip_prefix(&outer.part) else {
                continue;
            };
            let other = PathBuf::from_iter(outer.at.join(rest).components());
            if other != inner.at && is_same(&other, &inner.at) {
                pairs.push((other.clone(), inner.at.clone()));
                pairs.push((inner.at.clone(), other));
            }
        }
    }
    pairs
}

fn parse(line: &str) -> Option<Mounted> {
    let path = |field: &str| {
        let escapes = [
            ("\\040", " "),
            ("\\011", "\t"),
            ("\\012", "\n"),
            ("\\134", "\\"),
        ];
        let unescape = |text: String, (code, plain): (&str, &str)| text.replace(code, plain);
        PathBuf::from(escapes.into_iter().fold(field.to_owned(), unescape))
    };
    let mut fields = line.split(' ').skip(2);
    Some(Mounted {
        device: fields.next()?.into(),
        part: path(fields.next()?),
        at: path(fields.next()?),
    })
}

/// A later mount may lie over either path.
fn is_same(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|found| (found.dev(), found.ino())).ok();
    identity(one).is_some() && identity(one) == identity(other)
}

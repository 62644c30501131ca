//! Reads what an agent has changed: committed and uncommitted work together.
//!
//! New files are marked in a scratch copy of the index, so `git diff` shows what `git add --all`
//! would commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use anyhow::{Context, Result};

use super::command::{self, Git, each};
pub use super::patch::Line;
use super::presence::{self, OffBranch, Presence};
use super::scratch::Scratch;
use super::{Checkout, own_work, patch};
use crate::agents::{Changes, Worktree};
use crate::platform::dirs;

/// A larger file is listed, and its lines are neither counted nor shown.
const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_FILE_SIZE_CONFIG: &str = "core.bigFileThreshold=2m";
/// These flags keep the user's display settings from changing what we parse.
const DIFF: &str = "diff --find-renames --no-color --no-ext-diff --no-textconv --no-relative --submodule=short \
                    --ignore-submodules=dirty";

#[derive(Clone, Debug)]
pub enum Subject {
    /// A worktree and the session's directory. The work would land in that directory's checkout.
    Worktree(Box<Worktree>, PathBuf),
    /// What has changed in a worktree since it had this git tree.
    Since(Box<Worktree>, String),
    /// The files that an agent without a worktree has edited or written.
    Touched(Vec<PathBuf>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// The git directory that all worktrees of the repository share. `path` is relative to the
    /// checkout.
    pub repo: PathBuf,
    pub path: String,
    pub kind: Kind,
    /// Lines added and removed. `None` for a file that is binary or too large.
    pub lines: Option<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    New,
    Deleted,
    Changed,
    RenamedFrom(String),
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub files: Vec<File>,
    /// The index of the file whose diff is in `lines`.
    pub shown: usize,
    pub lines: Vec<Line>,
    /// The commits that the work is compared with. Empty for an agent without a worktree.
    pub since: Vec<String>,
    /// The worktree no longer exists, so the diff shows only what its branch has.
    pub branch_only: bool,
    /// The agent's commits that have not landed, newest first. Read only along with a file's lines.
    pub commits: Vec<String>,
    /// Read only for [`as_patch`].
    pub patch: Vec<u8>,
    pub reader: LineReader,
}

type LinesOf = Arc<dyn Fn(usize) -> Result<Vec<Line>> + Send + Sync>;

/// Reads the lines of any file of a diff, without comparing the other files again. It holds a temporary folder.
#[derive(Clone, Default)]
pub struct LineReader(HashMap<String, Option<(LinesOf, usize)>>);

impl LineReader {
    /// `None` for a file that is not in the diff.
    pub fn read(&self, path: &str) -> Option<Result<Vec<Line>>> {
        let source = self.0.get(path)?.as_ref();
        Some(source.map_or(Ok(Vec::new()), |(lines_of, at)| lines_of(*at)))
    }
}

impl fmt::Debug for LineReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// What to read besides the list of files.
#[derive(Clone, Copy)]
enum Detail<'a> {
    None,
    LinesOf(&'a str),
    Patch,
}

impl<'a> Detail<'a> {
    fn file(self) -> Option<&'a str> {
        if let Self::LinesOf(path) = self {
            Some(path)
        } else {
            None
        }
    }
}

impl Diff {
    pub fn totals(&self) -> Changes {
        let counts = self.files.iter().filter_map(|file| file.lines);
        let (added, removed) = counts.fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1));
        Changes {
            added,
            removed,
            files: self.files.len(),
            ..Changes::default()
        }
    }

    pub fn changes(&self) -> Changes {
        let old_names = self.files.iter().filter_map(|file| {
            if let Kind::RenamedFrom(old) = &file.kind {
                Some((file.repo.clone(), old.clone()))
            } else {
                None
            }
        });
        let paths = self
            .files
            .iter()
            .map(|file| (file.repo.clone(), file.path.clone()))
            .chain(old_names)
            .collect();
        Changes {
            paths,
            ..self.totals()
        }
    }

    /// Adds files to the diff. Calls `lines_of` for the `wanted` file if it is among them, or else
    /// for the diff's first file.
    fn add(
        &mut self,
        files: Vec<File>,
        wanted: Detail,
        lines_of: impl Fn(usize) -> Result<Vec<Line>> + Send + Sync + 'static,
    ) -> Result<()> {
        let first = (self.files.is_empty() && !files.is_empty()).then_some(0);
        if let Some(at) = wanted
            .file()
            .and_then(|wanted| files.iter().position(|file| file.path == wanted).or(first))
        {
            self.shown = self.files.len() + at;
            self.lines = if files[at].lines.is_some() {
                lines_of(at)?
            } else {
                Vec::new()
            };
        }
        let lines_of: LinesOf = Arc::new(lines_of);
        if wanted.file().is_some() {
            for (at, file) in files.iter().enumerate() {
                let source = file.lines.map(|_| (lines_of.clone(), at));
                self.reader.0.entry(file.path.clone()).or_insert(source);
            }
        }
        self.files.extend(files);
        Ok(())
    }
}

/// Reads the diff. With `wanted`, the diff includes the lines of that file, or of the first file if
/// `wanted` has not changed.
pub fn read(subject: &Subject, wanted: Option<&str>) -> Result<Diff> {
    read_any(subject, wanted.map_or(Detail::None, Detail::LinesOf))
}

fn read_any(subject: &Subject, wanted: Detail) -> Result<Diff> {
    let once = || match subject {
        Subject::Worktree(worktree, session) => read_worktree(worktree, session, wanted),
        Subject::Since(worktree, tree) => read_since(worktree, tree, wanted),
        Subject::Touched(paths) => read_touched(paths, wanted),
    };
    // Try twice, because git fails if the agent deletes a file while git reads it.
    once().or_else(|_| once())
}

fn read_worktree(worktree: &Worktree, session: &Path, wanted: Detail) -> Result<Diff> {
    let repository = presence::repository(worktree)?;
    let presence = presence::check(worktree, &repository).or_else(|error| {
        error
            .downcast_ref::<OffBranch>()
            .and_then(|off| off.continued.clone())
            .map(Presence::Present)
            .ok_or(error)
    })?;
    let (checkout, tips, branch_only) = match presence {
        Presence::Present(checkout) => {
            let tips = checkout.commits(&["HEAD", "MERGE_HEAD"])?;
            (checkout, tips, false)
        }
        _ => (
            repository.clone(),
            vec![presence::tip(worktree, &repository)?],
            true,
        ),
    };
    let scratch = Scratch::new(&checkout)?;
    let git = scratch.git(&checkout);
    let base = own_work::base(
        worktree,
        &tips,
        &presence::target(&repository, session),
        &git,
    )?;
    let commits = wanted
        .file()
        .map(|_| repository.log(&tips, &base.parents))
        .transpose()?;
    let mut range = vec![base.commit];
    if branch_only {
        range.extend(tips);
    } else {
        mark_new_files(&git)?;
    }
    let mut diff = Diff {
        since: base.parents,
        branch_only,
        commits: commits.unwrap_or_default(),
        ..Diff::default()
    };
    compare(scratch, &checkout, &range, &[], wanted, &mut diff)?;
    Ok(diff)
}

fn mark_new_files(git: &Git) -> Result<()> {
    // Exit code 1 means a nested repository without a commit. Landing reports that problem.
    git.output(
        "add --all --sparse --intent-to-add --ignore-errors",
        &[],
        &[],
    )?
    .expect(&[0, 1])
    .map(drop)
}

fn read_since(worktree: &Worktree, tree: &str, wanted: Detail) -> Result<Diff> {
    let Presence::Present(checkout) = presence::check(worktree, &presence::repository(worktree)?)?
    else {
        anyhow::bail!("the worktree is gone");
    };
    let (scratch, mut diff) = (Scratch::new(&checkout)?, Diff::default());
    mark_new_files(&scratch.git(&checkout))?;
    compare(scratch, &checkout, &[tree.into()], &[], wanted, &mut diff)?;
    Ok(diff)
}

/// The whole diff as a patch that `git apply` takes.
pub fn as_patch(subject: &Subject) -> Result<Vec<u8>> {
    Ok(read_any(subject, Detail::Patch)?.patch)
}

/// Compares each file with the last commit. A file outside any repository is shown whole.
fn read_touched(paths: &[PathBuf], wanted: Detail) -> Result<Diff> {
    let mut checkouts: BTreeMap<PathBuf, Option<Checkout>> = BTreeMap::new();
    let mut inside: BTreeMap<PathBuf, (Checkout, Vec<PathBuf>)> = BTreeMap::new();
    let mut outside = Vec::new();
    for path in paths
        .iter()
        .map(|path| dirs::real(path))
        .collect::<BTreeSet<_>>()
    {
        let mut above = path.ancestors().skip(1);
        let folder = above.find(|folder| folder.is_dir()).unwrap_or(&path);
        let find = || {
            Checkout::find(folder)
                .ok()
                .filter(|checkout| !checkout.is_bare())
        };
        match checkouts.entry(folder.into()).or_insert_with(find) {
            Some(checkout) => {
                let (_, files) = inside
                    .entry(checkout.root.clone())
                    .or_insert_with(|| (checkout.clone(), Vec::new()));
                files.push(checkout.subfolder(&path).into());
            }
            None => outside.push(path),
        }
    }
    let mut diff = Diff::default();
    for (checkout, files) in inside.into_values() {
        let scratch = Scratch::new(&checkout)?;
        let git = scratch.git(&checkout);
        let on_disk = files
            .iter()
            .filter(|file| checkout.root.join(file).is_file());
        git.on_paths("add --force --sparse --intent-to-add", on_disk)?;
        let last = checkout
            .commit("HEAD")?
            .map_or_else(|| git.run("hash-object -t tree --stdin", &[]), Ok)?;
        compare(scratch, &checkout, &[last], &files, wanted, &mut diff)?;
    }
    outside
        .iter()
        .try_for_each(|path| add_whole(path, wanted, &mut diff))?;
    Ok(diff)
}

fn add_whole(path: &Path, wanted: Detail, diff: &mut Diff) -> Result<()> {
    let size = fs::metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)
        .map(|file| file.len());
    let content = match size {
        Some(..=MAX_FILE_BYTES) => fs::read(path).ok(),
        Some(_) => None,
        None => Some(Vec::new()),
    };
    let (lines, added) = content
        .map(|content| patch::of_new_file(&content))
        .transpose()?
        .flatten()
        .unzip();
    let kind = if size.is_some() {
        Kind::New
    } else {
        Kind::Deleted
    };
    let file = File {
        repo: PathBuf::new(),
        path: path.display().to_string(),
        kind,
        lines: added.map(|added| (added, 0)),
    };
    diff.add(vec![file], wanted, move |_| {
        Ok(lines.clone().unwrap_or_default())
    })
}

/// Adds what `git diff <range> -- <paths>` shows.
fn compare(
    scratch: Scratch,
    checkout: &Checkout,
    range: &[String],
    paths: &[PathBuf],
    wanted: Detail,
    diff: &mut Diff,
) -> Result<()> {
    let range = range.to_vec();
    let git = scratch
        .git(checkout)
        .config(MAX_FILE_SIZE_CONFIG)
        .config("diff.autoRefreshIndex=true")
        .config("diff.suppressBlankEmpty=false");
    let run = move |format: &str, paths: &[PathBuf]| {
        let paths: Vec<OsString> = paths.iter().map(|path| command::literal(path)).collect();
        git.bytes(
            &format!("{DIFF} {format}"),
            &[&each(&range)[..], &[&"--"], &each(&paths)].concat(),
        )
    };
    if let Detail::Patch = wanted {
        diff.patch
            .extend(run("--binary --src-prefix=a/ --dst-prefix=b/", paths)?);
    }
    let listing = run("--raw --numstat -z", paths)?;
    let listed = parse_listing(&listing, &checkout.common_dir)
        .context("git diff printed a list that cannot be read")?;
    let (files, paths): (Vec<File>, Vec<Vec<PathBuf>>) = listed.into_iter().unzip();
    diff.add(files, wanted, move |at| {
        let _index_and_objects = &scratch;
        patch::parse(&run("--unified=3", &paths[at])?)
    })
}

/// Returns each file with its exact paths. A renamed file has two paths. Git prints the raw records
/// before the line counts.
fn parse_listing(listing: &[u8], repo: &Path) -> Option<Vec<(File, Vec<PathBuf>)>> {
    let mut fields = command::fields(listing);
    let (mut files, mut counts) = (Vec::new(), BTreeMap::new());
    while let Some(record) = fields.next() {
        if record.starts_with(b":") {
            let letter = *record.rsplit(|&byte| byte == b' ').next()?.first()?;
            let paths: Vec<PathBuf> = fields
                .by_ref()
                .take(1 + usize::from(letter == b'R'))
                .map(command::path)
                .collect();
            let kind = match letter {
                b'A' => Kind::New,
                b'D' => Kind::Deleted,
                b'R' => Kind::RenamedFrom(paths.first()?.display().to_string()),
                _ => Kind::Changed,
            };
            files.push((
                File {
                    repo: repo.into(),
                    path: paths.last()?.display().to_string(),
                    kind,
                    lines: None,
                },
                paths,
            ));
        } else {
            let mut columns = record.splitn(3, |&byte| byte == b'\t');
            let [added, removed] =
                [columns.next()?, columns.next()?].map(|count| command::text(count).parse().ok());
            let path = columns
                .next()
                .filter(|path| !path.is_empty())
                .or_else(|| fields.nth(1))?;
            counts.insert(command::path(path), added.zip(removed));
        }
    }
    // Git prints no line count for a file whose timestamp changed but whose content did not.
    files.retain_mut(|(file, paths)| {
        paths
            .last()
            .and_then(|path| counts.get(path))
            .map(|&lines| file.lines = lines)
            .is_some()
    });
    Some(files)
}

//! Translates Claude's tool names in an agent file, so that the agent can run on Pi.

use super::Saved;

/// Claude's tool names, each with the name of Pi's equivalent tool if there is one.
const CLAUDE_TOOLS: [(&str, Option<&str>); 17] = [
    ("Read", Some("read")),
    ("Write", Some("write")),
    ("Edit", Some("edit")),
    ("MultiEdit", Some("edit")),
    ("Bash", Some("bash")),
    ("Grep", Some("grep")),
    ("Glob", Some("find")),
    ("LS", Some("ls")),
    ("WebFetch", None),
    ("WebSearch", None),
    ("TodoWrite", None),
    ("NotebookRead", None),
    ("NotebookEdit", None),
    ("BashOutput", None),
    ("KillShell", None),
    ("Task", None),
    ("Skill", None),
];

impl Saved {
    /// Converts Claude's tool names to Pi's. Pi cannot allow part of a tool, as in `Bash(git:*)`,
    /// so such a tool is denied completely.
    pub(super) fn translate_tools(&mut self) {
        for selector in self.tools.iter_mut().flatten() {
            let (sign, name) = selector.split_at(usize::from(selector.starts_with('!')));
            let (tool, scoped) = name
                .split_once('(')
                .map_or((name, false), |(tool, _)| (tool, true));
            match CLAUDE_TOOLS
                .iter()
                .find(|(claude, _)| claude.eq_ignore_ascii_case(tool))
            {
                Some((_, Some(pi))) if !scoped || sign == "!" => {
                    self.warnings.extend(
                        scoped.then(|| {
                            format!("Pi cannot deny only {name}, so all of {pi} is denied")
                        }),
                    );
                    *selector = format!("{sign}{pi}");
                }
                Some(_) if scoped && sign.is_empty() => self
                    .warnings
                    .push(format!("Pi cannot allow only {name}, so it is left out")),
                Some((claude, None)) if sign.is_empty() && *claude == tool => {
                    self.warnings.push(format!("Pi has no tool {name}"))
                }
                _ => {}
            }
        }
    }
}

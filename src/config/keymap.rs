//! Our commands and their keys. `keys` in the config rebinds them by name.

use serde_json::Value;

use super::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Left,
    Down,
    Up,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Direction),
    Resize(Direction),
    NextPane,
    Zoom,
    Close,
    Layout,
    Drawer,
    Approval,
    New,
    Background,
    Dashboard,
    Scroll,
    Detach,
    Help,
    Open,
    Watch,
    WatchAll,
    Stop,
    StopAll,
    Continue,
    Retry,
    ToPi,
    Interrupt,
    Search,
    Copy,
    Edit,
    Review,
    File(Direction),
    Hunk(Direction),
    Note,
    Send,
    Land,
    Remove,
    Discard,
    Push,
    Verify,
    LeaveOut,
    Commits,
    SinceNotes,
    Compare,
}

/// Each row has a name, a command, the default keys and a description. The first part of the name
/// says where the binding applies.
const TABLE: &[(&str, Command, &str, &str)] = {
    use Command::*;
    &[
        ("prefix.help", Help, "?", "help"),
        ("prefix.drawer", Drawer, "a", "agents"),
        ("prefix.approval", Approval, "y", "next approval"),
        ("prefix.dashboard", Dashboard, "t", "dashboard"),
        ("prefix.new", New, "n", "new agent"),
        ("prefix.detach", Detach, "d", "detach"),
        ("prefix.nextPane", NextPane, "o", "next pane"),
        ("prefix.zoom", Zoom, "z", "zoom"),
        ("prefix.close", Close, "x", "close pane"),
        ("prefix.layout", Layout, "space", "layout"),
        ("prefix.scroll", Scroll, "[", "scroll back"),
        ("prefix.background", Background, "b", "to background"),
        ("prefix.left", Move(Direction::Left), "h left", "focus left"),
        ("prefix.down", Move(Direction::Down), "j down", "focus down"),
        ("prefix.up", Move(Direction::Up), "k up", "focus up"),
        (
            "prefix.right",
            Move(Direction::Right),
            "l right",
            "focus right",
        ),
        (
            "prefix.resizeLeft",
            Resize(Direction::Left),
            "H",
            "border left",
        ),
        (
            "prefix.resizeDown",
            Resize(Direction::Down),
            "J",
            "border down",
        ),
        ("prefix.resizeUp", Resize(Direction::Up), "K", "border up"),
        (
            "prefix.resizeRight",
            Resize(Direction::Right),
            "L",
            "border right",
        ),
        ("drawer.up", Move(Direction::Up), "up", "previous"),
        ("drawer.down", Move(Direction::Down), "down", "next"),
        ("drawer.open", Open, "enter", "open"),
        ("drawer.stop", Stop, "x", "stop or dismiss"),
        ("drawer.close", Close, "esc", "back"),
        ("drawer.continue", Continue, "c", "continue"),
        ("drawer.retry", Retry, "r", "retry"),
        ("drawer.review", Review, "d", "review"),
        ("drawer.compare", Compare, "C", "compare race"),
        ("drawer.background", Background, "b", "background"),
        ("drawer.watch", Watch, "v", "watch"),
        ("drawer.watchAll", WatchAll, "a", "watch all"),
        ("drawer.stopAll", StopAll, "X", "stop all"),
        ("pane.pi", ToPi, "tab", "Pi"),
        ("pane.close", Close, "esc", "close"),
        ("pane.interrupt", Interrupt, "ctrl+c", "clear or interrupt"),
        ("dashboard.up", Move(Direction::Up), "up k", "previous"),
        ("dashboard.down", Move(Direction::Down), "down j", "next"),
        ("dashboard.open", Open, "enter s", "open and steer"),
        ("dashboard.search", Search, "/", "search"),
        ("dashboard.close", Close, "esc q", "back"),
        ("dashboard.review", Review, "d", "review"),
        ("dashboard.stop", Stop, "x", "stop"),
        ("dashboard.retry", Retry, "r", "retry"),
        ("dashboard.copy", Copy, "y", "copy result"),
        ("dashboard.edit", Edit, "e", "editor"),
        ("review.up", Move(Direction::Up), "up k", "previous line"),
        ("review.down", Move(Direction::Down), "down j", "next line"),
        ("review.send", Send, "S", "send notes"),
        ("review.note", Note, "c", "note"),
        ("review.land", Land, "L", "land"),
        ("review.close", Close, "esc q", "back"),
        ("review.nextHunk", Hunk(Direction::Down), "n", "next hunk"),
        (
            "review.nextFile",
            File(Direction::Down),
            "] tab",
            "next file",
        ),
        ("review.search", Search, "/", "search"),
        ("review.verify", Verify, "V", "verify"),
        ("review.sinceNotes", SinceNotes, "i", "since notes"),
        ("review.discard", Discard, "D", "discard"),
        ("review.push", Push, "P", "push"),
        ("review.commits", Commits, "g", "commits"),
        ("review.leaveOut", LeaveOut, "x", "leave file out"),
        ("review.remove", Remove, "R", "remove worktree"),
        (
            "review.previousHunk",
            Hunk(Direction::Up),
            "p",
            "previous hunk",
        ),
        (
            "review.previousFile",
            File(Direction::Up),
            "[ shift+tab",
            "previous file",
        ),
        // The same chord, as each of the three keyboard encodings reports it.
        (
            "anywhere.dashboard",
            Dashboard,
            "alt+shift+. alt+> alt+shift+>",
            "dashboard",
        ),
    ]
};

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub name: &'static str,
    pub command: Command,
    pub keys: Vec<Key>,
    pub meaning: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keymap(Vec<Binding>);

impl Default for Keymap {
    fn default() -> Self {
        let bind = |&(name, command, keys, meaning): &(_, _, &str, _)| Binding {
            name,
            command,
            keys: keys.split(' ').filter_map(Key::parse).collect(),
            meaning,
        };
        Self(TABLE.iter().map(bind).collect())
    }
}

fn place_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

impl Keymap {
    /// Applies the user's bindings. A key that the user binds is removed from the command that had
    /// it. The error describes the expected value.
    pub(super) fn read(value: &Value) -> Result<Self, String> {
        let mut keymap = Self::default();
        for (name, written) in value
            .as_object()
            .ok_or("an object that maps commands to keys")?
        {
            let at = keymap
                .0
                .iter()
                .position(|binding| binding.name == name)
                .ok_or(format!("about commands that exist (there is no {name})"))?;
            let usable =
                |key: &Key| key.text().is_none() || !matches!(place_of(name), "pane" | "anywhere");
            let list = written
                .as_array()
                .map_or(std::slice::from_ref(written), Vec::as_slice);
            let keys: Option<Vec<Key>> = list
                .iter()
                .map(|key| Key::parse(key.as_str()?).filter(usable))
                .collect();
            let keys = keys.ok_or(format!("made of keys such as \"ctrl+b\" ({name} is not)"))?;
            for other in keymap
                .0
                .iter_mut()
                .filter(|other| place_of(other.name) == place_of(name))
            {
                other.keys.retain(|key| !keys.contains(key));
            }
            keymap.0[at].keys = keys;
        }
        Ok(keymap)
    }

    /// `place` is `prefix`, `drawer`, `pane`, `dashboard`, `review` or `anywhere`.
    pub fn of<'a>(&'a self, place: &'a str) -> impl Iterator<Item = &'a Binding> {
        self.0
            .iter()
            .filter(move |binding| place_of(binding.name) == place && !binding.keys.is_empty())
    }

    pub fn find(&self, place: &str, key: Key) -> Option<Command> {
        self.of(place)
            .find(|binding| binding.keys.contains(&key))
            .map(|binding| binding.command)
    }

    /// Returns the command's first key, or an empty string if the user has unbound the command.
    pub fn key(&self, place: &str, command: Command) -> String {
        self.of(place)
            .find(|binding| binding.command == command)
            .map(|binding| binding.keys[0].to_string())
            .unwrap_or_default()
    }
}

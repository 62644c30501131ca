//! Our commands and their keys. `keys` in the config rebinds them by name.

use serde_json::Value;

use super::Key;
use super::default_keys::TABLE;

/// The first part of a binding's name, and where such a binding applies.
pub const PLACES: [(&str, &str); 11] = [
    ("prefix", "After the prefix"),
    ("drawer", "In the drawer"),
    ("pane", "In an agent's pane"),
    ("review", "In a review"),
    ("changes", "In the list of changes"),
    ("dashboard", "In the dashboard"),
    ("question", "In an agent's question"),
    ("scrollback", "While Pi or a shell is scrolled back"),
    ("sessions", "In the list of sessions"),
    ("confirm", "In a confirmation"),
    ("anywhere", "Anywhere but in a shell"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Left,
    Down,
    Up,
    Right,
}

impl Direction {
    /// -1 for up and left, and 1 for down and right.
    pub fn sign(self) -> isize {
        if matches!(self, Self::Up | Self::Left) {
            -1
        } else {
            1
        }
    }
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
    Steps,
    Rewind,
    Update,
    SinceNotes,
    PullRequestNotes,
    Compare,
    Shell,
    NewTab,
    /// The number counts from 1.
    GoToTab(u8),
    LastTab,
    RenameTab,
    MoveToTab,
    CloseEnded,
    Sessions,
    Page(Direction),
    Edge(Direction),
    Select,
    SelectText,
    SelectAll,
    /// Goes to an agent that needs the user, or whose result is unread.
    News,
    /// Changes the state by which a list is filtered.
    State(Direction),
    Match(Direction),
    Word(Direction),
    WordEnd,
    Split(Direction),
    Changes,
    Undo,
    Yes,
    No,
    Decline,
}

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
            let list = written
                .as_array()
                .map_or(std::slice::from_ref(written), Vec::as_slice);
            let keys: Option<Vec<Key>> = list.iter().map(|key| Key::parse(key.as_str()?)).collect();
            let keys = keys.ok_or(format!("made of keys such as \"ctrl+b\" ({name} is not)"))?;
            let is_typed_in = matches!(place_of(name), "pane" | "anywhere");
            if is_typed_in && keys.iter().any(|key| key.text().is_some()) {
                return Err(format!(
                    "made of keys that type no text for {name}, because you type there"
                ));
            }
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

    /// `place` is the first part of a binding's name, such as `drawer`.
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

    /// The first keys of a command that goes up and down, such as `↑↓` or `g/G`.
    pub fn pair(&self, place: &str, command: fn(Direction) -> Command) -> String {
        let keys =
            [Direction::Up, Direction::Down].map(|direction| self.key(place, command(direction)));
        keys.join(if keys.iter().all(|key| key.is_ascii()) {
            "/"
        } else {
            ""
        })
    }

    /// Returns the command's first key, or an empty string if the user has unbound the command.
    pub fn key(&self, place: &str, command: Command) -> String {
        self.of(place)
            .find(|binding| binding.command == command)
            .map(|binding| binding.keys[0].to_string())
            .unwrap_or_default()
    }
}

//! The rules of a saved agent that allow a tool call, deny it, or have the user approve it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Ordered from the loosest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Permission {
    /// A glob over Pi's tool names.
    pub tool: String,
    /// A glob over the call's command or path. `None` stands for every call.
    pub pattern: Option<String>,
    pub access: Access,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    /// The last rule that matches decides. A call that matches none is allowed.
    pub rules: Vec<Permission>,
    /// The folder that path patterns are relative to.
    pub root: PathBuf,
}

impl Permissions {
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }
}

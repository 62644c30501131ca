//! Loads a theme in Pi's theme format, for users who want our UI to have different colours from
//! Pi's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use palette::{FromColor, Okhsl, Oklch, Srgb};
use ratatui::style::Color;
use serde::Deserialize;
use serde_json::Value;

use super::read_text;
use crate::platform::dirs;

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

/// The colour of each token.
#[derive(Clone, Debug, Default)]
pub struct Palette(pub HashMap<String, Color>);

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    vars: HashMap<String, Value>,
    colors: HashMap<String, Value>,
}

/// The file for a theme name or path. A file in Pi's themes folder overrides a bundled theme of the
/// same name.
pub fn file(name: &str, agent_dir: &Path) -> PathBuf {
    if name.ends_with(".json") {
        dirs::resolve(name, agent_dir)
    } else {
        agent_dir.join("themes").join(format!("{name}.json"))
    }
}

/// A colour as a saved agent names it: one of the terminal's, `purple`, `orange`, `pink` or `#rrggbb`.
pub fn named_color(written: &str) -> Option<Color> {
    match written.to_lowercase().as_str() {
        "purple" => Some(Color::Magenta),
        "orange" => Some(Color::Indexed(166)),
        "pink" => Some(Color::Indexed(205)),
        other => other.parse().ok(),
    }
}

impl Palette {
    pub fn load(name: &str, agent_dir: &Path) -> Result<Self, String> {
        let path = file(name, agent_dir);
        let bundled = BUNDLED.get_file(format!("{name}.json"));
        let text = match bundled.and_then(|file| file.contents_utf8()) {
            Some(text) if !path.exists() => Ok(text.into()),
            _ => read_text(&path),
        };
        let text = text.map_err(|error| {
            format!(
                "theme {name:?} is not pi, dark, light or high-contrast, and {} cannot be read: {error}",
                path.display()
            )
        })?;
        let theme: File =
            serde_json::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?;
        let resolve = |(token, value): (&String, &Value)| {
            let end = std::iter::successors(Some(value), |value| theme.vars.get(value.as_str()?))
                .take(16)
                .last();
            Ok((
                token.clone(),
                end.and_then(color).ok_or_else(|| {
                    format!("{}: {token} is {value}, which is no colour", path.display())
                })?,
            ))
        };
        theme
            .colors
            .iter()
            .map(resolve)
            .collect::<Result<_, String>>()
            .map(Self)
    }
}

/// Parses a colour: a palette index, `""` for the terminal's default, `#rrggbb`, `okhsl(…)` or
/// `oklch(…)`.
fn color(value: &Value) -> Option<Color> {
    let Some(text) = value.as_str() else {
        return u8::try_from(value.as_u64()?).ok().map(Color::Indexed);
    };
    let number = |word: &str| {
        word.trim_end_matches("deg")
            .trim_end_matches('%')
            .parse::<f32>()
            .ok()
            .map(|n| if word.ends_with('%') { n / 100.0 } else { n })
    };
    let rgb: Srgb<u8> = match text.trim_end_matches(')').split_once('(') {
        None if text.is_empty() => return Some(Color::Reset),
        None => text.strip_prefix('#')?.parse().ok()?,
        Some((space, numbers)) => {
            match (
                space,
                numbers
                    .split_whitespace()
                    .map(number)
                    .collect::<Option<Vec<_>>>()?
                    .as_slice(),
            ) {
                ("okhsl", &[hue, saturation, lightness]) => {
                    Srgb::from_color(Okhsl::new(hue, saturation, lightness)).into_format()
                }
                ("oklch", &[lightness, chroma, hue]) => {
                    Srgb::from_color(Oklch::new(lightness, chroma, hue)).into_format()
                }
                _ => return None,
            }
        }
    };
    Some(Color::Rgb(rgb.red, rgb.green, rgb.blue))
}

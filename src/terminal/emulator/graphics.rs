//! Handles kitty graphics. Image data goes straight to the user's terminal, and this program
//! decides where images are placed.

use std::collections::BTreeSet;

use ratatui::layout::Rect;

const MAX_PLACEMENTS: usize = 256;
const MAX_KNOWN_IMAGES: usize = 4_096;
/// The keys that say how an image is shown, rather than how it is sent.
const PLACEMENT_KEYS: [&str; 11] = ["i", "p", "x", "y", "w", "h", "X", "Y", "c", "r", "z"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub x: u16,
    pub y: u16,
    pub columns: u16,
    pub rows: u16,
    pub controls: String,
    image: String,
    /// Distinguishes this placement from an earlier one at the same position. Resending the image
    /// data removes the earlier one.
    serial: u64,
}

#[derive(Default)]
pub struct Graphics {
    pub placements: Vec<Placement>,
    /// A placement that is shown once the last chunk of its image data has been forwarded.
    arriving: Option<Placement>,
    serial: u64,
    /// The ids of the images that the program has sent.
    sent: BTreeSet<String>,
    /// The terminal holds image data that we sent, and must be told to free it when we leave.
    pub used: bool,
}

impl Placement {
    /// Shows an image that the terminal has been sent. `controls` name it and say which part of it is shown.
    pub fn new(area: Rect, controls: String) -> Self {
        Self {
            x: area.x,
            y: area.y,
            columns: area.width,
            rows: area.height,
            controls,
            image: String::new(),
            serial: 0,
        }
    }
}

impl Graphics {
    /// Handles the text after `APC G` at this cursor position. Returns the commands to forward to
    /// the terminal instead.
    pub fn command(&mut self, command: &str, x: u16, y: u16) -> Vec<String> {
        let (controls, payload) = command.split_once(';').unwrap_or((command, ""));
        let mut pairs: Vec<(&str, &str)> = controls
            .split(',')
            .filter_map(|pair| pair.split_once('='))
            .collect();
        let value = |pairs: &[(&str, &str)], key: &str| {
            pairs
                .iter()
                .find(|(name, _)| *name == key)
                .map(|(_, value)| value.to_string())
        };
        let action = value(&pairs, "a").unwrap_or_default();
        self.serial += 1;
        self.used = true;
        // An image needs an id, so that it can be placed separately from sending its data.
        let generated_id = (0x7000_0000 + self.serial % 0x1000).to_string();
        if action == "T" && value(&pairs, "i").is_none() {
            pairs.push(("i", &generated_id));
        }
        let image = value(&pairs, "i").unwrap_or_default();
        let join = |keep: &dyn Fn(&str) -> bool| {
            pairs
                .iter()
                .filter(|(key, _)| keep(key))
                .map(|(key, value)| format!("{key}={value}"))
                .collect::<Vec<_>>()
                .join(",")
        };
        let cells = |key: &str| {
            value(&pairs, key)
                .and_then(|count| count.parse().ok())
                .unwrap_or(1)
        };
        let controls = join(&|key| PLACEMENT_KEYS.contains(&key));
        let placement = Placement {
            x,
            y,
            columns: cells("c"),
            rows: cells("r"),
            controls,
            image: image.clone(),
            serial: self.serial,
        };
        if matches!(action.as_str(), "T" | "t")
            && !image.is_empty()
            && self.sent.len() < MAX_KNOWN_IMAGES
        {
            self.sent.insert(image.clone());
        }
        let forward = match action.as_str() {
            "T" => {
                self.placements.retain(|placed| placed.image != image);
                self.arriving = Some(placement);
                Some(format!(
                    "a=t,{};{payload}",
                    join(&|key| key == "i"
                        || !(PLACEMENT_KEYS.contains(&key) || key == "a" || key == "C"))
                ))
            }
            "p" => {
                self.arriving = Some(placement);
                None
            }
            "d" => {
                let target = value(&pairs, "d").unwrap_or_default();
                self.placements
                    .retain(|placed| target.eq_ignore_ascii_case("i") && placed.image != image);
                // "All images" means the program's own. The others belong to other panes.
                if target == "A" {
                    return std::mem::take(&mut self.sent)
                        .iter()
                        .map(|id| format!("a=d,d=I,i={id},q=2"))
                        .collect();
                }
                // A lower-case target keeps the image data. It is not forwarded, because the
                // painter removes placements itself.
                target
                    .starts_with(char::is_uppercase)
                    .then(|| command.to_owned())
            }
            _ => Some(command.to_owned()),
        };
        if value(&pairs, "m").as_deref() != Some("1") && self.placements.len() < MAX_PLACEMENTS {
            self.placements.extend(self.arriving.take());
        }
        Vec::from_iter(forward)
    }

    /// Between the chunks of one image, the terminal must get no other graphics command.
    pub fn is_arriving(&self) -> bool {
        self.arriving.is_some()
    }
}

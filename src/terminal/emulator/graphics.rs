//! Kitty graphics. Pixels go straight to the user's terminal; where they are shown is ours to say.

const MOST_PLACEMENTS: usize = 256;
/// The keys that say how an image is shown, rather than how it is sent.
const PLACING: [&str; 11] = ["i", "p", "x", "y", "w", "h", "X", "Y", "c", "r", "z"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub x: u16,
    pub y: u16,
    pub columns: u16,
    pub rows: u16,
    pub controls: String,
    image: String,
    /// Tells a placement from an earlier one in the same place, which sending the pixels again removes.
    serial: u64,
}

#[derive(Default)]
pub struct Graphics {
    pub placements: Vec<Placement>,
    /// Shown once the last chunk of its pixels has gone out.
    arriving: Option<Placement>,
    serial: u64,
    /// The terminal holds pixels that we sent, and must be told to free them when we leave.
    pub used: bool,
}

impl Graphics {
    /// Takes what follows `APC G`, at this cursor position, and gives what to send on in its place.
    pub fn command(&mut self, command: &str, x: u16, y: u16) -> Option<String> {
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
        // An image without an id could not be placed apart from its pixels.
        let made_up = (0x7000_0000 + self.serial % 0x1000).to_string();
        if action == "T" && value(&pairs, "i").is_none() {
            pairs.push(("i", &made_up));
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
        let controls = join(&|key| PLACING.contains(&key));
        let placement = Placement {
            x,
            y,
            columns: cells("c"),
            rows: cells("r"),
            controls,
            image: image.clone(),
            serial: self.serial,
        };
        let forward = match action.as_str() {
            "T" => {
                self.placements.retain(|placed| placed.image != image);
                self.arriving = Some(placement);
                Some(format!(
                    "a=t,{};{payload}",
                    join(&|key| key == "i" || !(PLACING.contains(&key) || key == "a" || key == "C"))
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
                // Lower case keeps the pixels, and the painter takes the placements down itself.
                target
                    .starts_with(char::is_uppercase)
                    .then(|| command.to_owned())
            }
            _ => Some(command.to_owned()),
        };
        if value(&pairs, "m").as_deref() != Some("1") && self.placements.len() < MOST_PLACEMENTS {
            self.placements.extend(self.arriving.take());
        }
        forward
    }

    /// Between the chunks of one image, the terminal must get no other graphics command.
    pub fn is_arriving(&self) -> bool {
        self.arriving.is_some()
    }
}

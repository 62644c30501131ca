//! Text attributes, read from and written as SGR sequences.

use std::fmt::Write;
use std::sync::Arc;

use ratatui::style::{Color, Modifier};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pen {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    pub modifier: Modifier,
    /// The `n` of `4:n`, for underlines other than the straight one.
    pub underline_shape: Option<u16>,
    /// The body of an OSC 8 sequence: `parameters;address`.
    pub link: Option<Arc<str>>,
}

/// The sixteen colours that have their own SGR codes. Some terminals show them differently from
/// `38;5;n`.
const BASIC: [Color; 16] = {
    use Color::*;
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ]
};

/// Each attribute, with the codes that set and clear it.
const ATTRIBUTES: [(Modifier, u16, u16); 9] = [
    (Modifier::BOLD, 1, 22),
    (Modifier::DIM, 2, 22),
    (Modifier::ITALIC, 3, 23),
    (Modifier::UNDERLINED, 4, 24),
    (Modifier::SLOW_BLINK, 5, 25),
    (Modifier::RAPID_BLINK, 6, 25),
    (Modifier::REVERSED, 7, 27),
    (Modifier::HIDDEN, 8, 28),
    (Modifier::CROSSED_OUT, 9, 29),
];

fn number(digits: &str) -> u16 {
    if digits.is_empty() {
        0
    } else {
        digits.parse().unwrap_or(u16::MAX)
    }
}

impl Pen {
    /// Returns the pen that results from applying these SGR sequences.
    pub fn from_sequences(sequences: &str) -> Self {
        let mut pen = Self::default();
        sequences
            .split("\x1b[")
            .filter_map(|sequence| sequence.strip_suffix('m'))
            .for_each(|parameters| pen.apply(parameters));
        pen
    }

    /// Applies the parameters between `CSI` and `m`.
    pub fn apply(&mut self, parameters: &str) {
        let mut rest = parameters.split(';');
        while let Some(parameter) = rest.next() {
            let (code, details) = parameter
                .split_once(':')
                .map_or((parameter, None), |(code, details)| (code, Some(details)));
            match number(code) {
                0 => {
                    *self = Self {
                        link: self.link.take(),
                        ..Self::default()
                    }
                }
                code @ (4 | 24) => {
                    let shape = if code == 4 {
                        details.map_or(1, number)
                    } else {
                        0
                    };
                    self.modifier.set(Modifier::UNDERLINED, shape > 0);
                    self.underline_shape = Some(shape).filter(|shape| (2..=5).contains(shape));
                }
                code @ 30..=37 => self.fg = BASIC[usize::from(code - 30)],
                code @ 40..=47 => self.bg = BASIC[usize::from(code - 40)],
                code @ 90..=97 => self.fg = BASIC[usize::from(code - 82)],
                code @ 100..=107 => self.bg = BASIC[usize::from(code - 92)],
                code @ (38 | 39 | 48 | 49 | 58 | 59) => {
                    let color = match details {
                        _ if code % 10 == 9 => Some(Color::Reset),
                        Some(details) => with_colons(details),
                        None => extended(&mut rest),
                    };
                    let slot = match code / 10 {
                        3 => &mut self.fg,
                        4 => &mut self.bg,
                        _ => &mut self.underline_color,
                    };
                    *slot = color.unwrap_or(*slot);
                }
                code => {
                    for (attribute, on, _) in ATTRIBUTES
                        .iter()
                        .filter(|(_, on, off)| code == *on || code == *off)
                    {
                        self.modifier.set(*attribute, code == *on);
                    }
                }
            }
        }
    }

    /// Writes the sequences that change a terminal's pen from `self` to `next`.
    pub fn write_change(&self, next: &Self, out: &mut String) {
        if self.link != next.link {
            let _ = write!(out, "\x1b]8;{}\x1b\\", next.link.as_deref().unwrap_or(";"));
        }
        let looks = |pen: &Self| {
            (
                pen.fg,
                pen.bg,
                pen.underline_color,
                pen.modifier,
                pen.underline_shape,
            )
        };
        if looks(self) == looks(next) {
            return;
        }
        out.push_str("\x1b[0");
        for (_, on, _) in ATTRIBUTES
            .iter()
            .filter(|(attribute, ..)| next.modifier.contains(*attribute))
        {
            let _ = write!(out, ";{on}");
        }
        if let Some(shape) = next.underline_shape {
            let _ = write!(out, ";4:{shape}");
        }
        for (base, color) in [(30, next.fg), (40, next.bg), (50, next.underline_color)] {
            let _ = match (color, BASIC.iter().position(|basic| *basic == color)) {
                (Color::Rgb(r, g, b), _) => write!(out, ";{};2;{r};{g};{b}", base + 8),
                (Color::Indexed(index), _) => write!(out, ";{};5;{index}", base + 8),
                (_, Some(index @ ..8)) => write!(out, ";{}", base + index),
                (_, Some(index)) => write!(out, ";{}", base + 52 + index),
                (_, None) => Ok(()),
            };
        }
        out.push('m');
    }
}

/// `5;n` or `2;r;g;b`.
fn extended<'a>(parts: &mut impl Iterator<Item = &'a str>) -> Option<Color> {
    let mut next = || u8::try_from(number(parts.next()?)).ok();
    match next()? {
        5 => Some(Color::Indexed(next()?)),
        2 => Some(Color::Rgb(next()?, next()?, next()?)),
        _ => None,
    }
}

/// The colon form may have a colour space before the channels: `2::r:g:b`.
fn with_colons(details: &str) -> Option<Color> {
    let mut parts: Vec<&str> = details.split(':').collect();
    if parts.len() > 4 {
        parts.remove(1);
    }
    extended(&mut parts.into_iter())
}

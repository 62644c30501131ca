//! Handles each escape sequence: it changes the emulator's state, goes to the grid, or goes to the
//! real terminal.

use std::fmt::Write;

use super::Emulator;
use super::grid::{Damage, Grid};
use super::scanner::Token;
use crate::terminal::Tracking;

/// The OSC codes for titles, colours, directory, notifications, progress, pointer shape, clipboard
/// and program status. Other codes are dropped. They could draw on the real screen, or describe the
/// wrong program, as the code for resuming a program would.
const FORWARDED_OSC: [&str; 18] = [
    "0", "1", "2", "4", "7", "9", "10", "11", "12", "22", "52", "99", "104", "110", "111", "112",
    "777", "7501",
];

const MAX_KEYBOARD_STACK_DEPTH: usize = 16;
const MAX_LINK_BYTES: usize = 8 << 10;

impl Emulator {
    pub(super) fn perform(&mut self, token: Token) {
        match token {
            Token::Char(c) => self.print(c),
            Token::Control(0x07) if !std::mem::replace(&mut self.requests.has_bell, true) => {
                self.requests.to_terminal.push('\x07')
            }
            Token::Control(0x08) => self.csi("D"),
            Token::Control(b'\t') => self.tab(1),
            Token::Control(b'\r') => self.delegate(Damage::Nothing, format_args!("\r")),
            Token::Control(0x0a..=0x0c) => self.index(true),
            Token::Control(byte @ (0x0e | 0x0f)) => {
                self.editing.active_set = usize::from(byte == 0x0e)
            }
            Token::Control(_) => {}
            Token::Escape(body) => self.escape(body),
            Token::Csi(body) => self.csi(body),
            Token::String { kind, body, bell } => {
                self.string(kind, &String::from_utf8_lossy(body), bell)
            }
        }
    }

    fn escape(&mut self, body: &str) {
        match body {
            "7" => {
                self.saved_pen = self.pen.clone();
                self.delegate(Damage::Nothing, format_args!("\x1b7"));
            }
            "8" => {
                (self.pen, self.look) = (self.saved_pen.clone(), None);
                self.delegate(Damage::Nothing, format_args!("\x1b8"));
                self.grid().forget_look();
            }
            "D" | "M" => self.index(body == "D"),
            "E" => {
                self.delegate(Damage::Nothing, format_args!("\r"));
                self.index(true);
            }
            "H" => {
                let column = self.cursor().x;
                self.editing.tab_stops().insert(column);
            }
            _ if body.starts_with(['(', ')']) => {
                self.editing.draws_lines[usize::from(body.starts_with(')'))] = &body[1..] == "0"
            }
            "=" | ">" => self.modes.application_keypad = body == "=",
            "c" => {
                let (requests, used) = (std::mem::take(&mut self.requests), self.graphics.used);
                *self = Self {
                    requests,
                    replies: std::mem::take(&mut self.replies),
                    ..self.fresh()
                };
                self.graphics.used = used;
            }
            _ => {}
        }
    }

    fn csi(&mut self, body: &str) {
        let (head, last) = body.split_at(body.len() - 1);
        let (private, rest) = head.split_at(usize::from(head.starts_with(['<', '=', '>', '?'])));
        let (parameters, intermediate) = rest.split_at(rest.trim_end_matches(|c| c < '0').len());
        let mut numbers = parameters
            .split(';')
            .map(|digits| digits.parse::<u16>().unwrap_or(0));
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        match (private, intermediate, last) {
            ("", "", "m") => {
                self.pen.apply(parameters);
                self.look = None;
            }
            ("", "", "H" | "f" | "d") => {
                let row = self.screen_row(first);
                self.delegate(Damage::Nothing, format_args!("\x1b[{row};{second}{last}"));
            }
            ("", "", "r") => self.set_margins(first, second),
            ("", "", "A" | "B" | "C" | "D" | "E" | "F" | "G" | "J" | "K" | "`") => {
                if matches!(last, "A" | "B" | "D") {
                    self.cancel_pending_wrap();
                }
                if last == "J" && first == 2 {
                    self.graphics.placements.clear();
                }
                let reach = match last {
                    "J" => Damage::Screen,
                    "K" => Damage::Row,
                    _ => Damage::Nothing,
                };
                self.delegate(reach, format_args!("\x1b[{first};{second}{last}"));
            }
            ("", "", "@" | "L" | "M" | "P" | "S" | "T" | "X") => self.edit(last, first),
            ("", "", "b") => self.repeat_last_char(first),
            ("", "", "I") => self.tab(first.max(1).into()),
            ("", "", "Z") => self.tab(-i32::from(first.max(1))),
            ("", "", "g") => {
                let column = self.cursor().x;
                self.editing
                    .tab_stops()
                    .retain(|&stop| first != 3 && stop != column);
            }
            ("", "", "h" | "l") if first == 4 => self.editing.inserts = last == "h",
            ("", "!", "p") => self.soft_reset(),
            ("?", "$", "p") if let Some(state) = self.mode_state(first) => self
                .replies
                .answer(format!("\x1b[?{first};{state}$y"), &mut self.requests),
            ("", "", "s") => self.escape("7"),
            ("", "", "u") => self.escape("8"),
            ("?", "", "h" | "l") => parameters
                .split(';')
                .for_each(|mode| self.set_mode(mode, last == "h")),
            ("", " ", "q") => self.modes.cursor_shape = first,
            (">", "", "m") if first == 4 => self.modes.modify_other_keys = second,
            (">" | "<" | "=", "", "u") => self.keyboard(private, first, second),
            ("", "", "n") if first == 6 => {
                let cursor = self.cursor();
                self.replies.answer(
                    format!("\x1b[{};{}R", cursor.y + 1, cursor.x + 1),
                    &mut self.requests,
                );
            }
            ("", "", "t") if first == 18 => {
                let size = self.grid().size();
                self.replies.answer(
                    format!("\x1b[8;{};{}t", size.rows, size.columns),
                    &mut self.requests,
                );
            }
            ("", "", "c") => self.replies.forward_da1(&mut self.requests),
            ("", "", "t") if first != 16 && (self.shell.is_some() || !matches!(first, 22 | 23)) => {
            }
            (">", "", "c" | "q") | ("?", "", "u" | "n") | ("", "", "n" | "t") | ("?", "$", "p") => {
                self.replies.forwarded(&mut self.requests);
                let _ = write!(self.requests.to_terminal, "\x1b[{body}");
            }
            _ => {}
        }
    }

    fn set_mode(&mut self, mode: &str, on: bool) {
        let tracking = |kind: Tracking| if on { kind } else { Tracking::Off };
        match mode {
            "1" => self.modes.application_cursor = on,
            "6" => {
                self.editing.has_origin = on;
                self.home();
            }
            "7" => self.wrap = on,
            "25" => self.cursor_visible = on,
            "47" | "1047" | "1049" => {
                let cursor = self.cursor();
                match (on, self.is_fullscreen()) {
                    (true, false) => self.normal_pen = self.pen.clone(),
                    (false, true) if mode == "1049" => {
                        (self.pen, self.look) = (self.normal_pen.clone(), None)
                    }
                    _ => {}
                }
                self.switch_keyboard(on);
                self.alternate = on.then(|| Grid::new(self.normal.size(), 0));
                self.alternate
                    .iter_mut()
                    .for_each(|grid| grid.move_to(cursor.y, cursor.x));
                self.grid().note_change(Damage::Screen);
                self.graphics.placements.clear();
            }
            "1000" => self.modes.tracking = tracking(Tracking::Clicks),
            "1002" => self.modes.tracking = tracking(Tracking::Drags),
            "1003" => self.modes.tracking = tracking(Tracking::Motion),
            "1004" => self.modes.focus = on,
            "1006" => self.modes.sgr_mouse = on,
            "2004" => self.modes.bracketed_paste = on,
            "2026" => self.in_frame = on,
            "2031" => self.modes.color_scheme = on,
            _ => {}
        }
    }

    fn keyboard(&mut self, operation: &str, number: u16, how: u16) {
        let (flags, stack) = (&mut self.modes.keyboard, &mut self.keyboard_stack);
        match (operation, how) {
            (">", _) => {
                stack.truncate(MAX_KEYBOARD_STACK_DEPTH);
                stack.push(std::mem::replace(flags, number));
            }
            ("<", _) => (0..number.max(1)).for_each(|_| *flags = stack.pop().unwrap_or(0)),
            (_, 2) => *flags |= number,
            (_, 3) => *flags &= !number,
            _ => *flags = number,
        }
    }

    fn string(&mut self, kind: u8, body: &str, bell: bool) {
        let (code, rest) = body.split_once(';').unwrap_or((body, ""));
        let forward = match kind {
            b']' if code == "8" => {
                let usable = |(_, address): (&str, &str)| {
                    !address.is_empty() && rest.len() <= MAX_LINK_BYTES
                };
                self.pen.link = (rest.split_once(';').is_some_and(usable)
                    && !rest.contains(char::is_control))
                .then(|| rest.into());
                self.look = None;
                None
            }
            b']' if FORWARDED_OSC.contains(&code) => {
                self.admit_osc(code, rest).then(|| body.to_owned())
            }
            b'P' if code == "tmux" && self.shell.is_none() => Some(body.to_owned()),
            // Pi is told to show images as text on the normal screen, but it prints its final
            // transcript before that setting applies.
            b']' | b'_'
                if !self.is_fullscreen()
                    && (body.starts_with("1337;File=") || body.starts_with("Ga=T")) =>
            {
                "[Image]".chars().for_each(|c| self.print(c));
                None
            }
            b'_' if self.is_fullscreen() || body.starts_with("Ga=d") => {
                let cursor = self.cursor();
                let commands = body
                    .strip_prefix('G')
                    .map(|command| self.graphics.command(command, cursor.x, cursor.y));
                return commands
                    .iter()
                    .flatten()
                    .for_each(|command| self.forward(kind, &format!("G{command}"), bell));
            }
            _ => None,
        };
        if let Some(body) = forward {
            self.forward(kind, &body, bell);
        }
    }

    fn forward(&mut self, kind: u8, body: &str, bell: bool) {
        if kind != b']' || body.contains('?') {
            self.replies.forwarded(&mut self.requests);
        }
        let _ = write!(
            self.requests.to_terminal,
            "\x1b{}{body}{}",
            char::from(kind),
            if bell { "\x07" } else { "\x1b\\" }
        );
    }
}

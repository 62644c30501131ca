//! The user's terminal, played by Alacritty's emulator, which shares no code with the product's.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use alacritty_terminal::event::{Event, EventListener, WindowSize};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags, LineLength};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{Processor, Rgb};
use nix::sys::termios::LocalFlags;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keyboard {
    Kitty,
    Legacy,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub columns: u16,
    pub rows: u16,
    pub keyboard: Keyboard,
    pub light: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            columns: 160,
            rows: 50,
            keyboard: Keyboard::Kitty,
            light: false,
        }
    }
}

#[derive(Clone)]
pub struct Answers {
    input: mpsc::Sender<Vec<u8>>,
    light: Arc<Mutex<bool>>,
}

impl EventListener for Answers {
    fn send_event(&self, event: Event) {
        let reply = match event {
            Event::PtyWrite(reply) => reply,
            Event::ColorRequest(index, format) => {
                let grey = |level| Rgb {
                    r: level,
                    g: level,
                    b: level,
                };
                let channel = |bit: usize| if index >> bit & 1 == 1 { 200 } else { 60 };
                format(match index {
                    ..16 => Rgb {
                        r: channel(0),
                        g: channel(1),
                        b: channel(2),
                    },
                    _ if (index == 257) == *self.light.lock().unwrap() => grey(245),
                    _ => grey(20),
                })
            }
            Event::TextAreaSizeRequest(format) => format(WindowSize {
                num_lines: 1,
                num_cols: 1,
                cell_width: 9,
                cell_height: 18,
            }),
            _ => return,
        };
        let _ = self.input.send(reply.into_bytes());
    }
}

/// Some text to look for after each read, and who is told when the read that brought it ended.
type Watch = (String, mpsc::Sender<Instant>);

pub struct Terminal {
    watch: Arc<Mutex<Option<Watch>>>,
    term: Arc<Mutex<Term<Answers>>>,
    /// The screen's text, until the screen changes. Tests ask for it many times a second.
    text: Arc<Mutex<Option<String>>>,
    output: Arc<Mutex<Vec<u8>>>,
    answers: Answers,
    master: Box<dyn MasterPty + Send>,
    child: Mutex<Box<dyn Child + Send + Sync>>,
    reader: thread::JoinHandle<()>,
}

fn pty_size(columns: u16, rows: u16) -> PtySize {
    PtySize {
        rows,
        cols: columns,
        pixel_width: 0,
        pixel_height: 0,
    }
}

fn text_of(term: &Term<Answers>) -> String {
    let mut text = String::new();
    for line in term.topmost_line().0..=term.bottommost_line().0 {
        let (row, start) = (&term.grid()[Line(line)], text.len());
        for cell in &row[..row.line_length()] {
            if !cell.flags.contains(Flags::WIDE_CHAR_SPACER) {
                text.push(cell.c);
                if let Some(marks) = cell.zerowidth() {
                    text.extend(marks);
                }
            }
        }
        text.truncate(start + text[start..].trim_end().len());
        text.push('\n');
    }
    text
}

impl Terminal {
    pub fn run(command: &Command, setup: Setup) -> Self {
        let pair = portable_pty::native_pty_system()
            .openpty(pty_size(setup.columns, setup.rows))
            .unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        command
            .get_envs()
            .for_each(|(name, value)| builder.env(name, value.unwrap()));
        let child = Mutex::new(pair.slave.spawn_command(builder).unwrap());

        let (input, typed) = mpsc::channel::<Vec<u8>>();
        let mut writer = pair.master.take_writer().unwrap();
        thread::spawn(move || typed.iter().try_for_each(|bytes| writer.write_all(&bytes)));
        let answers = Answers {
            input,
            light: Arc::new(Mutex::new(setup.light)),
        };
        let config = Config {
            kitty_keyboard: setup.keyboard == Keyboard::Kitty,
            ..Config::default()
        };
        let term = Arc::new(Mutex::new(Term::new(
            config,
            &TermSize::new(setup.columns.into(), setup.rows.into()),
            answers.clone(),
        )));
        let output = Arc::new(Mutex::new(Vec::new()));
        let (mut source, screen, log) = (
            pair.master.try_clone_reader().unwrap(),
            term.clone(),
            output.clone(),
        );
        let watch = Arc::new(Mutex::new(None::<Watch>));
        let text = Arc::new(Mutex::new(None));
        let (watched, old_text) = (watch.clone(), text.clone());
        let reader = thread::spawn(move || {
            let mut processor: Processor = Processor::new();
            let mut buffer = [0; 1 << 16];
            while let Ok(read @ 1..) = source.read(&mut buffer) {
                let arrived = Instant::now();
                log.lock().unwrap().extend(&buffer[..read]);
                let mut screen = screen.lock().unwrap();
                processor.advance(&mut *screen, &buffer[..read]);
                old_text.lock().unwrap().take();
                let shown = || {
                    screen
                        .grid()
                        .display_iter()
                        .map(|cell| cell.c)
                        .collect::<String>()
                };
                if let Some((_, tell)) = watched
                    .lock()
                    .unwrap()
                    .take_if(|(text, _)| shown().contains(&*text))
                {
                    let _ = tell.send(arrived);
                }
            }
        });
        Self {
            watch,
            term,
            text,
            output,
            answers,
            master: pair.master,
            child,
            reader,
        }
    }

    pub fn send(&self, keys: &str) {
        self.answers.input.send(keys.into()).unwrap();
    }

    /// Sends the keys, and gives the time at which the text came on screen.
    #[track_caller]
    pub fn when_shown(&self, keys: &str, text: &str) -> Instant {
        let (tell, told) = mpsc::channel();
        *self.watch.lock().unwrap() = Some((text.into(), tell));
        self.send(keys);
        told.recv_timeout(Duration::from_secs(30))
            .unwrap_or_else(|_| panic!("no {text:?} on:\n{}", self.text()))
    }

    /// Quits, stopping any agents that are at work.
    pub fn quit(&self) {
        self.send("\x04");
        self.wait_until("Pi to quit", |text| {
            text.contains("stop and quit") || self.reader.is_finished()
        });
        if !self.reader.is_finished() {
            self.send("s\r");
        }
        assert_eq!(self.exit_code(), 0);
    }

    /// Takes no more output while the guard lives, as on a link that has died.
    pub fn freeze(&self) -> impl Sized {
        self.output.lock().unwrap()
    }

    pub fn paste(&self, text: &str) {
        self.send(&format!("\x1b[200~{text}\x1b[201~"));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.term
            .lock()
            .unwrap()
            .resize(TermSize::new(columns.max(2).into(), rows.into()));
        self.text.lock().unwrap().take();
        self.master.resize(pty_size(columns, rows)).unwrap();
    }

    pub fn turn_light(&self) {
        *self.answers.light.lock().unwrap() = true;
        self.send("\x1b[?997;2n");
    }

    /// Column and row.
    pub fn cursor(&self) -> (usize, i32) {
        let point = self.term.lock().unwrap().grid().cursor.point;
        (point.column.0, point.line.0)
    }

    #[track_caller]
    pub fn wait_for_output(&self, wanted: &str) {
        eventually(
            || format!("{wanted:?} to be written, on:\n{}", self.text()),
            || self.output().contains(wanted).then_some(()),
        );
    }

    /// Every row, history included.
    pub fn cells(&self) -> Vec<Vec<Cell>> {
        let term = self.term.lock().unwrap();
        (term.topmost_line().0..=term.bottommost_line().0)
            .map(|line| term.grid()[Line(line)][..].to_vec())
            .collect()
    }

    pub fn text(&self) -> String {
        let term = self.term.lock().unwrap();
        let mut text = self.text.lock().unwrap();
        text.get_or_insert_with(|| text_of(&term)).clone()
    }

    /// The column and row at which some plain text starts.
    #[track_caller]
    pub fn find(&self, text: &str) -> (usize, usize) {
        let search = || {
            self.cells().iter().enumerate().find_map(|(y, row)| {
                let starts = |cells: &[Cell]| cells.iter().map(|cell| cell.c).eq(text.chars());
                Some((row.windows(text.chars().count()).position(starts)?, y))
            })
        };
        eventually(|| format!("{text:?} on:\n{}", self.text()), search)
    }

    /// Presses the left button on one cell and lets go on another.
    pub fn drag(&self, (x, y): (usize, usize), (to_x, to_y): (usize, usize)) {
        let motion = if (x, y) == (to_x, to_y) {
            String::new()
        } else {
            format!("\x1b[<32;{};{}M", to_x + 1, to_y + 1)
        };
        self.send(&format!(
            "\x1b[<0;{};{}M{motion}\x1b[<0;{};{}m",
            x + 1,
            y + 1,
            to_x + 1,
            to_y + 1
        ));
    }

    /// All that has been written to the terminal.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, check: impl Fn(&str) -> bool) -> String {
        eventually(
            || format!("{what} on:\n{}", self.text()),
            || Some(self.text()).filter(|text| check(text)),
        )
    }

    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        self.wait_until(&format!("{wanted:?}"), |text| text.contains(wanted))
    }

    #[track_caller]
    pub fn wait_without(&self, unwanted: &str) -> String {
        self.wait_until(&format!("{unwanted:?} to go"), |text| {
            !text.contains(unwanted)
        })
    }

    /// Pi draws its prompt before it has started its extensions, and sets the title afterwards.
    #[track_caller]
    pub fn wait_until_ready(&self) {
        self.wait_for("(auto)");
        self.wait_for_output("\x1b]0;π");
    }

    /// Pi's own spinner is in the rule above its prompt.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        self.wait_until("Pi to be idle", |text| {
            !text
                .lines()
                .any(|row| row.split('│').next().unwrap().contains("Working ─"))
        });
    }

    #[track_caller]
    pub fn exit_code(&self) -> u32 {
        let ended = || {
            self.child
                .lock()
                .unwrap()
                .try_wait()
                .unwrap()
                .filter(|_| self.reader.is_finished())
        };
        eventually(|| format!("the exit on:\n{}", self.text()), ended).exit_code()
    }

    pub fn mode(&self) -> TermMode {
        *self.term.lock().unwrap().mode()
    }

    #[track_caller]
    pub fn wait_until_restored(&self) {
        let cooked = || {
            self.master.get_termios().unwrap().local_flags.bits() & LocalFlags::ICANON.bits() != 0
        };
        eventually(
            || format!("a reset; the modes are {:?}", self.mode()),
            || (self.mode() == TermMode::default() && cooked()).then_some(()),
        );
    }
}

//! Holds a shell pane to a bare terminal, cell by cell.

use alacritty_terminal::term::cell::{Cell, Flags};

use super::*;

/// The same shell in a bare terminal, and in a tab of the same size below the tab bar.
struct Pair {
    bare: Terminal,
    ours: Terminal,
    rows: usize,
}

fn look(cell: &Cell) -> String {
    let flags = cell.flags - Flags::WRAPLINE - Flags::LEADING_WIDE_CHAR_SPACER;
    match cell.c {
        _ if flags.contains(Flags::WIDE_CHAR_SPACER) => String::new(),
        ' ' | '\t' if !flags.intersects(Flags::INVERSE | Flags::ALL_UNDERLINES) => {
            format!("{:?}", cell.bg)
        }
        c => format!("{c} {:?} {:?} {flags:?}", cell.fg, cell.bg),
    }
}

impl Pair {
    fn new(rig: &Rig) -> Self {
        let size = |rows| Setup {
            columns: 80,
            rows,
            ..Setup::default()
        };
        let (bare, ours) = (
            Terminal::run(&rig.command(&rig.env["SHELL"], &[]), size(24)),
            rig.launch_in(size(25), &[]),
        );
        ours.send(&format!("{PREFIX}c"));
        let pair = Self {
            bare,
            ours,
            rows: 24,
        };
        pair.step("", "ready>");
        pair
    }

    #[track_caller]
    fn step(&self, keys: &str, shown: &str) {
        for term in [&self.bare, &self.ours] {
            press(term, keys, shown);
        }
        let state = |term: &Terminal, top: i32| {
            let (cells, (x, y)) = (term.cells(), term.cursor());
            let rows = cells[cells.len() - self.rows..]
                .iter()
                .map(|row| row.iter().map(look).collect());
            (rows.collect::<Vec<Vec<String>>>(), x, y - top)
        };
        let describe = || {
            let (bare, ours) = (state(&self.bare, 0), state(&self.ours, 1));
            let difference = bare
                .0
                .concat()
                .into_iter()
                .zip(ours.0.concat())
                .enumerate()
                .find(|(_, (a, b))| a != b);
            format!(
                "the same screen: {difference:?}, cursors {:?}\n{}\n{}",
                [(bare.1, bare.2), (ours.1, ours.2)],
                self.bare.text(),
                self.ours.text()
            )
        };
        eventually(describe, || {
            (state(&self.bare, 0) == state(&self.ours, 1)).then_some(())
        });
    }

    /// `shown` is text that only the new size brings.
    #[track_caller]
    fn resize(&mut self, columns: u16, rows: u16, shown: &str) {
        self.bare.resize(columns, rows);
        self.ours.resize(columns, rows + 1);
        self.rows = rows.into();
        self.step("", shown);
    }
}

#[test]
fn a_shell_with_wrapped_lines_looks_the_same_through_resizes() {
    let rig = home();
    let lines = r#"for n in $(seq 14); do printf '\033[3%dm%s\033[m 日本語\t%s end%s\n' $((n % 7)) "$(seq -s ' ' $((n * 4)))" é $n; done"#;
    rig.script("lines", lines);
    let mut pair = Pair::new(&rig);
    pair.step("~/lines\r", "end14");
    for (columns, rows) in [(50, 24), (120, 30), (37, 12), (80, 24)] {
        pair.resize(columns, rows, "ready>");
        pair.step("stty size\r", &format!("{rows} {columns}"));
    }
    pair.step(&format!("echo {} last", "word ".repeat(20)), "last");
    pair.step("\x01\x1b[C\x1b[C\x1b[C\x1b[C inserted", "echo inserted");
}

#[test]
fn line_drawing_insert_mode_tabs_margins_and_erased_colours_look_the_same() {
    let rig = home();
    let sequences = [
        r"\033[H\033[2J\033(0lqqk\033(B plain \033)0\016x\017\r\n",
        r"abcdef\r\033[4hXY\033[4l\r\n-\033[9b\r\n",
        r"\033[3g\033[5G\033H\033[12G\033H\ra\tb\tc\033[Z\033[Zd\r\n",
        r"\033[7;10r\033[?6h\033[2;3Hin\033[44m\033[L\033[4H\n\033[m\033[?6l\033[r",
        r"\033[12Hshifted\r\033[41m\033[2@\033[3P\033[m\033[13;80HZ\bY\033[20Hdrawn\n",
    ];
    rig.script("draw", &format!("printf '{}'", sequences.concat()));
    Pair::new(&rig).step("~/draw\r", "drawn");
}

fn write_long_file(rig: &Rig) {
    let line = |n: usize| {
        format!(
            "fn line_{n}() {{ \"{}\" }} // 日本語\n",
            "text ".repeat(n % 30)
        )
    };
    rig.write("project/long.rs", (1..=200).map(line).collect::<String>());
}

#[test]
#[ignore = "needs vim, which .ci/run installs"]
fn vim_looks_the_same_through_a_resize() {
    let rig = home();
    write_long_file(&rig);
    let mut pair = Pair::new(&rig);
    let options = "syntax on | colorscheme blue | set number ruler laststatus=2 statusline=%{&columns}x%{&lines}";
    pair.step(
        &format!("clear; vim --clean -n -c '{options}' long.rs\r"),
        "80x24",
    );
    pair.step("\x06\x05\x05\x05/line_90\r", "line_91");
    pair.step("Oa new line\x1b:vsplit\r", "a new line");
    pair.resize(61, 17, "61x17");
    pair.step("dd\x19\x19G", "line_200");
    pair.resize(120, 30, "120x30");
    pair.step(":qa!\r", "ready>");
}

#[test]
#[ignore = "needs less, which .ci/run installs"]
fn less_looks_the_same_through_a_resize() {
    let rig = home();
    write_long_file(&rig);
    let mut pair = Pair::new(&rig);
    pair.step("less long.rs\r", "line_9()");
    pair.step("/line_120\r", "line_121");
    pair.step("kkk", "line_119");
    pair.resize(160, 40, "line_153");
    pair.ours.send("\x1b[<64;5;5M");
    pair.bare.send("kkk");
    pair.step("", "line_118");
    pair.step("q", "ready>");
}

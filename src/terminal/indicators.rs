//! Tracks the progress bar and program status that Pi has turned on in the user's terminal. They
//! stay on after the alternate screen is closed.

const PROGRESS: &str = "\x1b]9;4;";
const STATUS: &str = "\x1b]7501;state=";

#[derive(Debug, Default)]
pub struct Indicators {
    progress: bool,
    status: bool,
}

impl Indicators {
    /// Updates the state from `text`, which is being sent to the terminal.
    pub fn observe(&mut self, text: &str) {
        let is_on = |start: &str, off: &str| {
            text.rsplit_once(start)
                .map(|(_, rest)| !rest.starts_with(off))
        };
        self.progress = is_on(PROGRESS, "0").unwrap_or(self.progress);
        self.status = is_on(STATUS, "clear").unwrap_or(self.status);
    }

    /// Turns off only what is on, since some terminals show these sequences as a notification.
    pub fn turn_off(&mut self) -> String {
        let Self { progress, status } = std::mem::take(self);
        let sequences = [
            progress.then(|| format!("{PROGRESS}0\x07")),
            status.then(|| format!("{STATUS}clear\x1b\\")),
        ];
        sequences.into_iter().flatten().collect()
    }
}

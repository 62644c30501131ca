//! Records the longest step of the loop, which is one message and the frame after it.

use std::time::Duration;

use crate::platform::process::thread_time;

#[derive(Default)]
pub struct LongestStep {
    /// Processor time, so that a busy machine does not count.
    time: Duration,
    message: &'static str,
}

impl LongestStep {
    pub fn measure<T>(&mut self, message: &'static str, step: impl FnOnce() -> T) -> T {
        let started = thread_time();
        let result = step();
        let time = thread_time().saturating_sub(started);
        if time > self.time {
            *self = Self { time, message };
        }
        result
    }

    /// The benchmarks read this line.
    pub fn log(&self) {
        let (micros, on) = (self.time.as_micros(), self.message);
        tracing::info!(micros, on, "the longest step");
    }
}

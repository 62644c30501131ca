//! All code that is specific to the operating system, and all that is unsafe.

pub mod dirs;
pub mod process;
pub mod tty;

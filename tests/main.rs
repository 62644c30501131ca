//! End-to-end tests: the built binary in a terminal, on the real, pinned Pi. Only the model is scripted.

#![allow(clippy::unwrap_used)]

mod support;

mod children;
mod codemode;
mod delivery;
mod demo;
mod dialogs;
mod fidelity;
mod headless;
mod hosting;
mod steering;
mod terminal;

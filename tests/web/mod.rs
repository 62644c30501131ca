//! The browser view and the export. The tests that need Chromium run with `cargo test -- --ignored`.

mod api;
mod page;

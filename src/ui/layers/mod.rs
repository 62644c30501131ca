//! Views that open over the tiles and take the keyboard.

pub mod composer;
pub mod dashboard;
pub mod drawer;
pub mod help;
pub mod review;

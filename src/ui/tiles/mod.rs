//! What fills the layout's rectangles: Pi's terminal and the agents' panes.

pub mod agent;
pub mod pi;
pub mod scrollback;

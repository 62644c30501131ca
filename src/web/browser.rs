//! Opens the page in the user's browser.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::platform::{dirs, process as os};

/// A failure is not reported, because the user has the printed address.
pub fn open(url: &str) {
    let _ = try_to_open(url);
}

/// Other users can read a program's arguments, so the browser gets a private file that leads to the address.
fn try_to_open(url: &str) -> Result<()> {
    let words = opener().context("there is no browser")?;
    let (program, args) = words.split_first().context("there is no browser")?;
    let path = dirs::runtime()?.join("web.html");
    let mut file = dirs::private_file()
        .write(true)
        .truncate(true)
        .open(&path)?;
    write!(
        file,
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={url}"><a href="{url}">Open the agents</a>"#
    )?;
    let mut child = os::own_session(&mut Command::new(program))
        .args(args.iter().filter(|arg| *arg != "%s"))
        .arg(path)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

fn opener() -> Option<Vec<String>> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(browsers) = variable("BROWSER") {
        let first = browsers.split(':').next()?;
        return match which::which(first) {
            Ok(_) => Some(vec![first.into()]),
            Err(_) => shlex::split(first),
        };
    }
    let program = match () {
        _ if cfg!(target_os = "macos") => "open",
        _ if variable("WSL_DISTRO_NAME").is_some() => "wslview",
        _ => variable("DISPLAY")
            .or_else(|| variable("WAYLAND_DISPLAY"))
            .map(|_| "xdg-open")?,
    };
    Some(vec![program.into()])
}

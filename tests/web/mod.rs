//! The browser view.

/// Makes tests from a function that takes a [`Device`]. They cover both browsers and both sizes.
macro_rules! on_desktop_and_phone {
    ($(fn $name:ident($device:ident) $body:block)*) => {
        on_devices!([firefox_desktop Firefox false, chromium_phone Chromium true] $(fn $name($device) $body)*);
    };
}

/// For a test of the layout, which can break in one browser at one size.
macro_rules! in_each_browser_at_each_size {
    ($($test:tt)*) => {
        on_devices!([chromium_desktop Chromium false, chromium_phone Chromium true,
            firefox_desktop Firefox false, firefox_phone Firefox true] $($test)*);
    };
}

macro_rules! on_devices {
    (@ [$($test:ident $kind:ident $is_phone:literal),*]) => {$(
        #[test]
        #[ignore = "needs chromium and firefox"]
        fn $test() {
            run(Device { kind: BrowserKind::$kind, is_phone: $is_phone });
        }
    )*};
    ($devices:tt $(fn $name:ident($device:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn run($device: Device) $body

            on_devices!(@ $devices);
        }
    )*};
}

mod api;
mod backends;
mod changes;
mod facts;
mod page;
mod places;

use crate::support::*;

const MESSAGE: &str = "textarea[aria-label=Message]";

fn open_on(rig: &Rig, device: Device) -> (Web, Browser) {
    let web = rig.web(&[]);
    let page = Browser::open_on(device, &web.url);
    (web, page)
}

fn value_of(page: &Browser, selector: &str) -> Value {
    page.with(selector, "", "inputValue()")
}

#[track_caller]
fn listed(rig: &Rig) -> Vec<Value> {
    serde_json::from_str(&rig.run("agents list --json").1).unwrap()
}

/// Starts an agent for the user, and gives its first request.
#[track_caller]
fn start(rig: &Rig, name: &str, flags: &str) -> Turn {
    rig.sh(
        "project",
        &format!("'{BINARY}' agents start --name {name} {flags} 'task {name}'"),
    );
    rig.model.agent(name)
}

/// The server gets the next two actions, and the page does not hear of that.
fn lose_answers(page: &Browser) {
    page.run(
        "await page.evaluate(() => {
            let [real, left] = [window.fetch.bind(window), 2];
            window.isLosing = true;
            window.fetch = async (...args) => {
                const response = await real(...args);
                if (!args[0].endsWith('/actions')) return response;
                if (--left === 0) [window.fetch, window.isLosing] = [real, false];
                throw new TypeError('the connection broke');
            };
        })",
    );
}

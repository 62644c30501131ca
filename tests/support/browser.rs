//! Chromium and Firefox, driven by Playwright.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use super::{PI, Value, json, npm_install, shared};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BrowserKind {
    #[default]
    Chromium,
    Firefox,
}

#[derive(Clone, Copy, Default)]
pub struct Device {
    pub kind: BrowserKind,
    pub is_phone: bool,
}

/// A running browser. It exits with the tests, because its input then ends.
struct Driver {
    kind: BrowserKind,
    process: Child,
    outcomes: BufReader<ChildStdout>,
}

/// A browser takes longer to start than most of these tests take to run, so the next test gets it.
static IDLE: Mutex<Vec<Driver>> = Mutex::new(Vec::new());

impl Driver {
    fn take(kind: BrowserKind) -> Self {
        let idle = (IDLE.lock().unwrap())
            .extract_if(.., |driver| driver.kind == kind)
            .next();
        idle.unwrap_or_else(|| Self::start(kind))
    }

    fn start(kind: BrowserKind) -> Self {
        let program = match kind {
            BrowserKind::Chromium => which::which("chromium"),
            BrowserKind::Firefox => which::which("firefox-esr").or(which::which("firefox")),
        };
        let program = program.expect("these tests need Chromium and Firefox on PATH");
        let folder = "tests/fixtures/browser";
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let mut process = Command::new(&PI[0])
            .arg("--no-warnings")
            .args([script.join("driver.ts"), npm_install(folder), program])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", shared("browser-home"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let outcomes = BufReader::new(process.stdout.take().unwrap());
        Self {
            kind,
            process,
            outcomes,
        }
    }

    #[track_caller]
    fn ask(&mut self, request: Value) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.outcomes.read_line(&mut line).unwrap();
        let mut outcome: Value = serde_json::from_str(&line).unwrap();
        let problems = outcome["problems"].as_array().unwrap().iter();
        let problems = Vec::from_iter(problems.filter_map(Value::as_str));
        assert!(problems.is_empty(), "{request}\n{}", problems.join("\n"));
        outcome["value"].take()
    }
}

/// One tab, with a cache and storage of its own. Any error in the page, and anything that its security policy blocks,
/// fails the test.
pub struct Browser {
    device: Device,
    driver: Option<RefCell<Driver>>,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        Self::open_on(Device::default(), url)
    }

    pub fn open_on(device: Device, url: &str) -> Self {
        let mut driver = Driver::take(device.kind);
        driver.ask(json!({ "open": if device.is_phone { "phone" } else { "desktop" } }));
        let driver = Some(driver.into());
        let browser = Self { device, driver };
        browser.go(url);
        browser
    }

    /// Runs Playwright code, which has `page` and `seen.requests` in scope.
    #[track_caller]
    pub fn run(&self, code: &str) -> Value {
        let driver = self.driver.as_ref().unwrap();
        driver.borrow_mut().ask(json!({ "run": code }))
    }

    #[track_caller]
    pub fn go(&self, url: &str) {
        self.run(&format!("await page.goto({})", json!(url)));
    }

    /// Calls a method on the first visible element that has this selector and holds this text.
    #[track_caller]
    pub fn with(&self, selector: &str, text: &str, call: &str) -> Value {
        let filter = json!({ "hasText": text, "visible": true });
        let locator = format!("page.locator({}).filter({filter}).first()", json!(selector));
        self.run(&format!("return await {locator}.{call}"))
    }

    /// Returns the element's whole text.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) -> String {
        let text = self.with(selector, text, "innerText()");
        text.as_str().unwrap().into()
    }

    #[track_caller]
    pub fn wait_without(&self, selector: &str, text: &str) {
        self.with(selector, text, "waitFor({ state: 'detached' })");
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        self.with(
            selector,
            text,
            if self.has_touch() { "tap()" } else { "click()" },
        );
    }

    /// Playwright cannot tap in Firefox.
    pub fn has_touch(&self) -> bool {
        self.device.is_phone && self.device.kind == BrowserKind::Chromium
    }

    /// Waits until this function body returns something true in the page.
    #[track_caller]
    pub fn until(&self, body: &str) {
        self.run(&format!(
            "for (const end = Date.now() + 30_000; !(await page.evaluate(() => {{ {body} }})); await page.waitForTimeout(30))
                if (Date.now() > end) throw new Error('it has not happened');"
        ));
    }

    /// Selects the first such text in the element.
    #[track_caller]
    pub fn select(&self, selector: &str, text: &str) {
        let select = "(root, text) => {
            const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
            while (walker.nextNode() && !walker.currentNode.data.includes(text));
            const [node, at] = [walker.currentNode, walker.currentNode.data.indexOf(text)];
            getSelection().setBaseAndExtent(node, at, node, at + text.length);
        }";
        self.with(
            selector,
            text,
            &format!("evaluate({select}, {})", json!(text)),
        );
    }

    pub fn selection(&self) -> Value {
        self.run("return page.evaluate(() => getSelection().toString())")
    }

    /// The controls that no scrolling brings onto the screen, and the parts that have no room to be read.
    pub fn out_of_reach(&self) -> Value {
        self.run(
            "return page.evaluate(() => {
                const all = (selector) => [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
                const isHidden = (control) => {
                    control.scrollIntoView({ block: 'center', inline: 'nearest' });
                    const { left, right, top, bottom } = control.getBoundingClientRect();
                    const hit = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
                    return left < -1 || right > innerWidth + 1 || !(control.contains(hit) || hit?.contains(control) && hit.matches('label'));
                };
                const hidden = all('a, button, input, select, textarea').filter(isHidden);
                const cramped = all('.panel .scroller').filter((part) => part.clientHeight < 70);
                const wide = document.documentElement.scrollWidth > innerWidth ? [document.body] : [];
                return [...hidden, ...cramped, ...wide].map((one) => one.outerHTML.slice(0, 100));
            })",
        )
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.with(selector, "", &format!("fill({})", json!(text)));
    }

    /// Keys are separated by spaces, and named as Playwright names them.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        for key in keys.split(' ') {
            self.run(&format!("await page.keyboard.press({})", json!(key)));
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let mut driver = self.driver.take().unwrap().into_inner();
        // After a failure the browser may be broken. It exits when its driver is dropped.
        if !std::thread::panicking() {
            driver.ask(json!({ "close": true }));
            IDLE.lock().unwrap().push(driver);
        }
    }
}

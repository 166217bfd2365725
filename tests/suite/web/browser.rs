//! Headless Chromium, driven over WebDriver. An error in a script fails the test.

use crate::support::{
    Scratch,
    nodes::{tool, wait_for},
};
use serde_json::{Value, json};
use std::{
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};
use substate_tests::{HTTP, LocalNode, post};

/// WebDriver's name for the id of an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// This only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(90);

fn control(label: &str) -> String {
    let has_label = format!("starts-with(normalize-space(), '{label}') or @title='{label}'");
    format!(
        "//*[self::a or self::button or self::summary][{has_label}][not(ancestor-or-self::*[@hidden])]"
    )
}

pub(super) struct Browser {
    session: String,
    _driver: LocalNode,
}

impl Browser {
    pub(super) fn start(scratch: &Scratch) -> Self {
        let mut command = Command::new(tool("chromedriver"));
        command.arg("--port=0").env("HOME", scratch.path("")).env("TMPDIR", scratch.path(""));
        let driver = LocalNode::start(&mut command, &scratch.path(""), |line| {
            Some(line.split_once("successfully on port ")?.1)
        })
        .unwrap();
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--hide-scrollbars",
            "--window-size=1280,1100",
        ];
        let wanted = json!({ "goog:chromeOptions": { "args": args, "prefs": { "download.default_directory": scratch.path("") } }, "goog:loggingPrefs": { "browser": "ALL" } });
        let answer = post(
            &format!("{}/session", driver.url),
            &json!({ "capabilities": { "alwaysMatch": wanted } }),
        )
        .unwrap();
        let id = answer["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{answer}"));
        Self { session: format!("{}/session/{id}", driver.url), _driver: driver }
    }

    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body).unwrap()["value"].take()
    }

    pub(super) fn open(&self, url: &str) {
        self.command("url", json!({ "url": url }));
    }

    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.command(
            "execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    fn text(&self) -> String {
        self.evaluate("document.body.innerText").as_str().unwrap_or_default().to_owned()
    }

    /// Waits until the page says all of these things.
    #[track_caller]
    pub(super) fn shows(&self, phrases: &[&str]) {
        for phrase in phrases {
            let start = Instant::now();
            while !self.text().contains(phrase) {
                assert!(start.elapsed() < PATIENCE, "no {phrase:?} in:\n{:.3000}", self.text());
                sleep(Duration::from_millis(20));
            }
        }
    }

    /// Requires that the page does not say this now.
    #[track_caller]
    pub(super) fn lacks(&self, phrase: &str) {
        let text = self.text();
        assert!(!text.contains(phrase), "{phrase:?} is in:\n{text:.3000}");
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub(super) fn until(&self, condition: &str) {
        wait_for(condition, || (self.evaluate(condition) == true).then_some(()));
    }

    fn find(&self, xpath: &str) -> Option<Value> {
        let found = self.command("element", json!({ "using": "xpath", "value": xpath }));
        found.get(ELEMENT).is_some().then_some(found)
    }

    /// Does something to an element, once it is there and stays there for long enough.
    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: Value) {
        wait_for(xpath, || {
            let path = format!("element/{}/{action}", self.find(xpath)?[ELEMENT].as_str()?);
            self.command(&path, body.clone()).is_null().then_some(())
        });
    }

    /// Clicks the first link, button or fold whose text starts in this way, or whose title it is.
    #[track_caller]
    pub(super) fn click(&self, label: &str) {
        // An alert covers the foot of the window.
        let found = format!("document.evaluate({}, document).iterateNext()", json!(control(label)));
        self.evaluate(&format!("{found}?.scrollIntoView({{ block: 'center' }})"));
        self.act(&control(label), "click", json!({}));
    }

    /// Works the mouse over a control. Each press lasts so long, and so does the pause after it.
    #[track_caller]
    pub(super) fn press(&self, label: &str, presses: usize, milliseconds: u64) {
        let origin = wait_for(label, || self.find(&control(label)));
        let script = "arguments[0].scrollIntoView({ block: 'center' })";
        self.command("execute/sync", json!({ "script": script, "args": [origin] }));
        let pause = json!({ "type": "pause", "duration": milliseconds });
        let mut actions = vec![json!({ "type": "pointerMove", "origin": origin, "x": 0, "y": 0 })];
        for _ in 0..presses {
            let button = |kind| json!({ "type": kind, "button": 0 });
            actions.extend([
                button("pointerDown"),
                pause.clone(),
                button("pointerUp"),
                pause.clone(),
            ]);
        }
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": actions });
        self.command("actions", json!({ "actions": [mouse] }));
    }

    /// Replaces the text of the last field with a name. `\n` is the Enter key.
    #[track_caller]
    pub(super) fn fill(&self, name: &str, text: &str) {
        let input = format!("(//*[self::input or self::textarea][@name='{name}'])[last()]");
        self.act(&input, "clear", json!({}));
        self.act(&input, "value", json!({ "text": text }));
    }

    /// Chooses an option of the last menu with a name that has it.
    #[track_caller]
    pub(super) fn choose(&self, name: &str, option: &str) {
        let options = format!("//select[@name='{name}']/option[starts-with(., '{option}')]");
        self.act(&format!("({options})[last()]"), "click", json!({}));
    }

    /// Adds a key to the editor's last step.
    #[track_caller]
    pub(super) fn add_to_step(&self, key: &str) {
        let option = format!("(//*[@class='item step'])[last()]//option[.='{key}']");
        self.act(&option, "click", json!({}));
    }

    #[track_caller]
    pub(super) fn upload(&self, name: &str, file: &Path) {
        self.act(&format!("(//input[@name='{name}'])[last()]"), "value", json!({ "text": file }));
    }

    /// The value of the first field with a name.
    pub(super) fn value(&self, name: &str) -> Value {
        self.evaluate(&format!("document.querySelector('[name=\"{name}\"]').value"))
    }

    /// `back`, `refresh`, `alert/accept` or `alert/dismiss`.
    #[track_caller]
    pub(super) fn ask_for(&self, action: &str) {
        assert_eq!(self.command(action, json!({})), Value::Null);
    }

    /// Takes on a screen of this width, and a light or a dark scheme.
    pub(super) fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({ "width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": false });
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        for (name, params) in [("setDeviceMetricsOverride", screen), ("setEmulatedMedia", media)] {
            let call = json!({ "cmd": format!("Emulation.{name}"), "params": params });
            self.command("goog/cdp/execute", call);
        }
    }

    /// Errors on the console since the last call, but for refused requests.
    fn script_errors(&self) -> Vec<Value> {
        let mut log =
            self.command("se/log", json!({ "type": "browser" })).as_array().unwrap().clone();
        log.retain(|entry| entry["level"] == "SEVERE" && entry["source"] != "network");
        log
    }

    /// Saves the window under `target/tmp/screenshots`.
    pub(super) fn screenshot(&self, name: &str) {
        let answer = HTTP.get(format!("{}/screenshot", self.session)).call().unwrap();
        let answer: Value = serde_json::from_reader(answer.into_body().into_reader()).unwrap();
        let image = base64::Engine::decode(
            &base64::prelude::BASE64_STANDARD,
            answer["value"].as_str().unwrap(),
        );
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(name).with_extension("png"), image.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let errors = if std::thread::panicking() { Vec::new() } else { self.script_errors() };
        // This ends Chromium, which would outlive its driver.
        let _ = HTTP.delete(&self.session).call();
        assert!(errors.is_empty(), "{errors:#?}");
    }
}

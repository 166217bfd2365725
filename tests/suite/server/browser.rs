//! Headless Chromium, driven over WebDriver.

use crate::support::{
    Scratch,
    nodes::{tool, wait_for},
};
use serde_json::{Value, json};
use std::{path::Path, process::Command};
use substate_tests::{HTTP, LocalNode, post};

/// WebDriver's name for the id of an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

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

    /// Waits until the page says all of these things.
    #[track_caller]
    pub(super) fn shows(&self, phrases: &[&str]) {
        for phrase in phrases {
            wait_for(phrase, || {
                self.evaluate("document.body.innerText").as_str()?.contains(phrase).then_some(())
            });
        }
    }

    /// Does something to an element, once it is there and stays there for long enough.
    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: Value) {
        wait_for(xpath, || {
            let found = self.command("element", json!({ "using": "xpath", "value": xpath }));
            self.command(&format!("element/{}/{action}", found[ELEMENT].as_str()?), body.clone())
                .is_null()
                .then_some(())
        });
    }

    #[track_caller]
    pub(super) fn click(&self, label: &str) {
        self.act(
            &format!("//*[self::a or self::button or self::option][normalize-space()='{label}']"),
            "click",
            json!({}),
        );
    }

    /// Replaces the text of the last input with a name. `\n` is the Enter key.
    #[track_caller]
    pub(super) fn fill(&self, name: &str, text: &str) {
        let input = format!("(//input[@name='{name}'])[last()]");
        self.act(&input, "clear", json!({}));
        self.act(&input, "value", json!({ "text": text }));
    }

    #[track_caller]
    pub(super) fn upload(&self, name: &str, file: &Path) {
        self.act(&format!("//input[@name='{name}']"), "value", json!({ "text": file }));
    }

    /// Errors on the console since the last call, but for refused requests.
    pub(super) fn script_errors(&self) -> Vec<Value> {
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
        // This ends Chromium, which would outlive its driver.
        let _ = HTTP.delete(&self.session).call();
    }
}

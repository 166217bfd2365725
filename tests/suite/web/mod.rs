//! The web page, in a real browser.

mod browser;
mod editor;
mod jobs;
mod mainnet;

use crate::support::{Scratch, nodes::wait_for, repository};
use browser::Browser;
use std::fs;
use substate_tests::Service;

impl Scratch {
    fn browse(&self, server: &Service, path: &str) -> Browser {
        let browser = Browser::start(self);
        browser.open(&format!("{}/#/{path}", server.0.url));
        browser
    }

    /// The text of a file that the browser is saving.
    fn downloaded(&self, name: &str) -> String {
        wait_for(name, || fs::read_to_string(self.path(name)).ok().filter(|text| !text.is_empty()))
    }
}

#[test]
fn every_schedule_in_the_repository_is_offered() {
    let scratch = Scratch::new();
    let server = scratch.serve("");
    let offered = server.get("/v1/server")["schedules"].take();
    for file in fs::read_dir(repository("config/schedules")).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        assert!(offered.as_array().unwrap().contains(&name.replace(".toml", "").into()), "{name}");
        let text = server.text(&format!("/web/schedules/{name}"));
        assert_eq!(text, fs::read_to_string(file.path()).unwrap());
    }
}

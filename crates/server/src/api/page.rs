//! The web page's files, which are built into the program.

use super::Api;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Pairs each name with the content of its file under `web`.
macro_rules! files {
    ($folder:literal, $extension:literal: $($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../web/", $folder, $name, $extension)))),+]
    };
}

const SCRIPTS: &[(&str, &str)] = files!("", ".js":
    "archive/account", "archive/block", "archive/contents", "archive/entries", "archive/search",
    "base/alerts", "base/controls", "base/dom", "base/format", "base/json", "base/links",
    "base/lists", "base/paging", "base/router", "base/server", "base/token", "editor/contracts",
    "editor/draft", "editor/entries", "editor/keeping", "editor/keys", "editor/lines",
    "editor/literal", "editor/running", "editor/sheet", "editor/view", "jobs/fields", "jobs/form",
    "jobs/job", "jobs/list", "jobs/matching", "jobs/row", "jobs/rows", "jobs/schema", "jobs/standing",
    "jobs/values", "main", "report/cells", "report/charts", "report/sections",
    "transaction/call_line", "transaction/changes", "transaction/comparison", "transaction/flame",
    "transaction/hex", "transaction/labels", "transaction/movements", "transaction/names",
    "transaction/tree", "transaction/view",
);

/// The proposals that come with the program.
pub(super) const SCHEDULES: &[(&str, &str)] = files!("schedules/", ".toml":
    "eip-1108", "eip-1884", "eip-3529", "eip-7623", "eip-7825-and-7883", "eip-7904", "eip-7976",
    "eip-8037", "eip-8038",
);

pub(super) fn add_routes(api: &mut Api) {
    api.file("/", "text/html; charset=utf-8", include_str!("../../web/index.html"));
    api.file("/web/style.css", "text/css; charset=utf-8", include_str!("../../web/style.css"));
    for (name, script) in SCRIPTS {
        api.file(&format!("/web/{name}.js"), SCRIPT, *script);
    }
    for (name, schedule) in SCHEDULES {
        api.file(&format!("/web/schedules/{name}.toml"), "application/toml", *schedule);
    }
}

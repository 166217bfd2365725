//! The Parquet tables, as DuckDB reads them.

mod files;
mod values;

use crate::support::{Scratch, repository};
use serde_json::Value;
use std::fs;

const EXPORT: [&str; 4] = ["export", "--format", "parquet", "tables"];

impl Scratch {
    /// The rows of a query, in which `{calls}` stands for the table of that name.
    #[track_caller]
    fn query(&self, sql: &str) -> Vec<Value> {
        let sql = sql.replace('{', "'tables/").replace('}', ".parquet'");
        serde_json::from_str(&self.tool_output("duckdb", &["-json", "-c", &sql])).unwrap()
    }

    /// The one value of a query, as text.
    #[track_caller]
    fn answer(&self, sql: &str) -> String {
        let rows = self.query(&format!("select ({sql})::varchar as answer"));
        rows[0]["answer"].as_str().unwrap().into()
    }
}

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn the_example_queries_have_their_answers() {
    let scratch = Scratch::new();
    scratch.json(&["demo"]);
    scratch.json(&[&EXPORT[..], &["--archive", "substate-demo/archive"]].concat());
    let files = fs::read_dir(repository("examples/queries")).unwrap().map(|it| it.unwrap().path());
    let queries = Vec::from_iter(files.filter(|path| path.extension().unwrap() == "sql"));
    assert!(queries.len() >= 3);
    for query in queries {
        let answer = scratch.tool_output("duckdb", &["-csv", "-f", query.to_str().unwrap()]);
        assert_eq!(answer, fs::read_to_string(query.with_extension("csv")).unwrap(), "{query:?}");
    }
}

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn each_column_is_documented_with_its_type_whatever_is_selected() {
    let scratch = Scratch::with_sample(200);
    // A plain transfer has no logs, no slots and no code.
    scratch.json(&[&EXPORT[..], &["--kind", "transfer", "--sample", "1"]].concat());
    let page = fs::read_to_string(repository("docs/tables.md")).unwrap();
    let section = |name: &str| {
        let mut sections = page.split("\n## ");
        sections.find(|text| text.lines().next().unwrap().contains(name)).unwrap()
    };
    let mut tables = 0;
    for entry in fs::read_dir(scratch.path("tables")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some(table) = name.strip_suffix(".parquet") else { continue };
        let text = [section("Keys"), section(&format!("`{table}`"))].concat();
        for column in scratch.query(&format!("describe from {{{table}}}")) {
            let name = column["column_name"].as_str().unwrap();
            let (name, kind) =
                match (name.rsplit_once('_'), column["column_type"].as_str().unwrap()) {
                    (Some((amount, "string")), "VARCHAR") | (Some((amount, "f64")), "DOUBLE") => {
                        (amount, "| amount")
                    }
                    (_, "DECIMAL(38,0)") if name.contains("gas") || name == "blob_base_fee" => {
                        (name, "| decimal")
                    }
                    (_, "DECIMAL(38,0)") => (name, "| amount"),
                    (_, "VARCHAR") => (name, "| text"),
                    (_, "UBIGINT") => (name, "| integer"),
                    (_, "BOOLEAN") => (name, "| boolean"),
                    other => panic!("{other:?}"),
                };
            let is_its_row =
                |line: &str| line.contains(&format!("`{name}`")) && line.contains(kind);
            assert!(text.lines().any(is_its_row), "{table}.{name} {kind}");
        }
        tables += 1;
    }
    assert_eq!(tables, 11);
}

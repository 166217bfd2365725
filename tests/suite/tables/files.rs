//! An export that is stopped, extended, or aimed at the wrong folder.

use super::EXPORT;
use crate::support::{Scratch, contents};
use std::fs;

const EVERYTHING: &str = "select (count(*), sum(hash(calls))) from {calls} calls";

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn an_export_in_parts_equals_one_that_is_whole() {
    let scratch = Scratch::with_sample(600);
    scratch.json(&EXPORT);
    let whole = scratch.answer(EVERYTHING);
    fs::remove_dir_all(scratch.path("tables")).unwrap();

    scratch.json(&[&EXPORT[..], &["--blocks", "10-20"]].concat());
    let first = scratch.path("tables/calls.parquet/00000010_to_00000020.parquet");
    let written = first.metadata().unwrap().modified().unwrap();
    scratch.json(&[&EXPORT[..], &["--blocks", "15-25"]].concat());
    // What a killed export leaves: a file that is half written, and one that the manifest does not list.
    scratch.write("tables/calls.parquet/.00000026_to_00000030.partial", "PAR1");
    fs::copy(&first, scratch.path("tables/calls.parquet/00000026_to_00000030.parquet")).unwrap();
    fs::remove_file(scratch.path("tables/logs.parquet/00000021_to_00000025.parquet")).unwrap();

    scratch.json(&EXPORT);
    assert_eq!(scratch.answer(EVERYTHING), whole);
    assert_eq!(first.metadata().unwrap().modified().unwrap(), written);
    assert_eq!(scratch.json(&EXPORT)["transactions"], 0);
}

#[test]
fn another_selection_chain_or_folder_is_refused_and_left_alone() {
    let scratch = Scratch::with_sample(100);
    scratch.json(&[&EXPORT[..], &["--blocks", "1-5"]].concat());
    let before = contents(&scratch.path("tables"));
    scratch.refuses(&[&EXPORT[..], &["--kind", "call"]].concat(), &["tables", "another selection"]);
    let tables = scratch.path("tables");
    let elsewhere = ["export", "--format", "parquet", tables.to_str().unwrap()];
    Scratch::with_sample(20_000).refuses(&elsewhere, &["another chain"]);
    assert!(contents(&tables) == before);
    scratch.refuses(&["export", "--format", "parquet", "substate-data"], &["substate-data"]);
}

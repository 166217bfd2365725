//! Tests of the whole product. They share one binary, because linking is slow.

mod analyses;
mod archive;
mod bundles;
mod chains;
mod cluster;
mod compaction;
mod conformance;
mod demo;
mod docs;
mod engine;
mod equality;
mod exchange;
mod faults;
mod frozen;
mod fuzz;
mod maintenance;
mod pitfalls;
mod regression;
mod rpc;
mod scenario;
mod selection;
mod server;
mod shards;
mod support;

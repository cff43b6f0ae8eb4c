//! What a user sees of a run: its files, tables, charts, findings and reports.

mod advise;
mod answer;
mod browser;
mod captures;
mod charts;
#[path = "../common/mod.rs"]
mod common;
mod document;
mod evidence;
mod files;
mod findings;
mod growth;
mod remedies;
mod reruns;
mod resident;
mod safety;
mod shards;
mod table;

/// Short-lived keys beside long-lived ones, with reads and refills: every chart has something.
const SMALL: &str = r#"{
  "description": "A small cache",
  "duration": "4s", "sample_every": "200ms",
  "keys": {
    "long": { "count": 5000, "ttl": "1h", "preload": true },
    "short": { "count": 3000, "ttl": "500ms", "jitter": "500ms", "preload": true }
  },
  "traffic": { "reads": { "keys": "short", "op": "get", "rate": 2000, "on_miss": "set" } }
}"#;

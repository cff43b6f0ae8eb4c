//! Helpers that several topics share.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sim::Result;
use sim::command::{Key, KeyHasher, Request};
use sim::workload::trace::TraceReader;
use sim::workload::{Input, Keying, RequestSource};
use tempfile::NamedTempFile;

use crate::common::User;

pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs/data").join(name)
}

pub fn unpacked(name: &str) -> Vec<u8> {
    zstd::decode_all(&std::fs::read(data(name)).unwrap()[..]).unwrap()
}

pub fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn keying() -> Keying {
    Keying::new(KeyHasher::new(1, false), 0, &[], 16)
}

pub fn key(name: impl AsRef<[u8]>) -> Key {
    KeyHasher::new(1, false).named(name.as_ref(), 0)
}

/// A trace's requests and description. `options` are as in a scenario.
pub fn read_with(trace: impl AsRef<[u8]>, options: Value) -> Result<(Vec<Request>, String)> {
    let (file, options) = (saved(trace), serde_json::from_value(options).unwrap());
    drain(TraceReader::open(&Input::new(file.path())?, &options, keying(), 1, None)?)
}

pub fn drain(mut reader: TraceReader) -> Result<(Vec<Request>, String)> {
    let mut requests = Vec::new();
    loop {
        let before = requests.len();
        reader.fill(&mut requests)?;
        if requests.len() == before {
            return Ok((requests, reader.describe().join("\n")));
        }
    }
}

pub fn read(trace: impl AsRef<[u8]>) -> Result<(Vec<Request>, String)> {
    read_with(trace, serde_json::json!({}))
}

pub fn requests(trace: impl AsRef<[u8]>) -> Vec<Request> {
    read(trace).unwrap().0
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}

/// The result of running `sim`.
pub struct Run {
    pub printed: String,
    user: User,
}

impl Run {
    pub fn new(arguments: &[&str], stdin: &[u8]) -> Self {
        let (user, arguments) = (User::new(), shlex::try_join(arguments.iter().copied()).unwrap());
        Self { printed: user.pipes(stdin, &format!("{arguments} --no-charts --out out")), user }
    }

    pub fn column(&self, file: &str, name: &str) -> Vec<f64> {
        let cells = self.user.column(&format!("out/{file}"), name);
        cells.iter().map(|cell| cell.parse().unwrap()).collect()
    }
}

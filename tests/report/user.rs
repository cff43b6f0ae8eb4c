//! Runs the program as a user would, in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use tempfile::TempDir;

/// Short-lived keys beside long-lived ones, with reads and refills: every chart has something.
pub const SMALL: &str = r#"{
  "description": "A small cache",
  "duration": "4s", "sample_every": "200ms",
  "keys": {
    "long": { "count": 5000, "ttl": "1h", "preload": true },
    "short": { "count": 3000, "ttl": "500ms", "jitter": "500ms", "preload": true }
  },
  "traffic": { "reads": { "keys": "short", "op": "get", "rate": 2000, "on_miss": "set" } }
}"#;

pub struct User(TempDir);

impl User {
    /// A user who has saved this scenario as `mine.json`.
    pub fn with(scenario: &str) -> Self {
        let user = Self(TempDir::new().unwrap());
        user.write("mine.json", scenario);
        user
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The program with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sim"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// What a command that must succeed prints.
    pub fn sim(&self, arguments: &str) -> String {
        let done = self.command(arguments).assert().success();
        String::from_utf8(done.get_output().stdout.clone()).unwrap()
    }

    /// Runs `mine.json`, with further arguments.
    pub fn run(&self, arguments: &str) -> String {
        self.sim(&format!("--scenario mine.json {arguments}"))
    }

    /// Expects a command to end with this status and to say `why`.
    #[track_caller]
    pub fn is_refused(&self, arguments: &str, status: i32, why: &str) {
        let done = self.command(arguments).assert().code(status);
        let message = String::from_utf8_lossy(&done.get_output().stderr);
        assert!(message.contains(why), "{message}");
    }

    /// The cells of a CSV file's column.
    pub fn column(&self, file: &str, title: &str) -> Vec<String> {
        let mut csv = csv::Reader::from_path(self.path(file)).unwrap();
        let column = csv.headers().unwrap().iter().position(|it| it == title).unwrap();
        csv.records().map(|record| record.unwrap()[column].to_owned()).collect()
    }

    /// Every file under a folder, hidden ones too.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let root = self.path(folder);
        let paths = glob::glob(&format!("{}/**/*", root.display())).unwrap().map(Result::unwrap);
        let name = |path: &Path| path.strip_prefix(&root).unwrap().display().to_string();
        paths.filter(|path| path.is_file()).map(|it| (name(&it), fs::read(&it).unwrap())).collect()
    }
}

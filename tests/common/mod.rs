//! Runs the program as a user would, in a folder of its own.

// Each test binary uses a part of this.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use assert_cmd::assert::OutputAssertExt;
use tempfile::TempDir;

pub struct User(TempDir);

impl User {
    /// A user with an empty folder.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A user who has saved this scenario as `mine.json`.
    pub fn with(scenario: &str) -> Self {
        let user = Self::new();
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

    /// The program with these arguments, which are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sim"));
        command.current_dir(self.0.path()).args(shlex::split(arguments).unwrap());
        command
    }

    /// What a command that must succeed prints.
    pub fn sim(&self, arguments: &str) -> String {
        let done = self.command(arguments).assert().success();
        String::from_utf8(done.get_output().stdout.clone()).unwrap()
    }

    /// All that a command that must succeed prints, notes too, when it is fed this input.
    pub fn pipes(&self, input: impl Into<Vec<u8>>, arguments: &str) -> String {
        let mut command = assert_cmd::Command::from_std(self.command(arguments));
        both_streams(command.write_stdin(input).assert().success().get_output())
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

    /// What a command that must end with this status prints.
    #[track_caller]
    pub fn sees(&self, arguments: &str, status: i32) -> String {
        let done = self.command(arguments).assert().code(status);
        both_streams(done.get_output()).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Expects a command to end with this status and to say `words`, however they are spaced.
    #[track_caller]
    pub fn is_told(&self, arguments: &str, status: i32, words: &str) {
        let text = self.sees(arguments, status);
        assert!(text.contains(words), "{text}");
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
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

fn both_streams(output: &Output) -> String {
    String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap()
}

//! The questions that have a yes, a no or one number for an answer: `sim check` and `sim tune`.

mod baselines;
mod bounds;
mod claims;
mod tuning;
#[allow(dead_code)]
#[path = "../report/user.rs"]
mod user;

use assert_cmd::assert::OutputAssertExt;

impl user::User {
    /// What a command that must end with this status prints. Its arguments may be quoted.
    #[track_caller]
    fn sees(&self, arguments: &str, status: i32) -> String {
        let done = self.command("").args(shlex::split(arguments).unwrap()).assert().code(status);
        let output = done.get_output();
        let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Expects a command to end with this status and to say `words`, however they are spaced.
    #[track_caller]
    fn is_told(&self, arguments: &str, status: i32, words: &str) {
        let text = self.sees(arguments, status);
        assert!(text.contains(words), "{text}");
    }

    fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }
}

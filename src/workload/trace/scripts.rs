//! Restores the writes that a full server refused inside scripts, which MONITOR leaves out.
//!
//! If a script has always begun with a write that adds memory, and then runs without a single
//! command, that write was refused. It is made again from the script's last whole run, with the new
//! keys and arguments, so that the simulated server can accept or refuse it.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::command::{CommandSpec, Effect, Words};

/// The runs that must have begun with such a write.
const LEAST_RUNS: u32 = 8;
/// Some clients make a new script for each call.
const MOST_SCRIPTS: usize = 4096;
/// The words before a call's keys: its name, the script and the number of keys.
const FIRST_KEY: usize = 3;

#[derive(Default)]
pub(super) struct Scripts {
    /// By the hash of their text or name. None for those that may begin otherwise.
    habits: FxHashMap<u64, Option<Habit>>,
    /// The latest script and its call, until its first command comes.
    begun: Option<(u64, Words)>,
}

/// A script's last run that began with a write.
#[derive(Default)]
struct Habit {
    call: Words,
    write: Words,
    runs: u32,
}

impl Scripts {
    /// Notes a call of EVAL, EVALSHA or FCALL.
    pub fn begin(&mut self, call: &[&[u8]]) {
        let Some(script) = call.get(1) else { return };
        if self.habits.len() > MOST_SCRIPTS {
            self.habits.clear();
        }
        let id = xxh3_64(script);
        let new = || (!branches_before_first_command(script)).then(Habit::default);
        if self.habits.entry(id).or_insert_with(new).is_some() {
            self.begun = Some((id, Words::new(call)));
        }
    }

    /// Whether the latest line was a script's call that may have been refused.
    #[inline]
    pub fn has_begun(&self) -> bool {
        self.begun.is_some()
    }

    /// Notes the first command of that script.
    pub fn follow(&mut self, spec: Option<&CommandSpec>, command: &[&[u8]]) {
        let Some((id, call)) = self.begun.take() else { return };
        let runs = self.habits.remove(&id).flatten().map_or(0, |habit| habit.runs);
        let habit = || Habit { call, write: Words::new(command), runs: runs.saturating_add(1) };
        self.habits.insert(id, spec.is_some_and(|spec| spec.effect == Effect::Grows).then(habit));
    }

    /// Notes that it had no command, and gives the write that was refused, if one was.
    pub fn refused_write(&mut self) -> Option<Words> {
        let (id, call) = self.begun.take()?;
        let known = self.habits.get_mut(&id)?;
        // The first EVALSHA of a script often fails, because the server does not have it yet.
        known.take_if(|habit| (1..LEAST_RUNS).contains(&habit.runs));
        let habit = known.as_ref().filter(|it| it.call.iter().len() == call.iter().len())?;
        let mut now = FxHashMap::default();
        for (then, word) in habit.call.iter().zip(call.iter()).skip(FIRST_KEY) {
            now.entry(then).or_insert(word);
        }
        let words = habit.write.iter().map(|word| now.get(word).copied().unwrap_or(word));
        Some(Words::new(&Vec::from_iter(words)))
    }
}

/// Whether a script's text shows that it may end without a command.
fn branches_before_first_command(script: &[u8]) -> bool {
    let words = script.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let mut before = words.take_while(|word| !matches!(*word, b"call" | b"pcall"));
    before.any(|word| matches!(word, b"if" | b"for" | b"while" | b"and" | b"function"))
}

//! Restores the writes that a full server refused inside scripts, which MONITOR leaves out.
//!
//! If a script has always begun with a write that adds memory, and then runs without a single
//! command, that write was refused. The commands of an earlier run are then played with the new keys
//! and arguments, so that the simulated server can accept or refuse them.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::command::{CommandSpec, Effect, Words};

/// The runs that must have begun with such a write. The longest of them is the one played again.
const LEAST_RUNS: u32 = 8;
/// Some clients make a new script for each call.
const MOST_SCRIPTS: usize = 4096;
/// Any later commands of a run are not kept.
const MOST_COMMANDS: usize = 64;
/// The words before a call's keys: its name, the script and the number of keys.
const FIRST_KEY: usize = 3;

#[derive(Default)]
pub(super) struct Scripts {
    /// By the hash of their text or name. None for those that may begin otherwise.
    habits: FxHashMap<u64, Option<Habit>>,
    /// The latest script and what it has done so far, if that may be needed.
    running: Option<(u64, Run)>,
}

#[derive(Default)]
struct Habit {
    longest: Run,
    runs: u32,
}

#[derive(Default)]
struct Run {
    call: Words,
    commands: Vec<Words>,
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
            self.running = Some((id, Run { call: Words::new(call), commands: Vec::new() }));
        }
    }

    /// Whether it must be told of the next line.
    #[inline]
    pub fn is_following(&self) -> bool {
        self.running.is_some()
    }

    /// Notes a command of the latest script.
    pub fn follow(&mut self, spec: Option<&CommandSpec>, command: &[&[u8]]) {
        let Some((id, run)) = &mut self.running else { return };
        let habit = self.habits.entry(*id).or_default();
        if run.commands.is_empty() && spec.is_none_or(|spec| spec.effect != Effect::Grows) {
            *habit = None;
        }
        if habit.as_ref().is_none_or(|habit| habit.runs >= LEAST_RUNS) {
            self.running = None;
        } else if run.commands.len() < MOST_COMMANDS {
            run.commands.push(Words::new(command));
        }
    }

    /// Notes that the latest script has ended. Gives its commands if it was refused.
    pub fn end(&mut self) -> Option<Vec<Words>> {
        let (id, run) = self.running.take()?;
        let known = self.habits.get_mut(&id)?;
        if !run.commands.is_empty() {
            let habit = known.as_mut()?;
            habit.runs += 1;
            if run.commands.len() >= habit.longest.commands.len() {
                habit.longest = run;
            }
            return None;
        }
        // The first EVALSHA of a script often fails, because the server does not have it yet.
        known.take_if(|habit| (1..LEAST_RUNS).contains(&habit.runs));
        let earlier = &known.as_ref()?.longest;
        (earlier.call.iter().len() == run.call.iter().len()).then(|| earlier.again_for(&run.call))
    }
}

impl Run {
    /// Its commands, with the keys and arguments of another call in place of its own.
    fn again_for(&self, call: &Words) -> Vec<Words> {
        let mut now = FxHashMap::default();
        for (then, word) in self.call.iter().zip(call.iter()).skip(FIRST_KEY) {
            now.entry(then).or_insert(word);
        }
        let again = |command: &Words| {
            let words = command.iter().map(|word| now.get(word).copied().unwrap_or(word));
            Words::new(&Vec::from_iter(words))
        };
        self.commands.iter().map(again).collect()
    }
}

/// Whether a script's text shows that it may end without a command.
pub(crate) fn branches_before_first_command(script: &[u8]) -> bool {
    let words = script.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let mut before = words.take_while(|word| !matches!(*word, b"call" | b"pcall"));
    before.any(|word| matches!(word, b"if" | b"for" | b"while" | b"and" | b"function"))
}

//! Replaces names and values with pseudonyms that the simulator treats as it would the originals.
//!
//! All come from a hash with a random salt that is never stored, so the files of one `Pseudonyms`
//! agree with each other, and with no others.

mod capture;
mod grammar;
mod payload;
mod salt;
mod scores;
#[cfg(test)]
mod tests;
mod words;

use std::io::Read;
use std::ops::RangeInclusive;

use self::grammar::Role;
use self::salt::{Domain, Salt};
use self::scores::{ScoreSet, Scores};
use super::patterns::{NameSample, Patterns, Pseudonym, escaped};
use super::trace::each_command;
use crate::Result;
use crate::command::slot_of_name;
use crate::units::UnixMillis;

/// What must be seen before any pseudonym is given: the names, for their patterns, and the scores,
/// for their order.
#[derive(Default)]
pub(crate) struct Names {
    sample: NameSample,
    scores: ScoreSet,
}

impl Names {
    pub fn add(&mut self, name: &[u8]) {
        self.sample.add(name);
    }

    /// Notes a score of a sorted set.
    pub fn add_score(&mut self, score: f64) {
        self.scores.add(score);
    }

    /// Notes the keys and scores in the output of MONITOR.
    pub fn add_capture(&mut self, capture: impl Read) -> Result<()> {
        each_command(capture, |line| {
            for (role, word) in grammar::roles(line.words).into_iter().zip(line.words) {
                match role {
                    Role::Key => self.add(word),
                    Role::Score => {
                        scores::bound(word).into_iter().for_each(|(_, it)| self.add_score(it));
                    }
                    Role::Payload => {
                        payload::scores_in(word).into_iter().for_each(|it| self.add_score(it));
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }
}

/// Gives the pseudonyms of one folder.
pub(crate) struct Pseudonyms {
    salt: Salt,
    patterns: Patterns,
    /// Those of the patterns, in ASCII.
    labels: Vec<Vec<u8>>,
    scores: Scores,
}

impl Pseudonyms {
    /// For names that were in use at these times.
    pub fn new(names: Names, times: RangeInclusive<UnixMillis>) -> Result<Self> {
        Ok(Self::salted(Salt::random()?, names, times))
    }

    fn salted(salt: Salt, names: Names, times: RangeInclusive<UnixMillis>) -> Self {
        let scores = Scores::new(names.scores, *times.end());
        let patterns = Patterns::find(&[&names.sample], &[times]);
        let labels = patterns.list().iter().map(|it| escaped(it.label.as_bytes())).collect();
        Self { salt, patterns, labels, scores }
    }

    /// What stands for a key's name.
    pub fn key(&self, name: &[u8]) -> Vec<u8> {
        let mut pseudonym = Pseudonym {
            label: b"",
            hash: self.salt.hash(Domain::Key, &[name]) as u64,
            size: name.len().try_into().unwrap_or(u16::MAX),
            slot: slot_of_name(name),
            window: None,
        };
        if let Some(found) = self.patterns.classify(name) {
            pseudonym.label = &self.labels[found.pattern];
            let length = self.patterns.list()[found.pattern].window();
            if let Some((length, (token, number))) = length.zip(found.window) {
                let stem = [pseudonym.label, &name[..token.start], &name[token.end..]];
                pseudonym.hash = self.salt.hash(Domain::Key, &stem) as u64;
                pseudonym.window = Some((length, number));
            }
        }
        pseudonym.to_bytes()
    }

    /// What stands for a value, a member or a field. It takes the same memory.
    pub fn word(&self, value: &[u8]) -> Vec<u8> {
        words::word(&self.salt, value)
    }

    /// What stands for a score. Those that were noted keep their order exactly, and any other
    /// ties with the nearest one towards zero.
    pub fn score(&self, score: f64) -> f64 {
        self.scores.of(score)
    }
}

//! Keeps count of what a trace held, to tell the user what was understood.

use std::fmt::{self, Display};

use super::options::{Format, Refill};
use super::wording::counted;
use crate::units::{Nanos, SECOND, Unit};

/// Real traffic uses a few dozen commands.
const MOST_NAMES: usize = 300;
const SHOWN_NAMES: usize = 8;

/// A command's or option's name in capitals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    letters: [u8; 31],
    length: u8,
}

impl Name {
    /// None unless `text` looks like the name of a command, since it may be shown.
    #[inline]
    pub fn new(text: &[u8]) -> Option<Self> {
        let mut letters = [0; 31];
        let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        for (letter, byte) in letters.get_mut(..text.len())?.iter_mut().zip(text) {
            *letter = Some(byte).filter(|byte| fits(byte))?.to_ascii_uppercase();
        }
        Some(Self { letters, length: text.len() as u8 }).filter(|_| !text.is_empty())
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.letters[..self.length.into()]
    }
}

impl Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.bytes().escape_ascii().fmt(formatter)
    }
}

/// What has been read of a trace.
pub(super) struct Survey {
    format: Format,
    refill: Refill,
    pub rows: u64,
    pub requests: u64,
    /// Rows that were left out for their size of 0.
    pub empty_objects: u64,
    modelled: Vec<(Name, u64)>,
    unmodelled: Vec<(Name, u64)>,
    nameless: u64,
    remarks: Vec<String>,
}

impl Survey {
    pub fn new(format: Format, refill: Refill) -> Self {
        let (modelled, unmodelled, remarks) = Default::default();
        let (rows, requests, empty_objects, nameless) = (0, 0, 0, 0);
        Self {
            format,
            refill,
            rows,
            requests,
            empty_objects,
            modelled,
            unmodelled,
            nameless,
            remarks,
        }
    }

    /// Counts `times` uses of a command.
    #[inline]
    pub fn count(&mut self, name: Option<Name>, modelled: bool, times: u64) {
        let counts = if modelled { &mut self.modelled } else { &mut self.unmodelled };
        match (counts.iter().position(|(other, _)| Some(*other) == name), name) {
            (Some(place), _) => counts[place].1 += times,
            (None, Some(name)) if counts.len() < MOST_NAMES => counts.push((name, times)),
            (None, _) => self.nameless += times,
        }
    }

    /// Notes something once.
    pub fn remark(&mut self, remark: impl Into<String>) {
        let remark = remark.into();
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    pub fn describe(&self, input: impl Display, span: Nanos) -> Vec<String> {
        let span = Unit::Seconds.show(span as f64 / SECOND as f64);
        let (format, rows) = (self.format.title(), counted(self.rows, "row"));
        let mut lines = vec![format!("{input}: {format}, {rows} over {span}")];
        lines.extend(self.mix());
        lines.extend(self.not_modelled());
        lines.push(
            match self.refill {
                Refill::Always => "every read that misses is followed by a write (--refill always)",
                Refill::Never => {
                    "a miss is followed only by the trace's own writes (--refill never)"
                }
                Refill::ProductionHits => {
                    "a read that misses is followed by a write if it hit in production \
                     (--refill production-hits)"
                }
            }
            .to_owned(),
        );
        if self.empty_objects > 0 {
            let left_out = counted(self.empty_objects, "record");
            lines.push(format!("{left_out} of size 0 left out, as libCacheSim does"));
        }
        lines.extend(self.remarks.iter().cloned());
        lines
    }

    fn mix(&self) -> Option<String> {
        let all = self.modelled.iter().chain(&self.unmodelled);
        let total = all.map(|(_, count)| count).sum::<u64>() + self.nameless;
        let counts = commonest_first(&self.modelled);
        let share = |count| Unit::Share.show(count as f64 / total as f64);
        let mut parts: Vec<_> = counts
            .iter()
            .take(SHOWN_NAMES)
            .map(|&(name, n)| format!("{name} {}", share(n)))
            .collect();
        if let Some(rest @ [_, ..]) = counts.get(SHOWN_NAMES..) {
            let count = rest.iter().map(|(_, count)| count).sum();
            parts.push(format!("{} more {}", rest.len(), share(count)));
        }
        (!parts.is_empty()).then(|| format!("commands: {}", parts.join(", ")))
    }

    fn not_modelled(&self) -> Option<String> {
        let counts = commonest_first(&self.unmodelled);
        let mut parts: Vec<_> = counts.iter().map(|(name, n)| format!("{name} ({n})")).collect();
        parts.extend((self.nameless > 0).then(|| format!("others ({})", self.nameless)));
        (!parts.is_empty())
            .then(|| format!("not modelled, so they only take time: {}", parts.join(", ")))
    }
}

fn commonest_first(counts: &[(Name, u64)]) -> Vec<(Name, u64)> {
    let mut counts = counts.to_vec();
    counts.sort_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    counts
}

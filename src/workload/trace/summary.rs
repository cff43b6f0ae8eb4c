//! Keeps count of what a trace held, to tell the user what was understood.

use std::fmt::{self, Display};

use super::options::{Format, RefillRule};
use super::unmodelled::{Handling, UnmodelledShare};
use crate::units::{Nanos, SECOND, Unit};
use crate::workload::counted;

/// Real traffic uses a few dozen commands, and a server has some 300.
const MOST_NAMES: usize = 600;
const SHOWN_NAMES: usize = 8;

/// A command's or option's name in capitals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct CommandName {
    letters: [u8; 31],
    length: u8,
}

impl CommandName {
    /// None unless `text` looks like the name of a command. It may still be a key.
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

impl Display for CommandName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.bytes().escape_ascii().fmt(formatter)
    }
}

/// What has been read of a trace.
pub(super) struct TraceSummary {
    pub format: Format,
    pub refill: RefillRule,
    /// The one of several files that is being read.
    pub file: Option<String>,
    /// The rows that were played.
    pub rows: u64,
    /// A capture's lines that are no commands, and the number of the first.
    passed_over: (u64, u64),
    passed_over_in: Option<String>,
    /// Rows that were left out for their size of 0.
    pub empty_objects: u64,
    /// The first is for commands beyond the most names, or with a name that cannot be shown.
    commands: Vec<CommandCount>,
    unmodelled: UnmodelledShare,
    remarks: Vec<String>,
}

#[derive(Default)]
struct CommandCount {
    name: Option<CommandName>,
    modelled: u64,
    unmodelled: u64,
}

/// A command's position among those that a summary counts.
#[derive(Clone, Copy)]
pub(super) struct CommandId(u16);

/// A command of the trace, as the summary counts it.
#[derive(Clone, Copy)]
pub(super) struct SentCommand {
    pub id: CommandId,
    pub handling: Handling,
    /// The length of its arguments.
    pub bytes: u32,
}

impl TraceSummary {
    pub fn new(format: Format, refill: RefillRule) -> Self {
        let (commands, remarks) = (vec![CommandCount::default()], Vec::new());
        Self {
            format,
            refill,
            file: None,
            rows: 0,
            passed_over_in: None,
            passed_over: (0, 0),
            empty_objects: 0,
            commands,
            unmodelled: UnmodelledShare::default(),
            remarks,
        }
    }

    /// The id of the command with this name.
    #[inline]
    pub fn command_id(&mut self, name: Option<CommandName>) -> CommandId {
        let place = match self.commands.iter().position(|uses| uses.name == name) {
            Some(place) => place,
            None if self.commands.len() > MOST_NAMES => 0,
            None => {
                self.commands.push(CommandCount { name, ..CommandCount::default() });
                self.commands.len() - 1
            }
        };
        CommandId(place as u16)
    }

    #[inline]
    pub fn count(&mut self, SentCommand { id, handling, bytes }: SentCommand) {
        let uses = &mut self.commands[usize::from(id.0)];
        *if handling == Handling::Unmodelled {
            &mut uses.unmodelled
        } else {
            &mut uses.modelled
        } += 1;
        self.unmodelled.count(handling, bytes);
    }

    /// Counts a line of a capture that is no command.
    pub fn pass_over(&mut self, line: u64) {
        let (count, first) = self.passed_over;
        if count == 0 {
            self.passed_over_in = self.file.clone();
        }
        self.passed_over = (count + 1, if count == 0 { line } else { first });
    }

    pub fn first_passed_over(&self) -> Option<u64> {
        Some(self.passed_over.1).filter(|&line| line > 0)
    }

    /// Notes something once.
    pub fn remark(&mut self, remark: impl Into<String>) {
        let file = self.file.as_ref().map_or_else(String::new, |file| format!("{file}: "));
        let remark = file + &remark.into();
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// `is_whole` is false if rows were read that were not played.
    pub fn describe(&self, input: impl Display, span: Nanos, is_whole: bool) -> Vec<String> {
        let span = Unit::Seconds.show(span as f64 / SECOND as f64);
        let rows = self.rows + if is_whole { self.empty_objects } else { 0 };
        let (format, rows) = (self.format.title(), counted(rows, "row"));
        let mut lines = vec![format!("{input}: {format}, {rows} over {span}")];
        lines.extend(self.mix());
        lines.extend(self.not_modelled());
        lines.push(
            match self.refill {
                RefillRule::Learned => {
                    "what follows a hit or a miss is learned for each key pattern (--refill learned)"
                }
                RefillRule::Always => {
                    "every read that misses is followed by a write (--refill always)"
                }
                RefillRule::Never => {
                    "a miss is followed only by the trace's own writes (--refill never)"
                }
                RefillRule::RecordedHits => {
                    "a read that misses is followed by a write if it hit in the recording (--refill recorded-hits)"
                }
            }
            .to_owned(),
        );
        if self.empty_objects > 0 {
            let left_out =
                if is_whole { counted(self.empty_objects, "record") } else { "records".to_owned() };
            lines.push(format!("{left_out} of size 0 left out, as libCacheSim does"));
        }
        if let (count @ 1.., first) = self.passed_over {
            let count = counted(count, "line");
            let file =
                self.passed_over_in.as_ref().map_or_else(String::new, |it| format!(" of {it}"));
            lines.push(format!(
                "{count} without a command skipped (the first is line {first}{file})"
            ));
        }
        lines.extend(self.remarks.iter().cloned());
        lines
    }

    fn mix(&self) -> Option<String> {
        let total: u64 = self.commands.iter().map(|uses| uses.modelled + uses.unmodelled).sum();
        let counts = self.commonest_first(|uses| uses.modelled);
        let share = |count| Unit::Share.show(count as f64 / total as f64);
        let mut parts: Vec<_> = counts
            .iter()
            .take(SHOWN_NAMES)
            .map(|(name, count)| format!("{name} {}", share(*count)))
            .collect();
        if let Some(rest @ [_, ..]) = counts.get(SHOWN_NAMES..) {
            let count = rest.iter().map(|(_, count)| count).sum();
            parts.push(format!("{} more {}", rest.len(), share(count)));
        }
        (!parts.is_empty()).then(|| format!("commands: {}", parts.join(", ")))
    }

    fn not_modelled(&self) -> Option<String> {
        let counts = self.commonest_first(|uses| uses.unmodelled);
        let parts: Vec<_> =
            counts.iter().map(|(name, count)| format!("{name} ({count})")).collect();
        self.unmodelled.describe(&parts.join(", "))
    }

    fn commonest_first(&self, count: fn(&CommandCount) -> u64) -> Vec<(String, u64)> {
        let used = self.commands.iter().filter(|uses| count(uses) > 0);
        let name =
            |uses: &CommandCount| uses.name.map_or("others".to_owned(), |name| name.to_string());
        let mut counts: Vec<_> = used.map(|uses| (name(uses), count(uses))).collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }
}

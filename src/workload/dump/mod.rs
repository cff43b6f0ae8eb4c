//! Reads keys from RDB files and key lists.
//!
//! One value at a time is held, so a dump of any size streams through.

mod elements;
mod encoding;
mod file;
mod list;
mod lzf;
mod members;
mod nodes;
mod opaque;
mod packed;
mod rdb;
mod stats;
mod streams;
mod unsupported;
mod values;

pub(crate) use file::{DumpEntry, recognises};
pub(crate) use list::{
    PatternKeys, Sample, SampledDatabase, SampledKey, names_in, write_dump, write_sample,
};
pub(crate) use unsupported::refuse_append_only;
pub(crate) use values::value_of_payload;

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use self::file::DumpFile;
use self::nodes::SlotCoverage;
use self::stats::DumpStats;
use super::patterns::NameSample;
use super::{BATCH, Input, Keying};
use crate::engine::{SavedKey, StoredKey};
use crate::measure::Measurements;
use crate::server::Version;
use crate::units::UnixMillis;
use crate::values::Saved;
use crate::{Error, Result};

/// A dump that has been read through once and found whole.
#[derive(Debug, Clone)]
pub struct Dump {
    /// The release that wrote it, if that is a known one.
    pub version: Option<Version>,
    /// When it was written, to the second. Dumps from before Redis 3.2 do not say.
    pub written: Option<UnixMillis>,
    /// The `used_memory` of the server that wrote it, buffers included, if it says.
    pub used_memory: Option<u64>,
    /// Each database that has keys, and how many.
    pub databases: Vec<(u16, u64)>,
    pub(crate) input: Input,
    /// Some of its names, to find patterns in.
    pub(crate) names: Arc<NameSample>,
    pub(crate) is_of_cluster_node: bool,
    /// The dump of each primary, if it is joined from several.
    parts: Vec<Self>,
    member_budget: u64,
    stats: DumpStats,
    remarks: Vec<String>,
}

impl Dump {
    /// Checks all of `input`, and counts what it holds.
    pub fn survey(input: &Input) -> Result<Self> {
        let input = input.keep()?;
        let (mut stats, mut names) = (DumpStats::default(), NameSample::default());
        let placed = |error: Error| error.at(&input);
        let mut file = DumpFile::open(input.open()?).map_err(placed)?;
        let mut slots = SlotCoverage::default();
        let read = file.read(false, |entry, _| {
            stats.add(entry);
            if let Some(name) = entry.own_name() {
                names.add(name);
                slots.add(name);
            }
            Ok(())
        });
        read.map_err(|error| file.diagnose(error)).and_then(|()| file.finish()).map_err(placed)?;
        let (version, written) = (file.version(), file.written());
        let used_memory = file.used_memory();
        let remarks = file.remarks();
        Ok(Self {
            version,
            written,
            used_memory,
            databases: stats.databases(),
            names: names.into(),
            is_of_cluster_node: file.has_slots() || slots.leaves_a_gap(),
            parts: Vec::new(),
            member_budget: members::BUDGET,
            input,
            stats,
            remarks,
        })
    }

    /// Whether most of its keys are copies of a few that were sampled, without names of their own.
    pub fn is_sample(&self) -> bool {
        self.stats.is_sample
    }

    /// The same dump, taken to have been written at a time in UTC or at a Unix time.
    pub fn written_at(&self, time: &str) -> Result<Self> {
        let dated = || {
            let instant = humantime::parse_rfc3339_weak(time)
                .or_else(|_| humantime::parse_rfc3339_weak(&format!("{time} 00:00:00")));
            i64::try_from(instant.ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs()).ok()
        };
        let seconds = time.parse().ok().or_else(dated);
        let seconds =
            seconds.filter(|it| (1..file::LATEST / 1000).contains(it)).ok_or_else(|| {
                Error::input(
                    "give a time in UTC, as YYYY-MM-DDThh:mm:ssZ, or a Unix time in seconds",
                )
            })?;
        Ok(Self { written: Some(seconds * 1000), ..self.clone() })
    }

    /// Fails if it has deadlines but no time, so that nothing tells how long its keys have left.
    /// `remedy` is given the earliest deadline.
    pub(crate) fn require_time(&self, remedy: impl Fn(&str) -> String) -> Result<()> {
        let Some((first, last)) = self.stats.deadline_span().filter(|_| self.written.is_none())
        else {
            return Ok(());
        };
        let (first, last) = (stats::date(first), stats::date(last));
        let cause = format!(
            "this dump does not say when it was written, as none did before Redis 3.2, so the time \
             left to its expire times ({first} to {last}) is unknown; {}",
            remedy(&first)
        );
        Err(Error::input(cause).at(&self.input))
    }

    /// Hands over its keys, a batch at a time: those known by their size, and those that come with
    /// their members. Members are kept within a budget: first those of hashes with field TTLs, then
    /// the others if `commands_follow`.
    pub fn load(
        &self,
        keying: &Keying,
        commands_follow: bool,
        mut store: impl FnMut(&[StoredKey], Vec<SavedKey>),
    ) -> Result<()> {
        self.parts().iter().try_for_each(|part| part.load_file(keying, commands_follow, &mut store))
    }

    fn load_file(
        &self,
        keying: &Keying,
        commands_follow: bool,
        mut store: impl FnMut(&[StoredKey], Vec<SavedKey>),
    ) -> Result<()> {
        const MEMBER_BYTES_PER_BATCH: u64 = 1 << 20;
        let mut room_with_ttls = self.member_budget;
        let left = self.member_budget.saturating_sub(self.stats.cost_with_ttls);
        let mut room_for_others = if commands_follow { left } else { 0 };
        let (mut plain, mut with_members, mut bytes) = (Vec::with_capacity(BATCH), Vec::new(), 0);
        self.read(true, |entry, saved| {
            let stored = StoredKey {
                key: entry.key(keying),
                db: keying.database(entry.db.into())?,
                value: entry.value,
                deadline: entry.deadline,
                idle_seconds: entry.idle_seconds,
                frequency: entry.frequency,
            };
            if saved.is_none() {
                plain.push(stored);
            } else if let Some((saved, size)) = saved.take() {
                let has_ttls = entry.fields_with_ttl > 0;
                let room = if has_ttls { &mut room_with_ttls } else { &mut room_for_others };
                let left = room.checked_sub(members::cost(entry.value));
                *room = left.unwrap_or(*room);
                with_members.push(SavedKey {
                    stored,
                    saved: saved.into(),
                    is_kept: left.is_some(),
                });
                bytes += size;
            }
            if plain.len() + with_members.len() == BATCH || bytes > MEMBER_BYTES_PER_BATCH {
                store(&plain, std::mem::take(&mut with_members));
                plain.clear();
                bytes = 0;
            }
            Ok(())
        })?;
        store(&plain, with_members);
        Ok(())
    }

    /// What it holds, a sentence to a line. No key is named.
    pub fn describe(&self) -> Vec<String> {
        let writer = self.version.map_or_else(String::new, |version| format!(" by {version}"));
        let when = self.written.map_or_else(
            || " at an unknown time".to_owned(),
            |written| format!(" at {}", stats::date(written)),
        );
        let mut lines = vec![format!("{}: dump written{writer}{when}", self.input)];
        lines.extend(self.stats.describe(self.written.unwrap_or(0)));
        lines.extend(self.remarks.iter().cloned());
        lines.extend(self.describe_parts());
        lines
    }

    /// The time, size and stall of the worst wave of deadlines in a run from this dump.
    pub fn describe_wave(&self, run: &Measurements) -> Option<String> {
        self.stats.describe_wave(self.written?, run)
    }

    fn read(
        &self,
        gathers: bool,
        visit: impl FnMut(&DumpEntry, &mut Option<(Saved, u64)>) -> Result<()>,
    ) -> Result<()> {
        let placed = |error: Error| error.at(&self.input);
        let mut file = DumpFile::reopen(self.input.open()?).map_err(placed)?;
        file.read(gathers, visit).and_then(|()| file.finish()).map_err(placed)
    }
}

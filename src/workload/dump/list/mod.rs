//! Key lists: what the simulator uses of a server's keys, as JSON lines without names or values.
//!
//! A header comes first and a count of the keys last (`format`). Between them is every key of a
//! dump, or a random sample. A sample is read as all the keys that it stands for (`estimate`,
//! `copies`).

mod contents;
mod copies;
mod deadlines;
mod estimate;
mod format;
mod patterns;
mod read;
mod sizes;
#[cfg(test)]
mod tests;
mod usage;
mod write;

pub(crate) use format::PatternKeys;
pub(super) use read::{HEAD, KeyList, recognises};
pub(crate) use write::{Sample, SampledDatabase, SampledKey, names_in, write_dump, write_sample};

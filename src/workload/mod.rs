//! Makes requests from synthetic traffic and traces, and keys from dumps. It also learns how the
//! traffic goes on (`forecast`), or estimates it from INFO (`estimate`).

mod broadcast;
mod by_pattern;
mod call_store;
pub mod dump;
pub(crate) mod estimate;
pub(crate) mod forecast;
pub mod info;
mod input;
mod keying;
mod patterns;
mod pipe;
pub(crate) mod pseudonyms;
mod slot_counts;
mod source;
pub mod spec;
pub(crate) mod stream;
pub mod synthetic;
pub mod trace;
mod trace_names;
mod what_if;
mod wording;

pub(crate) use broadcast::{Consumer, SendBatch, broadcast, consume_all};
pub(crate) use by_pattern::ByPattern;
pub use input::Input;
pub(crate) use keying::ByHash;
pub use keying::Keying;
pub(crate) use patterns::{NameSample, Patterns};
pub(crate) use slot_counts::{CaptureStart, SlotCounts};
pub(crate) use source::MergedSources;
pub use source::{BATCH, RequestSource};
pub(crate) use trace_names::TraceNames;
pub(crate) use what_if::{GroupChange, WhatIf};
pub(crate) use wording::counted;

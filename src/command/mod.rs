//! The one request type that synthetic traffic and traces share. No server state shapes a request.

mod call;
mod digest;
mod key;
mod key_names;
mod next_uses;
mod pattern;
mod request;
pub(crate) mod saved;
mod set_options;
mod spec;
mod table;
mod value;
mod words;

pub use call::{Call, KeyNamer, Payload, Repetition};
pub use digest::Digest;
pub(crate) use digest::Known;
pub(crate) use key::fingerprint;
pub use key::{GroupId, Key, KeyHasher, MAX_GROUPS, SLOTS, slot_of_name, synthetic_name};
pub use key_names::KeyNames;
pub use next_uses::{NextUses, NextUsesBuilder, Use};
pub(crate) use pattern::matches_pattern;
pub use request::{Command, Framing, OnHit, Presence, Read, Reply, Request, Ttl, TtlCondition};
pub(crate) use set_options::{Comparison, SetOptions, Timing};
pub use spec::{CommandSpec, Effect};
pub use table::COMMANDS;
pub use value::{Encoding, Kind, Value};
pub use words::Words;
pub(crate) use words::{LONGEST_INTEGER, float, integer, is_option};

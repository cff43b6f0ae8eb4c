//! The one request type that synthetic traffic and traces share. No server state shapes a request.

mod call;
mod key;
mod request;
mod spec;
mod table;
mod value;
mod words;

pub use call::Call;
pub use key::{GroupId, Key, KeyHasher, MAX_GROUPS, SLOTS, slot_of_name, synthetic_name};
pub use request::{Command, Framing, OnHit, Presence, Read, Reply, Request, Ttl, TtlCondition};
pub use spec::{CommandSpec, Effect};
pub use table::COMMANDS;
pub use value::{Encoding, Kind, Value};
pub use words::Words;
pub(crate) use words::{LONGEST_INTEGER, float, integer, is_option};

//! The one request type that synthetic traffic and traces share. No server state shapes a request.

mod key;
mod request;
mod value;

pub use key::{GroupId, Key, KeyHasher, MAX_GROUPS, SLOTS, slot_of_name, synthetic_name};
pub use request::{Command, Framing, OnHit, Presence, Read, Reply, Request, Ttl, TtlCondition};
pub use value::{Kind, Value};

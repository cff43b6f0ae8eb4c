//! Key groups and traffic, as a scenario writes them.

mod keys;
mod op;
mod quantity;
mod spread;
mod traffic;
mod written;

pub use keys::{Alignment, KeyGroup, KeyType, Preload};
pub use op::{Mix, Op, Verb};
pub use quantity::{Count, Number, Size, Span, Switch, Text, TimeOfDay};
pub use spread::{Amount, Lifetime, Spread};
pub use traffic::{Arrivals, Bursts, Condition, Cycle, Lock, OnMiss, Pick, Target, Traffic};
pub use written::Named;
pub(crate) use written::{Written, keywords, scalar, written};

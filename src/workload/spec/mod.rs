//! Key groups and traffic, as a scenario writes them.

mod json_form;
mod keys;
mod op;
mod preload;
mod quantity;
mod sequence;
mod spread;
mod traffic;

pub use json_form::Named;
pub(crate) use json_form::{JsonForm, impl_json_form, keywords, scalar};
pub use keys::{Alignment, KeyGroup, KeyType};
pub use op::{Mix, Op, Verb};
pub use preload::{Preload, WarmStart};
pub use quantity::{NonNegative, Size, Span, Switch, Text, TimeOfDay, WholeNumber};
pub use sequence::{Elements, Sequence, Step};
pub use spread::{Amount, Lifetime, Spread};
pub use traffic::{ArrivalProcess, Bursts, Condition, Destination, Lock, Pick, RateCycle, Traffic};

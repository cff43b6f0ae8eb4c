//! Writes a small scenario that behaves like a trace, a dump or saved INFO.

use crate::workload::trace::{Input, TraceOptions};
use crate::{Error, Result};

/// The text of a scenario that behaves like `input`, and holds none of its keys or values.
pub fn derive(_input: &Input, _options: &TraceOptions, _prefixes: &[String]) -> Result<String> {
    Err(Error::input("not built yet"))
}

//! Writes a small scenario that behaves like a trace, a dump or saved INFO.

mod amounts;
mod builder;
mod dump;
mod info;
mod trace;
mod turnover;
mod values;

use crate::Result;
use crate::workload::dump::{Dump, recognises, refuse_append_only};
use crate::workload::stream::{as_text, peek};
use crate::workload::trace::TraceOptions;
use crate::workload::{Input, Keying};

/// Enough of a file to tell what it is.
const HEAD: usize = 4096;

/// The text of a scenario that behaves like `input`. It holds none of its keys or values, beyond
/// the `prefixes` that keys are grouped by.
pub fn infer(input: &Input, options: &TraceOptions, prefixes: &[String]) -> Result<String> {
    let groups = Keying::groups(prefixes)?;
    let input = input.keep()?;
    let (head, _) = peek(as_text(input.open()?), HEAD).map_err(|cause| input.unreadable(cause))?;
    refuse_append_only(&head).map_err(|error| error.at(&input))?;
    let builder = if recognises(&head) {
        dump::infer(&Dump::survey(&input)?, prefixes, &groups)?
    } else if crate::workload::info::recognises(&head) {
        info::infer(&input)?
    } else {
        trace::infer(&input, options, prefixes, &groups)?
    };
    Ok(builder.to_string())
}

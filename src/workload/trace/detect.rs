//! Tells a trace's format from its first bytes, and starts the reader for it.

use super::Rows;
use super::columns::Role;
use super::commands::CommandReader;
use super::layout::Layout;
use super::monitor::{self, Monitor};
use super::options::{Format, Refill, Rules};
use super::oracle::{self, Oracle};
use super::refill::Refiller;
use super::survey::Survey;
use super::table::Table;
use crate::units::UnixMillis;
use crate::workload::stream::{NOT_TEXT, Stream, as_text, peek, read_failure};
use crate::workload::{Keying, dump};
use crate::{Error, Result};

const HEAD: usize = 64 << 10;

/// The error for a file that is no trace, with the formats that are.
pub(super) fn refusal(cause: &str) -> Error {
    Error::input(format!(
        "{cause}. The formats (--trace-format) are:
  monitor         the output of `redis-cli monitor`
  csv             a header that names `key` and any of time, op, size, ttl; or use --columns
  keys            one key to a line
  twitter         Twitter's cache traces: time,key,key size,value size,client,op,ttl
  meta            Meta's kvcache traces, with their header
  oracle-general  libCacheSim's oracleGeneral records"
    ))
}

/// The reader for `stream`, and a survey for it to fill in.
pub(super) fn open(
    stream: Stream,
    rules: &Rules,
    keying: Keying,
    time_zero: Option<UnixMillis>,
) -> Result<(Box<dyn Rows>, Survey)> {
    let is = |format, seems: bool| rules.format.map_or(seems, |given| given == format);
    let (head, stream) = peek(stream, HEAD).map_err(read_failure)?;
    if dump::recognises(&head) {
        return Err(Error::input("it is an RDB dump, not a trace; give it to --dump"));
    }
    if is(Format::OracleGeneral, oracle::recognises(&head)) {
        let refill = rules.refill.unwrap_or(Refill::Always);
        let rows = Oracle::new(stream, rules, refill, keying);
        return Ok((Box::new(rows), Survey::new(Format::OracleGeneral, refill)));
    }
    let (head, stream) = peek(as_text(stream), HEAD).map_err(read_failure)?;
    if matches!(head.trim_ascii(), b"" | b"OK") {
        return Err(refusal("it holds no requests"));
    }
    if head.iter().filter(|&&byte| byte == 0).count() * 3 > head.len() {
        return Err(refusal(NOT_TEXT));
    }
    let started = monitor::first_time(&head);
    if is(Format::Monitor, started.is_some()) {
        let started =
            started.ok_or_else(|| refusal("it does not begin as MONITOR's output does"))?;
        let refill = rules.refill.unwrap_or(Refill::Never);
        let commands = CommandReader::new(keying, time_zero.is_some());
        let refiller = Refiller::new(refill, rules.value_size);
        let rows = Monitor::new(stream, started, rules, commands, refiller, time_zero);
        return Ok((Box::new(rows), Survey::new(Format::Monitor, refill)));
    }
    let layout = Layout::find(&head, rules)?.ok_or_else(|| refusal("it is in no known format"))?;
    let refill = rules.refill.unwrap_or(match layout.format {
        Format::Twitter | Format::Meta => Refill::ProductionHits,
        _ if layout.columns[Role::Op].is_some() => Refill::Never,
        _ => Refill::Always,
    });
    let mut survey = Survey::new(layout.format, refill);
    layout.describe().into_iter().for_each(|columns| survey.remark(columns));
    if layout.preamble > 1 {
        survey.remark(format!("its rows begin below line {}", layout.preamble));
    }
    Ok((Box::new(Table::new(stream, layout, rules, refill, keying)), survey))
}

//! Tells a trace's format from its first bytes, and starts the reader for it.

use super::columns::ColumnRole;
use super::commands::CommandReader;
use super::layout::{self, TableLayout};
use super::merged::MergedCaptures;
use super::monitor::{self, MonitorReader};
use super::options::{Format, ParsedOptions, RefillRule};
use super::oracle::{self, OracleReader};
use super::refill::Refiller;
use super::summary::TraceSummary;
use super::table::TableReader;
use super::{FormatReader, Replay};
use crate::workload::stream::{NOT_TEXT, Stream, as_text, peek, read_failure};
use crate::workload::{Input, Keying, dump};
use crate::{Error, Result};

pub(super) const HEAD: usize = 64 << 10;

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

/// A reader, a summary for it to fill in, and what refills its reads.
type Opened = (Box<dyn FormatReader>, TraceSummary, Refiller);

pub(super) fn open(
    input: &Input,
    options: &ParsedOptions,
    keying: Keying,
    replay: Replay,
) -> Result<Opened> {
    if let [file] = input.parts() {
        return open_file(file.open()?, options, keying, replay).map_err(|error| error.at(file));
    }
    let (learned, given) = refill_rules(options, replay);
    let (rows, refill) =
        (MergedCaptures::open(input.parts(), &keying, replay)?, given.unwrap_or(learned));
    let refiller = Refiller::new(refill, options.value_size);
    Ok((Box::new(rows), TraceSummary::new(Format::Monitor, refill), refiller))
}

/// What `learned` comes to, and the rule that the user gave.
fn refill_rules(options: &ParsedOptions, replay: Replay) -> (RefillRule, Option<RefillRule>) {
    // Without patterns there is nothing to learn a habit of.
    let learned = if replay.has_patterns { RefillRule::Learned } else { RefillRule::Never };
    (learned, options.refill.map(|rule| if rule == RefillRule::Learned { learned } else { rule }))
}

fn open_file(
    stream: Stream,
    options: &ParsedOptions,
    keying: Keying,
    replay: Replay,
) -> Result<Opened> {
    let (learned, given) = refill_rules(options, replay);
    let is = |format, seems: bool| options.format.map_or(seems, |given| given == format);
    let (head, stream) = peek(stream, HEAD).map_err(read_failure)?;
    if dump::recognises(&head) {
        return Err(Error::input("it is an RDB dump, not a trace; give it to --dump"));
    }
    if is(Format::OracleGeneral, oracle::recognises(&head)) {
        let refill = given.unwrap_or(RefillRule::Always);
        let rows = OracleReader::new(stream, options, refill, keying);
        // Its records have sizes and no writes, so they carry their own refills.
        let refiller = Refiller::new(RefillRule::Never, options.value_size);
        return Ok((Box::new(rows), TraceSummary::new(Format::OracleGeneral, refill), refiller));
    }
    let (head, stream) = peek(as_text(stream), HEAD).map_err(read_failure)?;
    if matches!(head.trim_ascii(), b"" | b"OK") {
        return Err(refusal("it holds no requests"));
    }
    if head.iter().filter(|&&byte| byte == 0).count() * 3 > head.len() {
        return Err(refusal(NOT_TEXT));
    }
    if is(Format::Monitor, monitor::recognises(&head)) {
        let refill = given.unwrap_or(learned);
        let commands = CommandReader::new(keying);
        let refiller = Refiller::new(refill, options.value_size);
        let rows = MonitorReader::new(stream, commands, replay.clustered);
        return Ok((Box::new(rows), TraceSummary::new(Format::Monitor, refill), refiller));
    }
    let layout = TableLayout::find(&head, options)?
        .ok_or_else(|| refusal(&layout::misfit(&head, options)))?;
    let refill = given.unwrap_or(match layout.format {
        Format::Twitter | Format::Meta => RefillRule::ProductionHits,
        _ if layout.columns[ColumnRole::Op].is_some() => learned,
        _ => RefillRule::Always,
    });
    let mut summary = TraceSummary::new(layout.format, refill);
    layout.describe().into_iter().for_each(|columns| summary.remark(columns));
    if layout.preamble > 1 {
        summary.remark(format!("its rows begin below line {}", layout.preamble));
    }
    let refiller = Refiller::new(refill, options.value_size);
    Ok((Box::new(TableReader::new(stream, layout, options, refill, keying)), summary, refiller))
}

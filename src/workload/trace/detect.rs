//! Tells a trace's format from its first bytes, and starts the reader for it.

use super::commands::CommandReader;
use super::monitor::merged::MergedCaptures;
use super::monitor::{self, MonitorReader};
use super::options::{Format, ParsedOptions, RefillRule};
use super::records::{self, RecordLayout, RecordReader, lcs};
use super::refill::Refiller;
use super::summary::TraceSummary;
use super::table::TableReader;
use super::table::columns::ColumnRole;
use super::table::layout::{self, TableLayout};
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
  oracle-general  libCacheSim's oracleGeneral records
  lcs             libCacheSim's lcs, versions 1 to 8
  lis             ARC's block traces: first block, count of blocks, two more numbers
  time-id-size    a time in seconds, an id and a size, with spaces between them"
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
    (
        learned,
        options.refill.general.map(|rule| if rule == RefillRule::Learned { learned } else { rule }),
    )
}

fn open_file(
    stream: Stream,
    options: &ParsedOptions,
    keying: Keying,
    replay: Replay,
) -> Result<Opened> {
    let (learned, given) = refill_rules(options, replay);
    let is = |format, seems: bool| options.format.map_or(seems, |given| given == format);
    let (head, mut stream) = peek(stream, HEAD).map_err(read_failure)?;
    if dump::recognises(&head) {
        return Err(Error::input("it is an RDB dump, not a trace; give it to --dump"));
    }
    let packed = if is(Format::Lcs, lcs::recognises(&head)) {
        Some((Format::Lcs, lcs::read_header(&mut stream)?))
    } else if lcs::recognises(&head) {
        return Err(Error::input("it is an lcs trace; leave out --trace-format"));
    } else {
        is(Format::OracleGeneral, records::is_oracle_general(&head))
            .then_some((Format::OracleGeneral, RecordLayout::ORACLE_GENERAL))
    };
    if let Some((format, layout)) = packed {
        let usual =
            if layout.has_ops(&head) { RefillRule::RecordedHits } else { RefillRule::Always };
        let refill = given.unwrap_or(usual);
        let rows = RecordReader::new(stream, layout, options, refill, keying);
        // Records that cannot be writes have sizes, so they carry their own refills.
        let rule = if layout.op_at.is_some() { refill } else { RefillRule::Never };
        let refiller = Refiller::new(rule, options.value_size);
        return Ok((Box::new(rows), TraceSummary::new(format, refill), refiller));
    }
    let (head, stream) = peek(as_text(stream), HEAD).map_err(read_failure)?;
    if matches!(head.trim_ascii(), b"" | b"OK") {
        return Err(refusal("it holds no requests"));
    }
    if head.iter().filter(|&&byte| byte == 0).count() * 3 > head.len() {
        return Err(refusal(NOT_TEXT));
    }
    let opened = |rows: Box<dyn FormatReader>, summary: TraceSummary| {
        let refiller = Refiller::new(summary.refill, options.value_size);
        Ok((rows, summary, refiller))
    };
    if is(Format::Monitor, monitor::recognises(&head)) {
        let rows = MonitorReader::new(stream, CommandReader::new(keying), replay.clustered);
        return opened(
            Box::new(rows),
            TraceSummary::new(Format::Monitor, given.unwrap_or(learned)),
        );
    }
    let layout = TableLayout::find(&head, options)?
        .ok_or_else(|| refusal(&layout::misfit(&head, options)))?;
    let refill = given.unwrap_or(match layout.format {
        Format::Twitter | Format::Meta => RefillRule::RecordedHits,
        _ if layout.columns[ColumnRole::Op].is_some() => learned,
        _ => RefillRule::Always,
    });
    let mut summary = TraceSummary::new(layout.format, refill);
    layout.describe().into_iter().for_each(|columns| summary.remark(columns));
    if layout.preamble > 1 {
        summary.remark(format!("its rows begin below line {}", layout.preamble));
    }
    opened(Box::new(TableReader::new(stream, layout, options, refill, keying)), summary)
}

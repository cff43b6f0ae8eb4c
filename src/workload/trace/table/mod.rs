//! Traces with a row to a line: CSV, Twitter's, Meta's, ARC's, `time id size` and lists of keys.

pub(super) mod cells;
pub(super) mod columns;
pub(super) mod layout;
mod numeric;
mod row;
mod time_column;

use std::ops::Range;

use self::cells::NumberFormat;
use self::columns::{ColumnRole, plain};
use self::layout::{TWITTER_WIDTH, TableLayout, is_empty_row};
use self::row::TableRow;
use self::time_column::TimeColumn;
use super::FormatReader;
use super::block::{RequestBlock, RowDetails, RowRequest};
use super::lines::{Line, Lines, malformed};
use super::options::{Format, LARGEST_VALUE, ParsedOptions, RefillRule};
use super::summary::{CommandName, SentCommand, TraceSummary};
use super::unmodelled::Handling;
use super::verbs::{TableOp, TableOps};
use crate::command::{Command, Request};
use crate::units::{Nanos, SECOND};
use crate::workload::stream::Stream;
use crate::workload::{BATCH, Keying};
use crate::{Error, Result};

const LONGEST_LINE: usize = 1 << 20;
/// The most requests that one row may stand for.
const MOST_REPEATS: u64 = 1_000_000;

/// Reads a table.
pub(super) struct TableReader {
    lines: Lines,
    rows: RowParser,
}

/// Makes requests of rows.
struct RowParser {
    layout: TableLayout,
    number_format: NumberFormat,
    keying: Keying,
    default_size: u32,
    numbered_key_size: u16,
    cells: Vec<Range<usize>>,
    times: TimeColumn,
    verbs: TableOps,
    ttl_unit: Nanos,
    /// Whether it seems that nothing will ever be stored.
    only_reads: bool,
    read: u64,
    /// The rows with an op that is no known command, and the line of the first.
    unknown: Option<(u64, u64)>,
}

impl TableReader {
    pub fn new(
        stream: Stream,
        layout: TableLayout,
        options: &ParsedOptions,
        refill: RefillRule,
        keying: Keying,
    ) -> Self {
        let unit = options.time_unit.or(layout.unit(ColumnRole::Time));
        let rows = RowParser {
            number_format: layout.number_format(),
            keying,
            default_size: options.value_size,
            numbered_key_size: options.numbered_key_size(),
            cells: Vec::new(),
            times: TimeColumn::new(unit),
            verbs: TableOps::default(),
            ttl_unit: layout.unit(ColumnRole::Ttl).unwrap_or(SECOND),
            only_reads: refill == RefillRule::Never,
            read: 0,
            unknown: None,
            layout,
        };
        Self { lines: Lines::new(stream, LONGEST_LINE), rows }
    }
}

impl FormatReader for TableReader {
    fn read(&mut self, block: &mut RequestBlock, summary: &mut TraceSummary) -> Result<bool> {
        let Some(lines) = self.lines.block()? else {
            self.rows.check_ops(true)?;
            if self.rows.only_reads {
                summary.remark(
                    "no row stores a key; to fill the cache on a miss, use --refill always",
                );
            }
            return Ok(false);
        };
        let enough = block.len() + BATCH;
        for line in lines {
            if line.number > self.rows.layout.preamble {
                self.rows.read(line, block, summary)?;
            }
            if block.len() >= enough {
                break;
            }
        }
        if self.rows.read >= BATCH as u64 {
            self.rows.check_ops(false)?;
        }
        Ok(true)
    }

    fn sort_command(&self) -> String {
        self.rows.layout.sort_command(self.rows.times.now().is_some())
    }

    fn tick(&self) -> Option<Nanos> {
        self.rows.layout.columns[ColumnRole::Time].map(|_| self.rows.times.tick())
    }
}

impl RowParser {
    #[inline]
    fn read(
        &mut self,
        line: Line,
        block: &mut RequestBlock,
        summary: &mut TraceSummary,
    ) -> Result<()> {
        if is_empty_row(line.text) {
            return Ok(());
        }
        let shaped = self.split(line.text);
        // Only a last line with cells missing is known to be cut off rather than wrong.
        let is_whole = line.complete || shaped.is_ok();
        match shaped.and_then(|()| self.add_requests(line.text, line.number, block, summary)) {
            Ok(()) => self.read += 1,
            Err(_) if self.repeats_header(line.text) => {}
            Err(_) if line.text.starts_with(b"# ") => {
                summary.remark("lines that begin with `# ` are comments")
            }
            Err(cause) => {
                let is_whole = is_whole || self.read == 0 || self.cells.len() > self.layout.width;
                summary.remark(malformed(line.number, is_whole, cause)?);
            }
        }
        Ok(())
    }

    #[inline]
    fn split(&mut self, row: &mut [u8]) -> Result<()> {
        let cells = &mut self.cells;
        match (self.layout.format, self.layout.delimiter) {
            (_, None) => {
                let quotes = usize::from(matches!(row, [b'"', .., b'"']));
                cells.clear();
                cells.push(quotes..row.len() - quotes);
            }
            // Twitter's keys may hold commas, and are not quoted.
            (Format::Twitter, Some(delimiter)) if row[0] != b'"' => {
                cells::split_plainly(row, delimiter, cells);
                let surplus = cells.len().saturating_sub(TWITTER_WIDTH);
                if surplus > 0 {
                    cells[1].end = cells[1 + surplus].end;
                    cells.drain(2..2 + surplus);
                }
            }
            // Nearly all such rows have single delimiters, which are quicker to find.
            (_, Some(delimiter)) if self.layout.is_aligned => {
                cells::split_plainly(row, delimiter, cells);
                if cells.len() != self.layout.width || cells.iter().any(Range::is_empty) {
                    cells::split_at_blanks(row, cells);
                }
            }
            (_, Some(delimiter)) => cells::split(row, delimiter, cells)?,
        }
        if cells.len() == self.layout.width { Ok(()) } else { self.check_width(row) }
    }

    /// Lets a row lack cells that are not used, or have empty ones to spare.
    #[cold]
    fn check_width(&self, row: &[u8]) -> Result<()> {
        let (found, width) = (self.cells.len(), self.layout.width);
        let mut spare = self.cells.iter().skip(width).map(|cell| row[cell.clone()].trim_ascii());
        if !spare.all(<[u8]>::is_empty) {
            let remedy = match self.layout.is_aligned {
                true => "correct or delete the row",
                false => "put quotes round a cell that holds the separator",
            };
            return Err(Error::input(format!(
                "it has {found} cells in place of {width}; {remedy}"
            )));
        }
        let mut columns = self.layout.columns.iter();
        match columns.find(|(_, place)| place.is_some_and(|place| place >= found)) {
            Some((role, _)) => Err(Error::input(format!(
                "it has {found} of {width} cells, and no {}",
                role.name()
            ))),
            None => Ok(()),
        }
    }

    /// Refuses a column of ops that mostly holds something else, and at the end one that has done
    /// nothing to any key.
    fn check_ops(&self, has_ended: bool) -> Result<()> {
        let column = self.layout.columns[ColumnRole::Op].unwrap_or(0) + 1;
        let cause = match self.unknown {
            Some((count, line)) if count * 2 > self.read => format!(
                "line {line}: the op in column {column} is no known command, nor are most others"
            ),
            _ if has_ended && self.verbs.are_all_idle() => {
                format!("no op in column {column} is one that a row can read or write a key with")
            }
            _ => return Ok(()),
        };
        Err(Error::input(format!(
            "{cause}. The column holds: {}. Rewrite them as get, set, del, add, replace, append, \
             incr or expire, name the right column with --columns op=N, or read every row as a get \
             with --columns op=none",
            self.verbs.describe()
        )))
    }

    /// Files that were joined have a header each.
    fn repeats_header(&self, row: &[u8]) -> bool {
        !self.layout.titles.is_empty()
            && self.cells.iter().map(|cell| plain(&row[cell.clone()])).eq(self
                .layout
                .titles
                .iter()
                .cloned())
    }

    #[inline(always)]
    fn add_requests(
        &mut self,
        text: &[u8],
        place: u64,
        block: &mut RequestBlock,
        summary: &mut TraceSummary,
    ) -> Result<()> {
        const TIME: &str = "seconds or a date like 2024-05-01 12:00:00, within 100 years of the first row's; \
             correct or delete whichever is wrong";
        let row = TableRow {
            text,
            cells: &self.cells,
            columns: &self.layout.columns,
            number_format: self.number_format,
        };
        if self.layout.format == Format::Lis {
            return self.add_blocks(row, place, block);
        }
        let at = match row.cell(ColumnRole::Time) {
            Some(cell) => self
                .times
                .read(cell, row.number_format, summary)
                .ok_or_else(|| row.wrong(ColumnRole::Time, TIME))?,
            None => 0,
        };
        let name = row.cell(ColumnRole::Key).filter(|name| !name.is_empty());
        let mut key =
            self.keying.named(name.ok_or_else(|| row.wrong(ColumnRole::Key, "filled in"))?);
        key.size =
            row.whole(ColumnRole::KeySize, u16::MAX.into())?.map_or(key.size, |size| size as u16);
        let size = row
            .whole(ColumnRole::Size, u32::MAX.into())?
            .map(|size| size.min(LARGEST_VALUE) as u32);
        let ttl_ms = row.ttl_ms(self.ttl_unit, &self.times)?;
        let repeats = row.whole(ColumnRole::Count, MOST_REPEATS)?.unwrap_or(1);
        // The number is not repeated, since it may be a key.
        let db = self
            .keying
            .database(row.whole(ColumnRole::Db, u16::MAX.into())?.unwrap_or(0))
            .map_err(|_| {
                row.wrong(
                    ColumnRole::Db,
                    "below the setting `databases` (a cluster has only database 0)",
                )
            })?;
        let (verb, command_id) =
            match row.cell(ColumnRole::Op).map(|op| self.verbs.find(op, summary)) {
                None => (TableOp::Get, None),
                Some(Some((Some(verb), command_id))) => (verb, Some((command_id, verb.handling()))),
                Some(_)
                    if name
                        .and_then(CommandName::new)
                        .is_some_and(|it| TableOp::named(&it).is_some()) =>
                {
                    return Err(swapped(row));
                }
                Some(Some((None, command_id))) => {
                    self.unknown.get_or_insert((0, place)).0 += 1;
                    (TableOp::Plain(Command::Other), Some((command_id, Handling::Unmodelled)))
                }
                Some(None) => return Err(row.wrong(ColumnRole::Op, "a command's name")),
            };

        self.only_reads &= !verb.stores();
        let creates = self.layout.format == Format::Csv;
        let command = verb.command(size.unwrap_or(self.default_size), ttl_ms, creates);
        let request = Request { db, ..Request::new(at, key, command) };
        let bytes = size.unwrap_or(self.default_size);
        let sent = command_id.map(|(id, handling)| SentCommand { id, handling, bytes });
        let details = RowDetails { size, command: sent };
        (0..repeats).for_each(|_| block.push(RowRequest { request, place, details }));
        Ok(())
    }

    /// Adds a read for each of a run of numbered disk blocks.
    fn add_blocks(&self, row: TableRow, place: u64, block: &mut RequestBlock) -> Result<()> {
        let number = |role, most| row.whole(role, most)?.ok_or_else(|| row.wrong(role, "a number"));
        let first = number(ColumnRole::Key, i64::MAX as u64)?;
        let count = number(ColumnRole::Count, MOST_REPEATS)?;
        let keys =
            (first..first + count).map(|id| self.keying.numbered(id, self.numbered_key_size));
        block.requests.extend(keys.map(|key| Request::new(0, key, Command::GET)));
        block.places.resize(block.len(), place);
        block.details.resize(block.len(), RowDetails::default());
        Ok(())
    }
}

#[cold]
fn swapped(row: TableRow) -> Error {
    let [op, key] =
        [ColumnRole::Op, ColumnRole::Key].map(|role| row.columns[role].unwrap_or(0) + 1);
    let remedy = format!("if the columns are swapped, use --columns op={key},key={op}");
    row.wrong(ColumnRole::Op, format_args!("a command's name, but the key is; {remedy}"))
}

//! Traces with a row to a line: CSV, Twitter's, Meta's and lists of keys.

use std::ops::Range;

use super::Keying;
use super::Rows;
use super::cells::{self, Numerals, is_blank};
use super::columns::{Role, plain};
use super::input::Stream;
use super::layout::{Layout, TWITTER_WIDTH, is_empty_row};
use super::lines::{Line, Lines, malformed};
use super::options::{Format, LARGEST_VALUE, Refill, Rules};
use super::pacer::LONGEST_TRACE;
use super::refill::Refiller;
use super::survey::{Name, Survey};
use super::verbs::Verb;
use crate::command::{Command, Request};
use crate::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};
use crate::workload::BATCH;
use crate::{Error, Result};

const LONGEST_LINE: usize = 1 << 20;
/// The most requests that one row may stand for.
const MOST_REPEATS: u64 = 1_000_000;

/// Reads a table.
pub(super) struct Table {
    lines: Lines,
    rows: RowReader,
}

/// Makes requests of rows.
struct RowReader {
    layout: Layout,
    numerals: Numerals,
    keying: Keying,
    refiller: Refiller,
    default_size: u32,
    cells: Vec<Range<usize>>,
    clock: Clock,
    ttl_unit: Nanos,
    /// Whether it seems that nothing will ever be stored.
    only_reads: bool,
}

/// Reads the column of times.
struct Clock {
    /// None until the first row has been seen, unless the user or the header gives it.
    unit: Option<Nanos>,
    origin: Option<i128>,
    /// Whether some time has had a fraction, so that equal times are meant to be equal.
    exact: bool,
    /// The last cell and its time, as thousands of rows may share one.
    last: (Vec<u8>, Nanos),
}

impl Table {
    pub fn new(
        stream: Stream,
        layout: Layout,
        rules: &Rules,
        refill: Refill,
        keying: Keying,
    ) -> Self {
        let unit = rules.time_unit.or(layout.unit(Role::Time));
        let rows = RowReader {
            numerals: layout.numerals(),
            keying,
            refiller: Refiller::new(refill, rules.value_size),
            default_size: rules.value_size,
            cells: Vec::new(),
            clock: Clock { unit, origin: None, exact: false, last: (Vec::new(), 0) },
            ttl_unit: layout.unit(Role::Ttl).unwrap_or(SECOND),
            only_reads: refill == Refill::Never,
            layout,
        };
        Self { lines: Lines::new(stream, LONGEST_LINE), rows }
    }
}

impl Rows for Table {
    fn read(&mut self, requests: &mut Vec<Request>, survey: &mut Survey) -> Result<bool> {
        let Some(block) = self.lines.block()? else {
            if self.rows.only_reads {
                survey.remark(
                    "no row stores a key; to fill the cache on a miss, use --refill always",
                );
            }
            return Ok(false);
        };
        let enough = requests.len() + BATCH;
        for line in block {
            if line.number > self.rows.layout.preamble {
                self.rows.read(line, requests, survey)?;
            }
            if requests.len() >= enough {
                break;
            }
        }
        Ok(true)
    }

    fn tick(&self) -> Option<Nanos> {
        let Clock { unit, exact, .. } = self.rows.clock;
        self.rows.layout.columns[Role::Time].map(|_| if exact { 0 } else { unit.unwrap_or(SECOND) })
    }
}

impl RowReader {
    #[inline]
    fn read(&mut self, line: Line, requests: &mut Vec<Request>, survey: &mut Survey) -> Result<()> {
        if is_empty_row(line.text) {
            return Ok(());
        }
        let shaped = self.split(line.text);
        // Only a last line with cells missing is known to be cut off rather than wrong.
        let is_whole = line.complete || shaped.is_ok();
        match shaped.and_then(|()| self.play(line.text, requests, survey)) {
            Ok(()) => survey.rows += 1,
            Err(_) if self.repeats_header(line.text) => {}
            Err(_) if line.text.starts_with(b"#") => {
                survey.remark("lines that begin with # are comments")
            }
            Err(cause) => {
                let is_whole = is_whole || survey.rows == 0 || self.cells.len() > self.layout.width;
                survey.remark(malformed(line.number, is_whole, cause)?);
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
            return Err(Error::input(format!(
                "it has {found} cells in place of {width}; put quotes round a cell that holds the separator"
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

    /// Files that were joined have a header each.
    fn repeats_header(&self, row: &[u8]) -> bool {
        !self.layout.titles.is_empty()
            && self.cells.iter().map(|cell| plain(&row[cell.clone()])).eq(self
                .layout
                .titles
                .iter()
                .cloned())
    }

    #[inline]
    fn play(&mut self, row: &[u8], requests: &mut Vec<Request>, survey: &mut Survey) -> Result<()> {
        let (columns, numerals) = (&self.layout.columns, self.numerals);
        let cell =
            |role: Role| columns[role].map(|place| row[self.cells[place].clone()].trim_ascii());
        let wrong = |role: Role, wanted: &str| {
            let number = columns[role].unwrap_or(0) + 1;
            Error::input(format!("the {} in column {number} is not {wanted}", role.name()))
        };
        let given = |role| cell(role).filter(|cell| !is_blank(cell));
        let whole = |role, most: u64| {
            let number = |cell| numerals.whole(cell).filter(|&number| number <= most);
            let refusal =
                || wrong(role, &format!("a whole number from 0 to {most}, without separators"));
            given(role).map(|cell| number(cell).ok_or_else(refusal)).transpose()
        };

        let at = cell(Role::Time).map_or(Some(0), |cell| self.clock.read(cell, numerals, survey));
        let at = at.ok_or_else(|| {
            wrong(Role::Time, "a number of seconds or a date like 2024-05-01 12:00:00, within 100 years of the first")
        })?;
        let name = cell(Role::Key).filter(|name| !name.is_empty());
        let mut key = self.keying.named(name.ok_or_else(|| wrong(Role::Key, "filled in"))?);
        key.size = whole(Role::KeySize, u16::MAX.into())?.map_or(key.size, |size| size as u16);
        let size = whole(Role::Size, u32::MAX.into())?.map(|size| size.min(LARGEST_VALUE) as u32);
        let ttl_ms = given(Role::Ttl).map_or(Some(0), |cell| numerals.ttl_ms(cell, self.ttl_unit));
        let ttl_ms = ttl_ms.ok_or_else(|| {
            wrong(Role::Ttl, "a number of seconds without separators, or a span like 5m")
        })?;
        let repeats = whole(Role::Count, MOST_REPEATS)?.unwrap_or(1);
        let db = whole(Role::Db, u16::MAX.into())?.map_or(Ok(0), |db| self.keying.database(db))?;
        let verb = match cell(Role::Op) {
            None => Verb::Get,
            Some(op) => {
                let name = Name::new(op).ok_or_else(|| wrong(Role::Op, "a command's name"))?;
                let verb = Verb::named(&name);
                survey.count(Some(name), verb.is_some(), repeats);
                verb.unwrap_or(Verb::Plain(Command::Other))
            }
        };

        self.only_reads &= !verb.stores();
        let creates = self.layout.format == Format::Csv;
        let command = verb.command(size.unwrap_or(self.default_size), ttl_ms, creates);
        let mut request = Request { db, ..Request::new(at, key, command) };
        self.refiller.follow(&mut request, size, 0);
        requests.extend(std::iter::repeat_n(request, repeats as usize));
        Ok(())
    }
}

impl Clock {
    /// The time since the first row's.
    #[inline]
    fn read(&mut self, cell: &[u8], numerals: Numerals, survey: &mut Survey) -> Option<Nanos> {
        if cell != self.last.0 || cell.is_empty() {
            let unit = *self.unit.get_or_insert_with(|| unit_by_size(cell, numerals, survey));
            let time = numerals.time(cell, unit)?;
            let since = (time - *self.origin.get_or_insert(time)).max(0);
            self.last.1 = Nanos::try_from(since).ok().filter(|&at| at <= LONGEST_TRACE)?;
            self.exact = self.exact || !self.last.1.is_multiple_of(unit);
            cell.clone_into(&mut self.last.0);
        }
        Some(self.last.1)
    }
}

/// Seconds, unless the first time is a Unix time of this century in a smaller unit.
fn unit_by_size(first: &[u8], numerals: Numerals, survey: &mut Survey) -> Nanos {
    const CENTURY: Range<i128> = 946_684_800_000_000_000..4_102_444_800_000_000_000;
    let in_century = |unit| numerals.time(first, unit).is_some_and(|time| CENTURY.contains(&time));
    let units = [(SECOND, "s"), (MILLISECOND, "ms"), (MICROSECOND, "us"), (1, "ns")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| in_century(unit)).unwrap_or(units[0]);
    if unit != SECOND {
        survey.remark(format!("its times are read as Unix times in {name} (--time-unit)"));
    }
    unit
}

//! Reads a table's column of times.

use std::ops::Range;

use super::cells::{Numerals, digits};
use super::pacer::LONGEST_TRACE;
use super::survey::Survey;
use crate::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// Gives each row's time since the first row's.
#[derive(Default)]
pub(super) struct Clock {
    /// None until the first row has been seen, unless the user or the header gives it.
    unit: Option<Nanos>,
    origin: Option<i128>,
    /// The last cell and its time, as thousands of rows may share one.
    last_cell: Vec<u8>,
    last_time: Nanos,
}

impl Clock {
    pub fn new(unit: Option<Nanos>) -> Self {
        Self { unit, ..Self::default() }
    }

    /// The step of the times; 0 if the first has a fraction, so that equal ones are meant as equal.
    pub fn tick(&self) -> Nanos {
        let unit = self.unit.unwrap_or(SECOND);
        if self.origin.is_some_and(|origin| origin % i128::from(unit) != 0) { 0 } else { unit }
    }

    #[inline(always)]
    pub fn read(&mut self, cell: &[u8], numerals: Numerals, survey: &mut Survey) -> Option<Nanos> {
        let is_same = !cell.is_empty() && cell == self.last_cell;
        if is_same { Some(self.last_time) } else { self.read_new(cell, numerals, survey) }
    }

    fn read_new(&mut self, cell: &[u8], numerals: Numerals, survey: &mut Survey) -> Option<Nanos> {
        let unit = *self.unit.get_or_insert_with(|| unit_by_size(cell, numerals, survey));
        let time = numerals.time(cell, unit)?;
        let since = time.saturating_sub(*self.origin.get_or_insert(time));
        if since < 0 {
            survey.remark("some rows are earlier than the first; sort the trace by time");
        }
        self.last_time = Nanos::try_from(since.max(0)).ok().filter(|&at| at <= LONGEST_TRACE)?;
        cell.clone_into(&mut self.last_cell);
        Some(self.last_time)
    }
}

/// Seconds, unless the first time is a Unix time of this century in a smaller unit.
fn unit_by_size(first: &[u8], numerals: Numerals, survey: &mut Survey) -> Nanos {
    /// The years 2020 to 2050.
    const SPREADSHEET_DAYS: Range<i128> = 43_831..54_789;
    const CENTURY: Range<i128> = 946_684_800_000_000_000..4_102_444_800_000_000_000;
    let in_century = |unit| numerals.time(first, unit).is_some_and(|time| CENTURY.contains(&time));
    let units = [(SECOND, "s"), (MILLISECOND, "ms"), (MICROSECOND, "us"), (1, "ns")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| in_century(unit)).unwrap_or(units[0]);
    let is_serial = numerals.time(first, 1).is_some_and(|days| SPREADSHEET_DAYS.contains(&days));
    if is_serial && digits(first).is_none() {
        survey.remark("its times are read as seconds; for a spreadsheet's days, add --time-unit d");
    } else if unit != SECOND {
        survey.remark(format!("its times are read as Unix times in {name} (--time-unit)"));
    }
    unit
}

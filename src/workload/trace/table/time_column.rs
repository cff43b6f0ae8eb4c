//! Reads a table's column of times.

use std::ops::Range;

use super::cells::{NumberFormat, digits};
use crate::units::{DAY, MICROSECOND, MILLISECOND, Nanos, SECOND};
use crate::workload::trace::pacer::LONGEST_TRACE;
use crate::workload::trace::summary::TraceSummary;
use crate::{Error, Result};

/// The years 2000 to 2100, as Unix times.
const CENTURY: Range<i128> = 946_684_800_000_000_000..4_102_444_800_000_000_000;
const UNITS: [(Nanos, &str); 4] =
    [(SECOND, "s"), (MILLISECOND, "ms"), (MICROSECOND, "us"), (1, "ns")];
const YEAR: i128 = 365 * DAY as i128;

/// Gives each row's time since an origin 100 years before the first row's.
#[derive(Default)]
pub(super) struct TimeColumn {
    /// None until the first row has been seen, unless the user or the header gives it.
    unit: Option<Nanos>,
    origin: Option<i128>,
    /// The last cell and its time, as thousands of rows may share one.
    last_cell: Vec<u8>,
    last_time: Nanos,
}

impl TimeColumn {
    pub fn new(unit: Option<Nanos>) -> Self {
        Self { unit, ..Self::default() }
    }

    /// The step of the times.
    pub fn tick(&self) -> Nanos {
        self.unit.unwrap_or(SECOND)
    }

    /// The last row's time, if it is a date or a Unix time.
    pub fn now(&self) -> Option<i128> {
        Some(self.origin? + i128::from(self.last_time)).filter(|now| CENTURY.contains(now))
    }

    /// The milliseconds from the last row's time to the date or Unix time in `cell`. None if that
    /// is rather a very long TTL, such as 999999999.
    pub fn time_left(&self, cell: &[u8], number_format: NumberFormat) -> Result<Option<i64>> {
        /// The years 2010 to 2037.
        const LIKELY: Range<i128> = 40 * YEAR..67 * YEAR;
        let mut readings = UNITS.into_iter().filter_map(|(unit, _)| number_format.time(cell, unit));
        let Some(deadline) = readings.find(|it| CENTURY.contains(it)) else { return Ok(None) };
        match self.now() {
            // A key whose deadline has passed lives for the shortest time there is.
            Some(now) if deadline > now - YEAR => {
                Ok(Some((((deadline - now).max(1) - 1) / i128::from(MILLISECOND) + 1) as i64))
            }
            None if LIKELY.contains(&deadline) && deadline % YEAR != 0 => Err(Error::input(
                "its TTL is an expire time (a date or Unix time), but the row has no such time to \
                 count from. Give the rows Unix times, or write TTLs as seconds to live, or use \
                 --columns ttl=none with --ttl",
            )),
            _ => Ok(None),
        }
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        cell: &[u8],
        number_format: NumberFormat,
        summary: &mut TraceSummary,
    ) -> Option<Nanos> {
        let is_same = !cell.is_empty() && cell == self.last_cell;
        if is_same { Some(self.last_time) } else { self.read_new(cell, number_format, summary) }
    }

    fn read_new(
        &mut self,
        cell: &[u8],
        number_format: NumberFormat,
        summary: &mut TraceSummary,
    ) -> Option<Nanos> {
        let unit = *self.unit.get_or_insert_with(|| unit_by_size(cell, number_format, summary));
        let time = number_format.time(cell, unit)?;
        let whole =
            || (time - i128::from(LONGEST_TRACE)).div_euclid(unit.into()) * i128::from(unit);
        let since = time - *self.origin.get_or_insert_with(whole);
        self.last_time = Nanos::try_from(since).ok().filter(|&at| at <= 2 * LONGEST_TRACE)?;
        cell.clone_into(&mut self.last_cell);
        Some(self.last_time)
    }
}

/// Seconds, unless the first time is a Unix time of this century in a smaller unit.
fn unit_by_size(first: &[u8], number_format: NumberFormat, summary: &mut TraceSummary) -> Nanos {
    /// The years 2020 to 2050.
    const SPREADSHEET_DAYS: Range<i128> = 43_831..54_789;
    let in_century =
        |unit| number_format.time(first, unit).is_some_and(|time| CENTURY.contains(&time));
    let (unit, name) = UNITS.into_iter().find(|&(unit, _)| in_century(unit)).unwrap_or(UNITS[0]);
    let is_serial =
        number_format.time(first, 1).is_some_and(|days| SPREADSHEET_DAYS.contains(&days));
    if is_serial && digits(first).is_none() {
        summary
            .remark("its times are read as seconds; for a spreadsheet's days, add --time-unit d");
    } else if unit != SECOND {
        summary.remark(format!("its times are read as Unix times in {name} (--time-unit)"));
    }
    unit
}

//! One row of a table, read by the roles of its columns.

use std::ops::Range;

use super::cells::{NumberFormat, digits, is_blank};
use super::columns::{ColumnRole, Columns};
use super::time_column::TimeColumn;
use crate::units::Nanos;
use crate::{Error, Result};

/// A row that has been cut into cells.
#[derive(Clone, Copy)]
pub(super) struct TableRow<'a> {
    pub text: &'a [u8],
    pub cells: &'a [Range<usize>],
    pub columns: &'a Columns,
    pub number_format: NumberFormat,
}

impl<'a> TableRow<'a> {
    /// The cell with this role, if the table has such a column.
    #[inline(always)]
    pub fn cell(&self, role: ColumnRole) -> Option<&'a [u8]> {
        Some(self.text[self.cells[self.columns[role]?].clone()].trim_ascii())
    }

    /// The whole number in a cell, unless it is blank.
    #[inline(always)]
    pub fn whole(&self, role: ColumnRole, most: u64) -> Result<Option<u64>> {
        let Some(cell) = self.cell(role).filter(|cell| !is_blank(cell)) else { return Ok(None) };
        match digits(cell).or_else(|| self.number_format.spelled_whole(cell)) {
            Some(number) if number <= most => Ok(Some(number)),
            _ => Err(self
                .wrong(role, format_args!("a whole number from 0 to {most}, without separators"))),
        }
    }

    /// The TTL in milliseconds; 0 for none. A deadline is counted from the last of `times`.
    #[inline(always)]
    pub fn ttl_ms(&self, unit: Nanos, times: &TimeColumn) -> Result<i64> {
        const THIRTY_YEARS_MS: i64 = 30 * 365 * 86_400_000;
        let Some(cell) = self.cell(ColumnRole::Ttl).filter(|cell| !is_blank(cell)) else {
            return Ok(0);
        };
        let ttl_ms = self.number_format.ttl_ms(cell, unit);
        if ttl_ms.is_none_or(|ms| ms > THIRTY_YEARS_MS)
            && let Some(left) = times.time_left(cell, self.number_format)?
        {
            return Ok(left);
        }
        ttl_ms.ok_or_else(|| {
            self.wrong(ColumnRole::Ttl, "a number of seconds without separators, or a span like 5m")
        })
    }

    /// The error for a cell that is not what is `wanted`.
    #[cold]
    pub fn wrong(&self, role: ColumnRole, wanted: impl std::fmt::Display) -> Error {
        let number = self.columns[role].unwrap_or(0) + 1;
        Error::input(format!("the {} in column {number} is not {wanted}", role.name()))
    }
}

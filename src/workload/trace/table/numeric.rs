//! Recognises the tables that have only numbers and no header: ARC's `.lis`, and `time id size`.

use super::cells::{NumberFormat, digits};
use super::columns::ColumnRole;
use crate::units::SECOND;
use crate::workload::trace::options::Format;
use crate::workload::trace::summary::CommandName;
use crate::workload::trace::verbs::TableOp;

/// The cells of a line.
type Row = Vec<Vec<u8>>;

/// The roles of the first columns.
pub(super) fn roles(format: Format) -> &'static [ColumnRole] {
    match format {
        Format::Lis => &[ColumnRole::Key, ColumnRole::Count],
        _ => &[ColumnRole::Time, ColumnRole::Key, ColumnRole::Size],
    }
}

/// Whether a line is mostly numbers, as a title or a header is not.
pub(super) fn is_row(cells: &Row) -> bool {
    cells.iter().filter(|cell| time(cell).is_some()).count() * 2 > cells.len()
}

/// The format of these rows. Most must fit it; the reader names those that do not.
pub(super) fn format_of(rows: &[Row]) -> Option<Format> {
    if is_lis(rows) {
        Some(Format::Lis)
    } else {
        is_time_id_size(rows).then_some(Format::TimeIdSize)
    }
}

/// A first block, a count of blocks, an unused number and the request's number. One of the last
/// two must look the part, since `time id size` with a further column has four numbers too.
fn is_lis(rows: &[Row]) -> bool {
    let last_two = |row: &Row| match &row[..] {
        [first, count, unused, number] => {
            digits(first).and(digits(count)).and(digits(unused).zip(digits(number)))
        }
        _ => None,
    };
    let fitting = Vec::from_iter(rows.iter().filter_map(last_two));
    let are_counted = fitting.len() > 2 && mostly(&fitting, |one, next| one.1 + 1 == next.1);
    fitting.len() * 2 > rows.len() && (are_counted || fitting.iter().all(|row| row.0 == 0))
}

/// Times that rise tell the first column from an id or a size.
fn is_time_id_size(rows: &[Row]) -> bool {
    let is_op = |cell| CommandName::new(cell).is_some_and(|name| TableOp::named(&name).is_some());
    let times = Vec::from_iter(rows.iter().filter_map(|row| match &row[..] {
        [at, id, size] if digits(size).is_some() && !is_op(id) => time(at),
        _ => None,
    }));
    times.len() * 2 > rows.len() && mostly(&times, |one, next| one <= next)
}

/// Whether at least three in four neighbours are so related.
fn mostly<T>(items: &[T], are_related: impl Fn(&T, &T) -> bool) -> bool {
    let others = items.windows(2).filter(|pair| !are_related(&pair[0], &pair[1]));
    others.count() * 4 < items.len()
}

fn time(cell: &[u8]) -> Option<i128> {
    NumberFormat { decimal_comma: false }.time(cell, SECOND)
}

//! What the columns of a table mean, by their titles or by the user's word.

use enum_map::{Enum, EnumMap};

use crate::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};
use crate::{Error, Result};

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub(in crate::workload::trace) enum ColumnRole {
    Time,
    Op,
    Key,
    KeySize,
    Size,
    Ttl,
    Count,
    Db,
}

/// Each role's titles in plain form, the likeliest first. The very first names it in `--columns`.
#[rustfmt::skip]
const TITLES: [(ColumnRole, &[&str]); 8] = [
    (ColumnRole::Time, &["time", "timestamp", "optime", "ts", "clocktime", "realtime", "datetime", "when", "t", "date"]),
    (ColumnRole::Op, &["op", "operation", "command", "cmd", "verb", "action", "method"]),
    (ColumnRole::Key, &["key", "keyname", "cachekey", "objid", "objectid", "obj", "object", "keyid", "keys", "name", "url", "item", "lbn", "id"]),
    (ColumnRole::KeySize, &["key_size", "keysize", "keylen", "keylength", "keybytes"]),
    (ColumnRole::Size, &["size", "valuesize", "objsize", "objectsize", "valsize", "valuebytes", "sizebytes", "valuesizebytes", "valuelen", "valuelength", "bytes", "length", "len"]),
    (ColumnRole::Ttl, &["ttl", "expire", "expiry", "expiresin", "timetolive", "expires", "expiration", "expiresat", "expireat", "exptime", "expiretime", "expirytime", "deadline"]),
    (ColumnRole::Count, &["count", "opcount", "cnt"]),
    (ColumnRole::Db, &["db", "database"]),
];

#[rustfmt::skip]
const UNITS: [(&str, Nanos); 12] = [
    ("", SECOND), ("s", SECOND), ("sec", SECOND), ("secs", SECOND), ("seconds", SECOND), ("utc", SECOND),
    ("ms", MILLISECOND), ("millis", MILLISECOND), ("milliseconds", MILLISECOND),
    ("us", MICROSECOND), ("micros", MICROSECOND), ("ns", 1),
];

/// The place of each role's column, from 0.
pub(in crate::workload::trace) type Columns = EnumMap<ColumnRole, Option<usize>>;

impl ColumnRole {
    pub fn name(self) -> &'static str {
        TITLES[self.into_usize()].1[0]
    }

    /// How far down this role's list a title is.
    fn rank(self, title: &str) -> Option<usize> {
        let takes_unit = matches!(self, Self::Time | Self::Ttl);
        let fits =
            |unit: &str| unit.is_empty() || (takes_unit && UNITS.iter().any(|it| it.0 == unit));
        TITLES[self.into_usize()]
            .1
            .iter()
            .position(|name| title.strip_prefix(name).is_some_and(fits))
    }
}

/// A title without letter case, spaces or punctuation.
pub(super) fn plain(title: &[u8]) -> String {
    let title = String::from_utf8_lossy(title).to_lowercase();
    title.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

/// The columns that these plain titles name.
pub(super) fn by_title(titles: &[String]) -> Columns {
    Columns::from_fn(|role| {
        let ranked =
            titles.iter().enumerate().filter_map(|(at, title)| Some((role.rank(title)?, at)));
        ranked.min().map(|(_, place)| place)
    })
}

/// The unit that a plain title such as `ttlms` ends in, if it is not seconds.
pub(super) fn unit_of(role: ColumnRole, title: &str) -> Option<Nanos> {
    let names = TITLES[role.into_usize()].1;
    let mut endings = names.iter().filter_map(|name| title.strip_prefix(name));
    let unit = endings.find_map(|ending| UNITS.iter().find(|(name, _)| *name == ending))?.1;
    Some(unit).filter(|&unit| unit != SECOND)
}

/// A column as `--columns` gives it.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::workload::trace) enum ColumnChoice {
    Place(usize),
    Titled(String),
    /// The role has no column, whatever the header says.
    Unused,
}

/// Reads `time=1,key=url,ttl=none`. libCacheSim's `obj-id-col=2` is read too.
pub(in crate::workload::trace) fn parse_choices(
    text: &str,
) -> Result<Vec<(ColumnRole, ColumnChoice)>> {
    let choice = |pair: &str| {
        let (name, column) = pair.split_once('=').ok_or_else(|| {
            Error::input(format!("`{pair}` is not ROLE=COLUMN; write for example time=1,key=2"))
        })?;
        let title = plain(name.as_bytes());
        let title = title.strip_suffix("col").unwrap_or(&title);
        let role = TITLES.iter().map(|&(role, _)| role).find(|role| role.rank(title).is_some());
        let role =
            role.ok_or_else(|| Error::unknown("role", name, TITLES.map(|(role, _)| role.name())))?;
        match column.trim().parse::<usize>() {
            Ok(0) => Err(Error::input("columns are counted from 1")),
            Ok(number) => Ok((role, ColumnChoice::Place(number - 1))),
            Err(_) if column.trim() == "none" => Ok((role, ColumnChoice::Unused)),
            Err(_) => Ok((role, ColumnChoice::Titled(plain(column.as_bytes())))),
        }
    };
    text.split(',').map(choice).collect()
}

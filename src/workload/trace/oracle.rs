//! libCacheSim's oracleGeneral: packed records of a time, an object, its size and its next use.

use super::options::{LARGEST_VALUE, Refill, Rules};
use super::survey::Survey;
use super::{Entry, Rows};
use crate::command::{Command, Read, Request, Ttl, Value};
use crate::units::{Nanos, SECOND};
use crate::workload::stream::{Stream, read_block};
use crate::workload::{BATCH, Keying};
use crate::{Error, Result};

const RECORD: usize = 24;
const KEY_SIZE: u16 = 16;

/// Whether `head` is a row of records. The format has no magic number, but the position of an
/// object's next use is a small number, -1 or the largest there is, which text never spells.
pub(super) fn recognises(head: &[u8]) -> bool {
    let (records, _) = head.as_chunks::<RECORD>();
    let next_use = |record| i64::from_le_bytes(field(record, 16));
    !records.is_empty()
        && records
            .iter()
            .map(next_use)
            .all(|next| (-2..1 << 48).contains(&next) || next == i64::MAX)
}

#[inline]
fn field<const SIZE: usize>(record: &[u8; RECORD], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| record[offset + index])
}

/// Reads the records.
pub(super) struct Oracle {
    stream: Stream,
    block: Vec<u8>,
    keying: Keying,
    key_size: u16,
    refill: bool,
    records: u64,
}

impl Oracle {
    pub fn new(stream: Stream, rules: &Rules, refill: Refill, keying: Keying) -> Self {
        Self {
            stream,
            block: Vec::new(),
            keying,
            key_size: rules.key_size.unwrap_or(KEY_SIZE),
            refill: refill != Refill::Never,
            records: 0,
        }
    }
}

impl Rows for Oracle {
    fn read(&mut self, entries: &mut Vec<Entry>, survey: &mut Survey) -> Result<bool> {
        let mut filled = 0;
        while let count @ 1.. =
            read_block(&mut self.stream, &mut self.block, filled, BATCH * RECORD - filled)?
        {
            filled += count;
            if filled == BATCH * RECORD {
                break;
            }
        }
        let (records, rest) = self.block[..filled].as_chunks::<RECORD>();
        let places = self.records + 1..;
        self.records += records.len() as u64;
        if !rest.is_empty() {
            return Err(Error::input(format!(
                "record {} has {} of its {RECORD} bytes: the file is cut short, or is not an \
                 oracleGeneral trace",
                self.records + 1,
                rest.len()
            )));
        }
        let known = entries.len();
        entries.extend(records.iter().zip(places).map(|(record, place)| {
            let size = u32::from_le_bytes(field(record, 12));
            let value = Value::text(size.min(LARGEST_VALUE as u32));
            let request = Request::new(
                Nanos::from(u32::from_le_bytes(field(record, 0))) * SECOND,
                self.keying.numbered(u64::from_le_bytes(field(record, 4)), self.key_size),
                Command::Get(Read { refill: self.refill, ..Read::refilling(value, Ttl::Clear) }),
            );
            Entry { request, place, size: Some(size), counter: None }
        }));
        entries.retain(|entry| entry.size != Some(0));
        survey.empty_objects += (known + records.len() - entries.len()) as u64;
        Ok(!records.is_empty())
    }

    fn sort_command(&self) -> String {
        r#"perl -e '$/ = \24; print sort { unpack("V", $a) <=> unpack("V", $b) } <>' FILE"#
            .to_owned()
    }

    fn noun(&self) -> &'static str {
        "record"
    }

    fn tick(&self) -> Option<Nanos> {
        Some(SECOND)
    }
}

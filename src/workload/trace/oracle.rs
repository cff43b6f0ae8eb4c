//! libCacheSim's oracleGeneral: packed records of a time, an object, its size and its next use.

use super::Rows;
use super::options::{LARGEST_VALUE, Refill, Rules};
use super::survey::Survey;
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
    first_second: Option<u32>,
}

impl Oracle {
    pub fn new(stream: Stream, rules: &Rules, refill: Refill, keying: Keying) -> Self {
        Self {
            stream,
            block: Vec::new(),
            keying,
            key_size: rules.key_size.unwrap_or(KEY_SIZE),
            refill: refill != Refill::Never,
            first_second: None,
        }
    }
}

impl Rows for Oracle {
    fn read(&mut self, requests: &mut Vec<Request>, survey: &mut Survey) -> Result<bool> {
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
        survey.rows += records.len() as u64;
        if !rest.is_empty() {
            return Err(Error::input(format!(
                "record {} has {} of its {RECORD} bytes: the file is cut short, or is not an \
                 oracleGeneral trace",
                survey.rows + 1,
                rest.len()
            )));
        }
        let Some(first) = records.first() else { return Ok(false) };
        let second = |record| u32::from_le_bytes(field(record, 0));
        let size = |record| u32::from_le_bytes(field(record, 12));
        let origin = *self.first_second.get_or_insert(second(first));
        let known = requests.len();
        requests.extend(records.iter().map(|record| {
            let value = Value::text(size(record).min(LARGEST_VALUE as u32));
            Request::new(
                Nanos::from(second(record).saturating_sub(origin)) * SECOND,
                self.keying.numbered(u64::from_le_bytes(field(record, 4)), self.key_size),
                Command::Get(Read { refill: self.refill, ..Read::refilling(value, Ttl::Clear) }),
            )
        }));
        if records.iter().any(|record| size(record) == 0) {
            let read = requests.split_off(known).into_iter().zip(records);
            requests.extend(read.filter(|(_, record)| size(record) > 0).map(|(kept, _)| kept));
            survey.empty_objects += (known + records.len() - requests.len()) as u64;
        }
        Ok(true)
    }

    fn tick(&self) -> Option<Nanos> {
        Some(SECOND)
    }
}

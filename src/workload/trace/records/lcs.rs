//! The header of libCacheSim's `lcs` format, which says how the records after it are laid out.

use std::io::{self, Read};

use super::{RecordLayout, field};
use crate::workload::stream::{Stream, read_failure};
use crate::{Error, Result};

const HEADER: usize = 8192;
/// The first and the last eight bytes of the header.
const MAGIC: [u8; 8] = 0x1234_5678_9abc_def0_u64.to_le_bytes();
const VERSION_AT: usize = 8;
const COUNT_AT: usize = 24;

pub(in crate::workload::trace) fn recognises(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
}

/// Takes the header off `stream`.
pub(in crate::workload::trace) fn read_header(stream: &mut Stream) -> Result<RecordLayout> {
    let mut header = Vec::new();
    stream.take(HEADER as u64).read_to_end(&mut header).map_err(read_failure)?;
    if !recognises(&header) {
        return Err(Error::input(
            "it does not begin as an lcs trace does; leave out --trace-format",
        ));
    } else if header.len() < HEADER {
        return Err(read_failure(io::ErrorKind::UnexpectedEof.into()));
    } else if !header.ends_with(&MAGIC) {
        return Err(Error::input(format!(
            "its lcs header does not end at byte {HEADER}: it is damaged, or from an early \
             libCacheSim. Convert the trace again with traceConv"
        )));
    }
    let number = |offset| u64::from_le_bytes(field(&header, offset));
    let plain = RecordLayout {
        header: HEADER,
        declared: Some(number(COUNT_AT)),
        ..RecordLayout::ORACLE_GENERAL
    };
    match number(VERSION_AT) {
        1 => Ok(plain),
        2 => Ok(RecordLayout { width: 28, op_at: Some(16), ..plain }),
        version @ 3..=8 => {
            // From version 4 on, a record ends in 1, 2, 4, 8 or 16 features of four bytes.
            let width = 36 + 4 * ((1 << (version - 3)) / 2);
            Ok(RecordLayout {
                width,
                has_wide_size: true,
                op_at: Some(20),
                ttl_at: Some(24),
                ..plain
            })
        }
        version => Err(Error::input(format!(
            "it is an lcs trace of version {version}, and only 1 to 8 are known; convert it to one \
             of those with libCacheSim's traceConv"
        ))),
    }
}

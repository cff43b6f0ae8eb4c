//! libCacheSim's traces of packed records: oracleGeneral, and what follows the header of `lcs`.

pub(super) mod lcs;

use super::FormatReader;
use super::block::{RequestBlock, RowDetails, RowRequest};
use super::options::{LARGEST_VALUE, ParsedOptions, RefillRule};
use super::summary::{SentCommand, TraceSummary};
use super::verbs::{TableOp, TableOps};
use crate::command::{Command, Read, Request, Ttl, Value};
use crate::units::{Nanos, SECOND};
use crate::workload::stream::{Stream, read_block};
use crate::workload::{BATCH, Keying, counted};
use crate::{Error, Result};

/// Every record begins with a time in seconds (u32), an object (u64) and its size.
const OBJECT_AT: usize = 4;
const SIZE_AT: usize = 12;
const SHORTEST: usize = 24;

/// libCacheSim's operations, from the code 1 on.
#[rustfmt::skip]
const OPS: [&str; 14] = [
    "get", "gets", "set", "add", "cas", "replace", "append", "prepend", "delete", "incr", "decr",
    "read", "write", "update",
];
/// The codes of a record that was converted from a trace without operations.
const NO_OP: [u8; 2] = [0, 255];

/// Where a record keeps what.
#[derive(Debug, Clone, Copy)]
pub(super) struct RecordLayout {
    /// The bytes before the first record.
    pub header: usize,
    pub width: usize,
    /// Whether the size is an i64 rather than a u32.
    pub has_wide_size: bool,
    /// The offset of a byte with the operation's code.
    pub op_at: Option<usize>,
    /// The offset of an i32 of seconds to live.
    pub ttl_at: Option<usize>,
    /// How many records the header counts, if there is one.
    pub declared: Option<u64>,
}

impl RecordLayout {
    pub const ORACLE_GENERAL: Self = Self {
        header: 0,
        width: SHORTEST,
        has_wide_size: false,
        op_at: None,
        ttl_at: None,
        declared: None,
    };

    /// Whether any record at the start of the file has an operation.
    pub fn has_ops(&self, head: &[u8]) -> bool {
        let mut records = head[self.header..].chunks_exact(self.width);
        self.op_at.is_some_and(|at| records.any(|record| !NO_OP.contains(&record[at])))
    }

    /// None if it is negative.
    #[inline(always)]
    fn size(&self, record: &[u8]) -> Option<u32> {
        let size = match self.has_wide_size {
            true => i64::from_le_bytes(field(record, SIZE_AT)).try_into().ok()?,
            false => u64::from(u32::from_le_bytes(field(record, SIZE_AT))),
        };
        Some(size.min(LARGEST_VALUE) as u32)
    }
}

/// Whether `head` is a row of oracleGeneral records. The format has no magic number, but the position
/// of an object's next use is a small number, -1 or the largest there is, which text never spells.
pub(super) fn is_oracle_general(head: &[u8]) -> bool {
    let (records, _) = head.as_chunks::<SHORTEST>();
    let mut next_uses = records.iter().map(|record| i64::from_le_bytes(field(record, 16)));
    !records.is_empty() && next_uses.all(|next| (-2..1 << 48).contains(&next) || next == i64::MAX)
}

#[inline(always)]
fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> [u8; SIZE] {
    *bytes[offset..].first_chunk().expect("a field lies within its record")
}

fn keep<T>(items: &mut Vec<T>, mut are_kept: impl Iterator<Item = bool>) {
    items.retain(|_| are_kept.next() == Some(true));
}

/// Reads the records.
pub(super) struct RecordReader {
    stream: Stream,
    layout: RecordLayout,
    buffer: Vec<u8>,
    keying: Keying,
    key_size: u16,
    refill: bool,
    verbs: TableOps,
    records: u64,
}

impl RecordReader {
    pub fn new(
        stream: Stream,
        layout: RecordLayout,
        options: &ParsedOptions,
        refill: RefillRule,
        keying: Keying,
    ) -> Self {
        Self {
            stream,
            layout,
            buffer: Vec::new(),
            keying,
            key_size: options.numbered_key_size(),
            refill: refill != RefillRule::Never,
            verbs: TableOps::default(),
            records: 0,
        }
    }

    /// Reads a batch of records, or what is left. Gives the number of bytes.
    fn fill_buffer(&mut self) -> Result<usize> {
        let (mut filled, wanted) = (0, BATCH * self.layout.width);
        while filled < wanted
            && let count @ 1.. =
                read_block(&mut self.stream, &mut self.buffer, filled, wanted - filled)?
        {
            filled += count;
        }
        Ok(filled)
    }

    #[inline(always)]
    fn request(&self, record: &[u8], command: Command) -> Request {
        let at = Nanos::from(u32::from_le_bytes(field(record, 0))) * SECOND;
        let object = u64::from_le_bytes(field(record, OBJECT_AT));
        Request::new(at, self.keying.numbered(object, self.key_size), command)
    }

    /// Records without operations are all reads with a size, so they carry their own refills and
    /// have no details for the `Refiller`.
    fn add_reads(&self, filled: usize, block: &mut RequestBlock) {
        let (records, _) = self.buffer[..filled].as_chunks::<SHORTEST>();
        let size_of = |record: &[u8]| RecordLayout::ORACLE_GENERAL.size(record).unwrap_or(0);
        let mut has_empty_objects = false;
        block.requests.extend(records.iter().map(|record| {
            has_empty_objects |= size_of(record) == 0;
            let read = Read::refilling(Value::text(size_of(record)), Ttl::Clear);
            self.request(record, Command::Get(Read { refill: self.refill, ..read }))
        }));
        block.places.extend(self.records + 1..self.records + 1 + records.len() as u64);
        if has_empty_objects {
            let are_kept = || records.iter().map(|record| size_of(record) > 0);
            keep(&mut block.requests, are_kept());
            keep(&mut block.places, are_kept());
        }
    }

    fn add_ops(
        &mut self,
        (filled, op_at): (usize, usize),
        block: &mut RequestBlock,
        summary: &mut TraceSummary,
    ) -> Result<()> {
        let layout = self.layout;
        let ops = OPS.map(|name| self.verbs.find(name.as_bytes(), summary));
        let records = self.buffer[..filled].chunks_exact(layout.width);
        for (record, place) in records.zip(self.records + 1..) {
            let size = layout.size(record).ok_or_else(|| damaged(place, "its size is negative"))?;
            let (verb, sent) = match record[op_at] {
                code if NO_OP.contains(&code) && size == 0 => continue,
                code if NO_OP.contains(&code) => (TableOp::Get, None),
                code => match ops.get(usize::from(code) - 1) {
                    Some(&Some((Some(verb), id))) => {
                        (verb, Some(SentCommand { id, handling: verb.handling(), bytes: size }))
                    }
                    _ => return Err(damaged(place, "its operation is none of libCacheSim's")),
                },
            };
            let ttl = layout.ttl_at.map_or(0, |at| i32::from_le_bytes(field(record, at)));
            let request = self.request(record, verb.command(size, i64::from(ttl) * 1000, false));
            let details = RowDetails { size: Some(size), command: sent };
            block.push(RowRequest { request, place, details });
        }
        Ok(())
    }

    /// Judges the end of the file, which has `spare` bytes after its last whole record.
    fn finish(&self, spare: usize, summary: &mut TraceSummary) -> Result<()> {
        let (next, width) = (self.records + 1, self.layout.width);
        match self.layout.declared {
            // Without a header, the length is all that vouches for the format.
            None if spare > 0 => {
                return Err(Error::input(format!(
                    "record {next} has {spare} of its {width} bytes: the file is cut short, or is \
                     not an oracleGeneral trace"
                )));
            }
            Some(declared) if declared > 0 && declared != self.records => {
                let (declared, held) = (counted(declared, "record"), self.records);
                summary.remark(format!("its header counts {declared}, but it holds {held}"));
            }
            _ => {}
        }
        if spare > 0 {
            summary.remark(format!("it is cut off in record {next}, and is played up to there"));
        }
        Ok(())
    }
}

#[cold]
fn damaged(record: u64, cause: &str) -> Error {
    Error::input(format!(
        "record {record}: {cause}; the file is damaged, so copy or convert it again"
    ))
}

impl FormatReader for RecordReader {
    fn read(&mut self, block: &mut RequestBlock, summary: &mut TraceSummary) -> Result<bool> {
        let (filled, width) = (self.fill_buffer()?, self.layout.width);
        match self.layout.op_at {
            None => self.add_reads(filled, block),
            Some(op_at) => self.add_ops((filled, op_at), block, summary)?,
        }
        let count = filled / width;
        self.records += count as u64;
        summary.empty_objects += (count - block.len()) as u64;
        if count < BATCH {
            self.finish(filled % width, summary)?;
        }
        Ok(count > 0)
    }

    fn sort_command(&self) -> String {
        let header = match self.layout.header {
            0 => String::new(),
            bytes => format!("read STDIN, $_, {bytes}; print; "),
        };
        let sort = r#"print sort { unpack("V", $a) <=> unpack("V", $b) } <STDIN>"#;
        format!(r"perl -e '{header}$/ = \{}; {sort}' < FILE", self.layout.width)
    }

    fn noun(&self) -> &'static str {
        "record"
    }

    fn tick(&self) -> Option<Nanos> {
        Some(SECOND)
    }
}

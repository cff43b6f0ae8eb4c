//! The lengths and strings that everything in a dump is made of.

use std::io::{ErrorKind, Read, Write};

use crc::{CRC_64_REDIS, Crc, Digest, Table};

use super::lzf;
use crate::command::Value;
use crate::command::{LONGEST_INTEGER, integer};
use crate::workload::stream::{read_block, read_failure};
use crate::{Error, Result};

static CHECKSUM: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);
/// The longest name or packed collection, which must be held whole. Servers make none longer.
const LONGEST_HELD: u64 = 1 << 30;

/// Reads a dump's bytes and keeps their checksum.
pub(super) struct Decoder<R> {
    source: R,
    block: usize,
    buffer: Vec<u8>,
    /// `buffer[next..filled]` is still to be read.
    next: usize,
    filled: usize,
    /// The number and checksum of the bytes before the buffer.
    passed: u64,
    /// None if the checksum is not wanted.
    digest: Option<Digest<'static, u64, Table<16>>>,
}

/// What is known of a string that was passed over.
#[derive(Clone, Copy)]
pub(super) struct StringInfo {
    pub length: u64,
    pub integer: Option<i64>,
}

/// What the last bytes of a dump say of the others.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    RightChecksum,
    NoChecksum,
    Other,
}

/// How a string is stored.
#[derive(Clone, Copy)]
enum StringEncoding {
    Plain(u64),
    Integer(i64),
    Compressed { packed: u64, length: u64 },
}

impl<R: Read> Decoder<R> {
    /// Reads `source`, `block` bytes at a time.
    pub fn new(source: R, block: usize) -> Self {
        let digest = Some(CHECKSUM.digest());
        Self { source, block, buffer: Vec::new(), next: 0, filled: 0, passed: 0, digest }
    }

    pub fn skip_checksum(&mut self) {
        self.digest = None;
    }

    /// The checksum of all that has been read, unless it is skipped.
    pub fn checksum(&self) -> Option<u64> {
        let mut digest = self.digest.clone()?;
        digest.update(&self.buffer[..self.next]);
        Some(digest.finalize())
    }

    #[cold]
    pub fn corrupt(&self, what: impl std::fmt::Display) -> Error {
        let offset = self.passed + self.next as u64;
        Error::input(format!("it is corrupt at byte {offset}: {what}; copy or save it again"))
    }

    /// Reads to the end, whatever is on the way, and looks at the last bytes.
    pub fn read_to_end(&mut self) -> Ending {
        const END_WITHOUT_CHECKSUM: [u8; 9] = [0xff, 0, 0, 0, 0, 0, 0, 0, 0];
        loop {
            self.next = self.next.max(self.filled.saturating_sub(END_WITHOUT_CHECKSUM.len()));
            if !matches!(self.read_on(), Ok(true)) {
                break;
            }
        }
        self.next = self.filled;
        // The CRC of data followed by its own CRC is zero.
        if self.checksum() == Some(0) {
            Ending::RightChecksum
        } else if self.buffer[..self.filled].ends_with(&END_WITHOUT_CHECKSUM) {
            Ending::NoChecksum
        } else {
            Ending::Other
        }
    }

    /// Whether nothing is left.
    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.next == self.filled && !self.read_on()?)
    }

    #[inline]
    pub fn array<const SIZE: usize>(&mut self) -> Result<[u8; SIZE]> {
        let bytes = self.take(SIZE)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// Passes over the next byte if it is this one, and says whether it was.
    pub fn skip_if(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.byte()? == byte;
        self.next -= usize::from(!is_next);
        Ok(is_next)
    }

    #[inline]
    pub fn skip(&mut self, mut count: u64) -> Result<()> {
        while count > (self.filled - self.next) as u64 {
            count -= (self.filled - self.next) as u64;
            self.next = self.filled;
            self.require(1)?;
        }
        self.next += count as usize;
        Ok(())
    }

    /// A length, or any other number that is not negative.
    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    pub fn skip_lengths(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.length().map(drop))
    }

    /// Reads a length, then calls `each` that often. Gives the length.
    #[inline]
    pub fn repeat(&mut self, mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<u64> {
        let count = self.length()?;
        (0..count).try_for_each(|_| each(self)).map(|()| count)
    }

    /// Passes over a string.
    #[inline]
    pub fn measure(&mut self) -> Result<StringInfo> {
        let encoding = self.encoding()?;
        self.pass_over(encoding)
    }

    /// Measures a string, and reads it into `text` unless it is longer than `longest`.
    #[inline]
    pub fn string_within(&mut self, longest: u64, text: &mut Vec<u8>) -> Result<StringInfo> {
        text.clear();
        match self.encoding()? {
            long @ (StringEncoding::Plain(length) | StringEncoding::Compressed { length, .. })
                if length > longest =>
            {
                self.pass_over(long)
            }
            short => {
                self.unpack(short, text)?;
                Ok(StringInfo { length: text.len() as u64, integer: integer(text) })
            }
        }
    }

    /// Whether the next string begins with `HYLL`. LZF leaves those bytes as they are.
    #[inline]
    pub fn is_at_hyperloglog(&mut self) -> bool {
        /// Less than any HyperLogLog takes, and enough for its header and first four bytes.
        const SEEN: usize = 9;
        if self.filled - self.next < SEEN && self.require(SEEN).is_err() {
            return false;
        }
        match &self.buffer[self.next..self.next + SEEN] {
            [17..0x40, text @ ..]
            | [0x40..0x80, _, text @ ..]
            | [0xc3, ..0x40, ..0x40, _, text @ ..]
            | [0xc3, ..0x40, 0x40..0x80, _, _, text @ ..] => text.starts_with(b"HYLL"),
            [0xc3, 0x40..0x80, _, 0x40..0x80, _, _, text @ ..] => text == b"HYL",
            _ => false,
        }
    }

    #[inline(always)]
    fn pass_over(&mut self, encoding: StringEncoding) -> Result<StringInfo> {
        Ok(match encoding {
            StringEncoding::Integer(number) => {
                StringInfo { length: Value::integer(number).size.into(), integer: Some(number) }
            }
            StringEncoding::Plain(length) if length <= LONGEST_INTEGER as u64 => {
                StringInfo { length, integer: integer(self.take(length as usize)?) }
            }
            StringEncoding::Plain(packed @ length)
            | StringEncoding::Compressed { packed, length } => {
                self.skip(packed)?;
                StringInfo { length, integer: None }
            }
        })
    }

    /// Reads a string into `text`.
    #[inline]
    pub fn string(&mut self, text: &mut Vec<u8>) -> Result<()> {
        text.clear();
        let encoding = self.encoding()?;
        self.unpack(encoding, text)
    }

    #[inline(always)]
    fn unpack(&mut self, encoding: StringEncoding, text: &mut Vec<u8>) -> Result<()> {
        match encoding {
            StringEncoding::Integer(number) => write!(text, "{number}").map_err(read_failure)?,
            StringEncoding::Plain(length @ ..=LONGEST_HELD) => {
                text.extend_from_slice(self.take(length as usize)?)
            }
            StringEncoding::Compressed {
                packed: packed @ ..=LONGEST_HELD,
                length: length @ ..=LONGEST_HELD,
            } => {
                lzf::unpack(self.take(packed as usize)?, length as usize, text)
                    .ok_or_else(|| self.corrupt("a compressed string does not unpack"))?;
            }
            _ => return Err(self.corrupt("a string is longer than 1 GiB")),
        }
        Ok(())
    }

    #[inline]
    fn encoding(&mut self) -> Result<StringEncoding> {
        Ok(match self.byte()? {
            0xc0 => StringEncoding::Integer(i8::from_le_bytes(self.array()?).into()),
            0xc1 => StringEncoding::Integer(i16::from_le_bytes(self.array()?).into()),
            0xc2 => StringEncoding::Integer(i32::from_le_bytes(self.array()?).into()),
            0xc3 => StringEncoding::Compressed { packed: self.length()?, length: self.length()? },
            first => StringEncoding::Plain(self.length_from(first)?),
        })
    }

    #[inline]
    fn length_from(&mut self, first: u8) -> Result<u64> {
        match first {
            ..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(self.corrupt("a length is malformed")),
        }
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8]> {
        if self.filled - self.next < count {
            self.require(count)?;
        }
        self.next += count;
        Ok(&self.buffer[self.next - count..self.next])
    }

    /// The buffer grows only as bytes come, so a corrupt length claims no memory.
    #[cold]
    fn require(&mut self, count: usize) -> Result<()> {
        while self.filled - self.next < count {
            if !self.read_on()? {
                return Err(read_failure(ErrorKind::UnexpectedEof.into()));
            }
        }
        Ok(())
    }

    fn read_on(&mut self) -> Result<bool> {
        if self.next > 0 {
            if let Some(digest) = &mut self.digest {
                digest.update(&self.buffer[..self.next]);
            }
            self.buffer.copy_within(self.next..self.filled, 0);
            self.passed += self.next as u64;
            (self.next, self.filled) = (0, self.filled - self.next);
        }
        let count = read_block(&mut self.source, &mut self.buffer, self.filled, self.block)?;
        self.filled += count;
        Ok(count > 0)
    }
}

//! Reads the bytes of an input: unpacked, as text, or a block at a time.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Input;
use crate::{Error, Result};

/// The bytes of an input.
pub(crate) type Stream = Box<dyn Read + Send>;

/// Why bytes that should be text are not.
pub(crate) const NOT_TEXT: &str =
    "it is binary, or UTF-16 without a byte-order mark (save that as UTF-8)";

/// The largest window that `zstd --long` writes, as a power of two.
const ZSTD_WINDOW: u32 = 31;

/// Words the failure of a read, without naming the file.
pub(crate) fn read_failure(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::input("it is cut short; copy or save it again"),
        _ => Error::input(format!("cannot be read: {cause}")),
    }
}

/// Reads up to `block` bytes into `buffer` after its first `filled`. Gives how many; 0 at the end.
pub(crate) fn read_block(
    source: &mut impl Read,
    buffer: &mut Vec<u8>,
    filled: usize,
    block: usize,
) -> Result<usize> {
    buffer.resize(buffer.len().max(filled + block), 0);
    loop {
        match source.read(&mut buffer[filled..][..block]) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            read => return read.map_err(read_failure),
        }
    }
}

/// Up to `count` bytes from the start of `stream`, and all of it again.
pub(crate) fn peek(mut stream: Stream, count: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(count as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// The stream as UTF-8, if a byte-order mark says that it is something else.
pub(crate) fn as_text(stream: Stream) -> Stream {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream))
}

/// All of a small text file.
pub(crate) fn read_text(input: &Input) -> Result<String> {
    /// A commented redis.conf has some 100 kB.
    const LARGEST_FILE: u64 = 16 << 20;
    let mut bytes = Vec::new();
    let mut stream = as_text(input.open()?).take(LARGEST_FILE + 1);
    stream.read_to_end(&mut bytes).map_err(|cause| input.unreadable(cause))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Error::input("it is larger than the limit of 16 MiB").at(input));
    }
    if bytes.contains(&0) {
        return Err(Error::input(NOT_TEXT).at(input));
    }
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// The stream without its gzip or zstd packing, if it has any.
pub(super) fn unpack(stream: Stream) -> io::Result<Stream> {
    let (magic, stream) = peek(stream, 6)?;
    match magic[..] {
        [0x1f, 0x8b, 8, ..] => Ok(Box::new(flate2::read::MultiGzDecoder::new(stream))),
        // `pzstd` starts with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, 4, 0] => {
            let mut decoder = zstd::Decoder::new(stream)?;
            decoder.window_log_max(ZSTD_WINDOW)?;
            Ok(Box::new(decoder))
        }
        [b'P', b'K', 3, 4, ..]
        | [0xfd, b'7', b'z', b'X', b'Z', 0]
        | [b'B', b'Z', b'h', _, b'1', b'A'] => Err(io::Error::other(
            "it is a zip, xz or bzip2 archive or a workbook; unpack it or save it as CSV \
             (gzip and zstd are read as they are)",
        )),
        _ => Ok(stream),
    }
}

//! Rewrites the output of MONITOR.

use std::io::{BufWriter, Read, Write};
use std::path::Path;

use super::grammar::{self, Role};
use super::salt::Domain;
use super::{Pseudonyms, scores};
use crate::command::{float, integer, matches_pattern};
use crate::workload::patterns::escaped;
use crate::workload::trace::{
    CapturedCommand, branches_before_first_command, each_command, shown_name,
};
use crate::{Error, Result};

/// The high bits of a bit's offset that are kept. The offset is often a user's ID, and these give
/// the size of the bitmap within 0.2%.
const OFFSET_BITS: u32 = 10;

impl Pseudonyms {
    /// Writes a capture with pseudonyms, and tells how many commands it has. Lines that are no
    /// whole commands are left out.
    pub fn capture(&self, capture: impl Read, output: impl Write) -> Result<u64> {
        let unwritten = |cause| Error::writing(Path::new("the capture"), cause);
        let (mut output, mut line, mut commands) = (BufWriter::new(output), Vec::new(), 0);
        each_command(capture, |command| {
            line.clear();
            self.write_line(&command, &mut line);
            commands += 1;
            output.write_all(&line).map_err(unwritten)
        })?;
        output.flush().map_err(unwritten)?;
        Ok(commands)
    }

    fn write_line(&self, command: &CapturedCommand, line: &mut Vec<u8>) {
        let CapturedCommand { micros, db, client, words } = *command;
        _ = write!(line, "{}.{:06} [{db} ", micros / 1_000_000, micros % 1_000_000);
        _ = match client {
            b"lua" => write!(line, "lua]"),
            _ => write!(line, "{}]", self.salt.hash(Domain::Client, &[client]) >> 80),
        };
        for (role, word) in grammar::roles(words).into_iter().zip(words) {
            line.extend_from_slice(b" \"");
            for byte in self.in_role(role, word).unwrap_or_else(|| self.word(word)) {
                match byte {
                    b'"' | b'\\' => line.extend([b'\\', byte]),
                    b' '..=b'~' => line.push(byte),
                    _ => _ = write!(line, "\\x{byte:02x}"),
                }
            }
            line.push(b'"');
        }
        line.push(b'\n');
    }

    /// None if the word is a value, or is not what its role calls for.
    fn in_role(&self, role: Role, word: &[u8]) -> Option<Vec<u8>> {
        let kept = |fits: bool| fits.then(|| word.to_vec());
        match role {
            Role::Name => Some(shown_name(word).unwrap_or_else(|| "UNKNOWN".into()).into()),
            Role::Key => Some(self.key(word)),
            Role::Keyword(keyword) => Some(keyword.into()),
            Role::Value => None,
            Role::Number => kept(float(word).is_some_and(f64::is_finite)),
            Role::StreamId => kept(is_stream_id(word)),
            Role::Score => {
                let (is_open, score) = scores::bound(word)?;
                Some(format!("{}{}", if is_open { "(" } else { "" }, self.score(score)).into())
            }
            Role::LexBound => match word {
                [kind @ (b'[' | b'('), member @ ..] => {
                    Some([vec![*kind], self.word(member)].concat())
                }
                _ => kept(matches!(word, b"-" | b"+")),
            },
            // Counting by ones says nothing, and a step back must undo a step forward.
            Role::Increment => match word {
                b"0" | b"1" | b"-1" | b"1.0" | b"-1.0" => kept(true),
                [b'-', amount @ ..] => Some(self.word(amount))
                    .map(|it| if it == b"0" { it } else { [b"-", &it[..]].concat() }),
                _ => None,
            },
            Role::Coordinate => {
                float(word)?;
                let millionths = self.salt.hash(Domain::Coordinate, &[word]) % 160_000_000;
                Some(format!("{:.6}", millionths as f64 / 1e6 - 80.0).into())
            }
            Role::BitOffset => {
                let (unit, digits) = word.split_at(usize::from(word.starts_with(b"#")));
                let offset = integer(digits).filter(|&it| it >= 0)?;
                let hidden = (i64::BITS - offset.leading_zeros()).saturating_sub(OFFSET_BITS);
                Some([unit, (offset | ((1 << hidden) - 1)).to_string().as_bytes()].concat())
            }
            Role::BitType => kept(matches!(
                word,
                [b'i' | b'u', b'0'..=b'9'] | [b'i' | b'u', b'0'..=b'9', b'0'..=b'9']
            )),
            Role::Glob => self.glob(word),
            Role::Script => {
                let branch = if branches_before_first_command(word) { "if " } else { "" };
                Some(
                    format!("{branch}{:016x}", self.salt.hash(Domain::Script, &[word]) as u64)
                        .into(),
                )
            }
            Role::Payload => Some(self.payload(word)),
        }
    }

    /// A pattern that matches a label has no text but the label's, and selects the same pseudonyms.
    fn glob(&self, glob: &[u8]) -> Option<Vec<u8>> {
        if glob == b"*" {
            return Some(glob.to_vec());
        }
        let glob = Some(escaped(glob)).filter(|glob| !glob.contains(&b'['))?;
        let is_shown = self.labels.iter().any(|label| matches_pattern(&glob, label));
        is_shown.then(|| [&glob[..], b"~*"].concat())
    }
}

fn is_stream_id(word: &[u8]) -> bool {
    let is_part = |part: &[u8]| part == b"*" || part.iter().all(u8::is_ascii_digit);
    let id = word.strip_prefix(b"(").unwrap_or(word);
    matches!(id, b"$" | b">" | b"+") || id.splitn(2, |&byte| byte == b'-').all(is_part)
}

//! Measures a value of each type.

use std::io::Read;

use super::elements::{Elements, saturated};
use super::encoding::Decoder;
use super::packed::Packing::{self, Listpack, Ziplist};
use super::packed::walk_zipmap;
use super::streams;
use crate::Result;
use crate::command::{Kind, Value};

/// Reads values.
#[derive(Default)]
pub(super) struct ValueReader {
    /// Whether types are numbered as by Valkey 9, which differs from Redis above 21.
    pub valkey: bool,
    /// Fields of hashes that had a TTL of their own.
    pub fields_with_ttl: u64,
    packed: Vec<u8>,
}

/// Where a hash keeps each field's TTL.
#[derive(Clone, Copy, PartialEq)]
enum FieldTtl {
    Nowhere,
    /// A length before the field, 0 for none.
    Before,
    /// Eight bytes after the value, -1 for none.
    After,
}

/// The value in a payload of DUMP or RESTORE.
pub(crate) fn value_of_payload(payload: &[u8]) -> Option<Value> {
    const VALKEY_FORMATS: u8 = 80;
    let [kind, body @ .., format, _, _, _, _, _, _, _, _, _] = payload else { return None };
    let mut values = ValueReader { valkey: *format >= VALKEY_FORMATS, ..ValueReader::default() };
    values.read(&mut Decoder::new(body, body.len()), *kind).ok()
}

impl ValueReader {
    /// Whether a type has this number.
    #[inline]
    pub fn knows(&self, number: u8) -> bool {
        matches!((number, self.valkey), (0..=5 | 7 | 9..=22, _) | (23..=28, false))
    }

    /// The value of the type with this number.
    #[inline]
    pub fn read(&mut self, decoder: &mut Decoder<impl Read>, number: u8) -> Result<Value> {
        if number == 0 {
            let text = decoder.measure()?;
            return Ok(text.integer.map_or(Value::text(saturated(text.length)), Value::integer));
        }
        self.collection(decoder, number)
    }

    fn collection(&mut self, decoder: &mut Decoder<impl Read>, number: u8) -> Result<Value> {
        match (number, self.valkey) {
            (1, _) => members(decoder, Kind::List, |_| Ok(())),
            (2, _) => members(decoder, Kind::Set, |_| Ok(())),
            (3, _) => members(decoder, Kind::SortedSet, skip_spelled_score),
            (4, _) => self.hash(decoder, FieldTtl::Nowhere),
            (5, _) => members(decoder, Kind::SortedSet, |decoder| decoder.skip(8)),
            (7, _) => decoder.length().and_then(|_module| streams::module_data(decoder)),
            (9, _) => self.zipmap(decoder),
            (10, _) => self.packed(decoder, Ziplist, Kind::List, 1),
            (11, _) => self.integer_set(decoder),
            (12, _) => self.packed(decoder, Ziplist, Kind::SortedSet, 2),
            (13, _) => self.packed(decoder, Ziplist, Kind::Hash, 2),
            (14, _) => self.list_of_nodes(decoder, Ziplist),
            (15, _) => streams::stream(decoder, 1),
            (16, _) => self.packed(decoder, Listpack, Kind::Hash, 2),
            (17, _) => self.packed(decoder, Listpack, Kind::SortedSet, 2),
            (18, _) => self.list_of_nodes(decoder, Listpack),
            (19, _) => streams::stream(decoder, 2),
            (20, _) => self.packed(decoder, Listpack, Kind::Set, 1),
            (21, _) => streams::stream(decoder, 3),
            (22, true) => self.hash(decoder, FieldTtl::After),
            (22, false) => self.hash(decoder, FieldTtl::Before),
            (23, false) => self.packed(decoder, Listpack, Kind::Hash, 3),
            // The same two, after the earliest of their deadlines.
            (24 | 25, false) => decoder.skip(8).and_then(|()| self.collection(decoder, number - 2)),
            (26, false) => streams::stream(decoder, 4),
            (27, false) => streams::stream(decoder, 5),
            (28, false) => streams::array(decoder),
            _ => Err(decoder.corrupt(format!("no type has the number {number}"))),
        }
    }

    fn hash(&mut self, decoder: &mut Decoder<impl Read>, ttl: FieldTtl) -> Result<Value> {
        let mut fields = Elements::default();
        decoder.repeat(|decoder| {
            let before = ttl == FieldTtl::Before && decoder.length()? != 0;
            fields.add_field(decoder.measure()?.length);
            fields.add(decoder.measure()?.length, None);
            let after = ttl == FieldTtl::After && i64::from_le_bytes(decoder.array()?) >= 0;
            self.fields_with_ttl += u64::from(before || after);
            Ok(())
        })?;
        Ok(fields.table(Kind::Hash))
    }

    fn zipmap(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Value> {
        let mut fields = Elements::default();
        decoder.string(&mut self.packed)?;
        let walked = walk_zipmap(&self.packed, |field, value| {
            fields.add_field(field);
            fields.add(value, None);
        });
        walked.ok_or_else(|| decoder.corrupt("a packed value is malformed"))?;
        Ok(fields.table(Kind::Hash))
    }

    fn integer_set(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Value> {
        decoder.string(&mut self.packed)?;
        let [width @ (2 | 4 | 8), 0, 0, 0, a, b, c, d, ..] = self.packed[..] else {
            return Err(decoder.corrupt("a set of integers is malformed"));
        };
        Ok(Value::collection(Kind::IntegerSet, u32::from_le_bytes([a, b, c, d]), width.into()))
    }

    fn list_of_nodes(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
    ) -> Result<Value> {
        const ONE_LARGE_ELEMENT: u64 = 1;
        let mut elements = Elements::default();
        decoder.repeat(|decoder| {
            if matches!(packing, Listpack) && decoder.length()? == ONE_LARGE_ELEMENT {
                return decoder.measure().map(|element| elements.add(element.length, None));
            }
            self.walk(decoder, packing, |_, length| elements.add(length, None))
        })?;
        Ok(elements.value(Kind::List))
    }

    /// A packed collection with `stride` entries to an element: a member and perhaps its score, or
    /// a field, its value and perhaps its TTL.
    fn packed(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
        kind: Kind,
        stride: usize,
    ) -> Result<Value> {
        let (mut elements, mut with_ttl) = (Elements::default(), 0);
        self.walk(decoder, packing, |position, length| match (kind, position % stride) {
            (Kind::Hash, 0) => elements.add_field(length),
            (Kind::Hash, 1) | (_, 0) => elements.add(length, None),
            // "No TTL" is the integer 0, the shortest entry there is.
            (Kind::Hash, _) => with_ttl += u64::from(length > 0),
            _ => {}
        })?;
        self.fields_with_ttl += with_ttl;
        Ok(elements.value(kind))
    }

    fn walk(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
        visit: impl FnMut(usize, u64),
    ) -> Result<()> {
        decoder.string(&mut self.packed)?;
        packing
            .walk(&self.packed, visit)
            .ok_or_else(|| decoder.corrupt("a packed value is malformed"))
    }
}

/// A collection saved member by member, each followed by what `skip_rest` passes over.
fn members<R: Read>(
    decoder: &mut Decoder<R>,
    kind: Kind,
    skip_rest: impl Fn(&mut Decoder<R>) -> Result<()>,
) -> Result<Value> {
    let mut elements = Elements::default();
    decoder.repeat(|decoder| {
        let member = decoder.measure()?;
        // A set of integers that was saved this way is too large to be packed.
        elements.add(member.length, None);
        skip_rest(decoder)
    })?;
    Ok(elements.table(kind))
}

fn skip_spelled_score(decoder: &mut Decoder<impl Read>) -> Result<()> {
    const NOT_FINITE: u8 = 253;
    let length = decoder.byte()?;
    decoder.skip(if length < NOT_FINITE { length.into() } else { 0 })
}

//! Measures a value of each type, and gathers its members if they are wanted.

use std::io::Read;

use super::elements::{Elements, saturated};
use super::encoding::Decoder;
use super::file::LATEST;
use super::members::Gatherer;
use super::packed::Packing::{self, Listpack, Ziplist};
use super::packed::{Entry, signed, walk_zipmap};
use super::{opaque, streams};
use crate::Result;
use crate::command::{Encoding, Kind, Value, Words, float};
use crate::units::UnixMillis;
use crate::values::{Saved, SavedHash, SavedList, SavedSet, SavedSortedSet};

const MALFORMED: &str = "a listpack or ziplist is malformed";

/// Reads values.
#[derive(Default)]
pub(super) struct ValueReader {
    /// Whether types are numbered as by Valkey 9, which differs from Redis above 21.
    pub valkey: bool,
    /// Whether members are wanted.
    pub gathers: bool,
    /// The members of the last value and their bytes, if it has any and all were gathered.
    pub saved: Option<(Saved, u64)>,
    /// Fields of hashes that had a TTL of their own.
    pub fields_with_ttl: u64,
    gatherer: Gatherer,
    packed: Vec<u8>,
}

/// A value by its mean element, and by the members that were gathered.
type Described = (Value, Option<Saved>);

/// Where a hash keeps each field's deadline.
#[derive(Clone, Copy, PartialEq)]
enum FieldTtl {
    Nowhere,
    /// A length before the field, counted from this time; 0 for none.
    Before(UnixMillis),
    /// Eight bytes after the value, -1 for none.
    After,
}

/// The value in a payload of DUMP or RESTORE, and its members if it has any.
pub(crate) fn value_of_payload(payload: &[u8]) -> Option<Described> {
    const VALKEY_FORMATS: u8 = 80;
    let [kind, body @ .., format, _, _, _, _, _, _, _, _, _] = payload else { return None };
    let valkey = *format >= VALKEY_FORMATS;
    let mut values = ValueReader { valkey, gathers: true, ..ValueReader::default() };
    let value = values.read(&mut Decoder::new(body, body.len()), *kind).ok()?;
    Some((value, values.saved.map(|(saved, _)| saved)))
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
        if number == 0 && !(self.gathers && decoder.is_at_hyperloglog()) {
            let text = decoder.measure()?;
            return Ok(text.integer.map_or(Value::text(saturated(text.length)), Value::integer));
        }
        self.with_members(decoder, number)
    }

    #[inline(never)]
    fn with_members(&mut self, decoder: &mut Decoder<impl Read>, number: u8) -> Result<Value> {
        self.gatherer.begin(self.gathers);
        let (value, saved) = self.describe(decoder, number)?;
        // A server skips an empty collection, so none has contents.
        let has_any = value.elements > 0 || matches!(value.kind, Kind::Opaque | Kind::Text);
        self.saved = saved.filter(|_| has_any).zip(self.gatherer.gathered());
        Ok(value)
    }

    fn describe(&mut self, decoder: &mut Decoder<impl Read>, number: u8) -> Result<Described> {
        match (number, self.valkey) {
            (0, _) => self.hyperloglog(decoder),
            (1, _) => linked_list(decoder),
            (2, _) => self.set(decoder),
            (3, _) => self.sorted_set(decoder, spelled_score),
            (4, _) => self.hash(decoder, FieldTtl::Nowhere),
            (5, _) => self.sorted_set(decoder, |decoder| decoder.array().map(f64::from_le_bytes)),
            (7, _) => Ok((decoder.length().and_then(|_| opaque::module_data(decoder))?, None)),
            (9, _) => self.zipmap(decoder),
            (10, _) => self.list(decoder, Ziplist, 1),
            (11, _) => self.integer_set(decoder),
            (12, _) => self.packed_sorted_set(decoder, Ziplist),
            (13, _) => self.packed_hash(decoder, Ziplist, Encoding::Listpack),
            (14, _) => decoder.length().and_then(|nodes| self.list(decoder, Ziplist, nodes)),
            (15, _) => self.stream(decoder, 1),
            (16, _) => self.packed_hash(decoder, Listpack, Encoding::Listpack),
            (17, _) => self.packed_sorted_set(decoder, Listpack),
            (18, _) => decoder.length().and_then(|nodes| self.list(decoder, Listpack, nodes)),
            (19, _) => self.stream(decoder, 2),
            (20, _) => self.packed_set(decoder),
            (21, _) => self.stream(decoder, 3),
            (22, true) => self.hash(decoder, FieldTtl::After),
            (22, false) => self.hash(decoder, FieldTtl::Before(0)),
            (23, false) => self.packed_hash(decoder, Listpack, Encoding::ListpackEx),
            // The same two, after the earliest of their deadlines.
            (24, false) => {
                let earliest = i64::from_le_bytes(decoder.array()?);
                self.hash(decoder, FieldTtl::Before(earliest.saturating_sub(1)))
            }
            (25, false) => decoder.skip(8).and_then(|()| self.describe(decoder, 23)),
            (26, false) => self.stream(decoder, 4),
            (27, false) => self.stream(decoder, 5),
            (28, false) => Ok((opaque::array(decoder)?, None)),
            _ => Err(decoder.corrupt(format!("no type has the number {number}"))),
        }
    }

    /// A string that begins as a HyperLogLog does.
    fn hyperloglog(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Described> {
        const DENSE_BYTES: usize = 12_304;
        const HEADER: usize = 16;
        let (info, text) = self.gatherer.read(decoder)?;
        let is_one = match text {
            [b'H', b'Y', b'L', b'L', 0, ..] => text.len() == DENSE_BYTES,
            [b'H', b'Y', b'L', b'L', 1, ..] => text.len() > HEADER,
            _ => false,
        };
        Ok((Value::text(saturated(info.length)), is_one.then(|| Saved::HyperLogLog(text.into()))))
    }

    fn stream(&mut self, decoder: &mut Decoder<impl Read>, layout: u8) -> Result<Described> {
        let (value, stream) = streams::stream(decoder, layout, &mut self.gatherer)?;
        Ok((value, Some(Saved::Stream(stream))))
    }

    fn hash(&mut self, decoder: &mut Decoder<impl Read>, ttl: FieldTtl) -> Result<Described> {
        let (mut fields, mut hash) = (Elements::default(), empty_hash(Encoding::Hashtable));
        decoder.repeat(|decoder| {
            let mut deadline = None;
            if let FieldTtl::Before(zero) = ttl {
                let since = Some(decoder.length()?).filter(|&since| since != 0);
                deadline = since.map(|since| zero.saturating_add_unsigned(since));
            }
            fields.add_field(self.gatherer.read_into(decoder, &mut hash.pairs)?);
            fields.add(self.gatherer.read_into(decoder, &mut hash.pairs)?, None);
            if ttl == FieldTtl::After {
                deadline = Some(i64::from_le_bytes(decoder.array()?)).filter(|&at| at >= 0);
            }
            self.fields_with_ttl += u64::from(deadline.is_some());
            if ttl != FieldTtl::Nowhere && self.gatherer.admits(0) {
                hash.deadlines.push(deadline.map(|at| at.clamp(0, LATEST)));
            }
            Ok(())
        })?;
        Ok((fields.table(Kind::Hash), Some(Saved::Hash(hash))))
    }

    fn zipmap(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Described> {
        let (mut fields, mut hash) = (Elements::default(), empty_hash(Encoding::Listpack));
        decoder.string(&mut self.packed)?;
        let walked = walk_zipmap(&self.packed, |field, value| {
            fields.add_field(field.len() as u64);
            fields.add(value.len() as u64, None);
            self.gatherer.add(Entry::Text(field), &mut hash.pairs);
            self.gatherer.add(Entry::Text(value), &mut hash.pairs);
        });
        walked.ok_or_else(|| decoder.corrupt(MALFORMED))?;
        Ok((fields.table(Kind::Hash), Some(Saved::Hash(hash))))
    }

    /// Each field is followed by its value, and in a `ListpackEx` by its deadline or 0.
    fn packed_hash(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
        encoding: Encoding,
    ) -> Result<Described> {
        let stride = if encoding == Encoding::ListpackEx { 3 } else { 2 };
        let (mut fields, mut hash, mut with_ttl) = (Elements::default(), empty_hash(encoding), 0);
        self.walk(decoder, packing, stride, |gatherer, place, length, entry| {
            match place {
                0 => fields.add_field(length),
                1 => fields.add(length, None),
                _ => {
                    let deadline = entry.integer().filter(|&at| at > 0).map(|at| at.min(LATEST));
                    with_ttl += u64::from(deadline.is_some());
                    return hash.deadlines.extend(gatherer.admits(0).then_some(deadline));
                }
            }
            gatherer.add(entry, &mut hash.pairs);
        })?;
        self.fields_with_ttl += with_ttl;
        Ok((fields.value(Kind::Hash), Some(Saved::Hash(hash))))
    }

    fn set(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Described> {
        let (mut elements, mut members) = (Elements::default(), Words::default());
        // A set of integers that was saved this way is not packed, so they count as text.
        decoder.repeat(|decoder| {
            self.gatherer.read_into(decoder, &mut members).map(|length| elements.add(length, None))
        })?;
        let set = SavedSet { encoding: Encoding::Hashtable, members };
        Ok((elements.table(Kind::Set), Some(Saved::Set(set))))
    }

    fn packed_set(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Described> {
        let (mut elements, mut members) = (Elements::default(), Words::default());
        self.walk(decoder, Listpack, 1, |gatherer, _, length, entry| {
            elements.add(length, None);
            gatherer.add(entry, &mut members);
        })?;
        let set = SavedSet { encoding: Encoding::Listpack, members };
        Ok((elements.value(Kind::Set), Some(Saved::Set(set))))
    }

    fn integer_set(&mut self, decoder: &mut Decoder<impl Read>) -> Result<Described> {
        decoder.string(&mut self.packed)?;
        let [width @ (2 | 4 | 8), 0, 0, 0, a, b, c, d, ref integers @ ..] = self.packed[..] else {
            return Err(decoder.corrupt("a set of integers is malformed"));
        };
        let mut members = Words::default();
        for integer in integers.chunks_exact(width.into()).take_while(|_| self.gathers) {
            self.gatherer.add(Entry::Integer(signed(integer)), &mut members);
        }
        let count = u32::from_le_bytes([a, b, c, d]);
        let is_whole = members.iter().len() == count as usize;
        let set = is_whole.then_some(Saved::Set(SavedSet { encoding: Encoding::Intset, members }));
        Ok((Value::collection(Kind::IntegerSet, count, width.into()), set))
    }

    fn sorted_set<R: Read>(
        &mut self,
        decoder: &mut Decoder<R>,
        score: impl Fn(&mut Decoder<R>) -> Result<f64>,
    ) -> Result<Described> {
        let (mut elements, mut set) = (Elements::default(), empty_sorted_set(Encoding::Skiplist));
        decoder.repeat(|decoder| {
            elements.add(self.gatherer.read_into(decoder, &mut set.members)?, None);
            let score = Some(score(decoder)?).filter(|score| !score.is_nan());
            set.scores.extend(self.gatherer.admits(0).then_some(score.unwrap_or(0.0)));
            Ok(())
        })?;
        Ok((elements.table(Kind::SortedSet), Some(Saved::SortedSet(set))))
    }

    fn packed_sorted_set(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
    ) -> Result<Described> {
        let (mut elements, mut set) = (Elements::default(), empty_sorted_set(Encoding::Listpack));
        self.walk(decoder, packing, 2, |gatherer, place, length, entry| {
            if place == 0 {
                elements.add(length, None);
                gatherer.add(entry, &mut set.members);
            } else if gatherer.admits(0) {
                set.scores.push(match entry {
                    Entry::Integer(score) => score as f64,
                    Entry::Text(score) => float(score).unwrap_or(0.0),
                });
            }
        })?;
        Ok((elements.value(Kind::SortedSet), Some(Saved::SortedSet(set))))
    }

    fn list(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
        nodes: u64,
    ) -> Result<Described> {
        const ONE_LARGE_ELEMENT: u64 = 1;
        let (mut elements, mut list) = (Elements::default(), SavedList { nodes: Vec::new() });
        for _ in 0..nodes {
            let mut node = Words::default();
            if matches!(packing, Listpack) && decoder.length()? == ONE_LARGE_ELEMENT {
                elements.add(self.gatherer.read_into(decoder, &mut node)?, None);
            } else {
                self.walk(decoder, packing, 1, |gatherer, _, length, entry| {
                    elements.add(length, None);
                    gatherer.add(entry, &mut node);
                })?;
            }
            list.nodes.extend(Some(node).filter(|node| node.iter().len() > 0));
        }
        Ok((elements.value(Kind::List), Some(Saved::List(list))))
    }

    /// Shows `visit` each entry of a packed value with `stride` entries to an element, after its
    /// place in the element and the length of a string that takes as much room.
    fn walk(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        packing: Packing,
        stride: usize,
        mut visit: impl FnMut(&mut Gatherer, usize, u64, Entry),
    ) -> Result<()> {
        decoder.string(&mut self.packed)?;
        let mut place = 0;
        let walked = packing.walk(&self.packed, |length, entry| {
            visit(&mut self.gatherer, place, length, entry);
            place = if place + 1 == stride { 0 } else { place + 1 };
        });
        walked.filter(|()| place == 0).ok_or_else(|| decoder.corrupt(MALFORMED))
    }
}

fn empty_hash(encoding: Encoding) -> SavedHash {
    SavedHash { encoding, pairs: Words::default(), deadlines: Vec::new() }
}

fn empty_sorted_set(encoding: Encoding) -> SavedSortedSet {
    SavedSortedSet { encoding, members: Words::default(), scores: Vec::new() }
}

/// The list of Redis before 3.2. No later server holds one so, which leaves no nodes to keep.
fn linked_list(decoder: &mut Decoder<impl Read>) -> Result<Described> {
    let mut elements = Elements::default();
    decoder.repeat(|decoder| decoder.measure().map(|it| elements.add(it.length, None)))?;
    Ok((elements.value(Kind::List), None))
}

fn spelled_score(decoder: &mut Decoder<impl Read>) -> Result<f64> {
    Ok(match decoder.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        length => float(decoder.take(length.into())?).unwrap_or(f64::NAN),
    })
}

//! HyperLogLogs (hyperloglog.c). They are strings: sparse ones grow with the registers that are
//! set, and dense ones have one size, so their registers are not kept.

use super::Collection;
use crate::command::{Kind, Value};
use crate::memory::Sizer;
use crate::server::SparseGrowth;

const INDEX_BITS: u32 = 14;
const REGISTERS: u32 = 1 << INDEX_BITS;
const HEADER: u32 = 16;
const DENSE_LENGTH: u32 = HEADER + REGISTERS * 6 / 8;
/// The default of `hll-sparse-max-bytes`.
const LONGEST_SPARSE: u32 = 3000;
const HIGHEST_SPARSE_RANK: u8 = 32;
/// The most that setting one register adds.
const LARGEST_STEP: u32 = 3;
const LARGEST_SPARE_ROOM: u32 = 300;

/// An index and a rank that is not zero.
type Register = (u16, u8);

#[derive(Debug, Clone)]
pub(crate) struct HyperLogLog {
    /// In order of index. None once it is dense.
    sparse: Option<Vec<Register>>,
    length: u32,
    /// What its string has room for.
    room: u32,
}

impl HyperLogLog {
    const DENSE: Self = Self { sparse: None, length: DENSE_LENGTH, room: DENSE_LENGTH };

    /// Whether a server would take this string for a HyperLogLog.
    pub fn is_one(text: &[u8]) -> bool {
        text.starts_with(b"HYLL")
            && text.len() >= HEADER as usize
            && (text[4] == 1 || (text[4] == 0 && text.len() == DENSE_LENGTH as usize))
    }

    pub fn load(text: &[u8], _: &Sizer) -> Self {
        let length = text.len() as u32;
        let opcodes = text.get(HEADER as usize..).filter(|_| text[4] == 1);
        Self { sparse: opcodes.map(registers_of), length, room: length }
    }

    pub fn add(&mut self, element: &[u8], sizer: &Sizer) {
        if self.sparse.is_some() {
            let hash = murmur_hash(element);
            let rank = (hash >> INDEX_BITS | 1 << (64 - INDEX_BITS)).trailing_zeros() + 1;
            self.raise(((hash % u64::from(REGISTERS)) as u16, rank as u8), sizer);
        }
    }

    /// PFMERGE.
    pub fn merge<'a>(&mut self, sources: impl Iterator<Item = &'a Self>, sizer: &Sizer) {
        let mut registers: Vec<Register> = Vec::new();
        for source in sources {
            let Some(more) = &source.sparse else { return *self = Self::DENSE };
            registers.extend(more);
        }
        registers.sort_unstable_by_key(|&(index, rank)| (index, std::cmp::Reverse(rank)));
        registers.dedup_by_key(|register| register.0);
        registers.into_iter().for_each(|register| self.raise(register, sizer));
    }

    fn raise(&mut self, (index, rank): Register, sizer: &Sizer) {
        let Some(registers) = &mut self.sparse else { return };
        self.room = room_for_step(self.length, self.room, sizer);
        let found = registers.binary_search_by_key(&index, |register| register.0);
        let (Ok(at) | Err(at)) = found;
        if found.is_ok() && registers[at].1 >= rank {
            return;
        }
        // Only the opcodes between the nearest zeros on either side can change.
        let follows = |at: usize| registers[at - 1].0 + 1 == registers[at].0;
        let (mut start, mut end) = (at.saturating_sub(1), registers.len().min(at + 2));
        while start > 0 && follows(start) {
            start -= 1;
        }
        while end < registers.len() && follows(end) {
            end += 1;
        }
        let before = encoded_length(&registers[start..end]);
        match found {
            Ok(_) => registers[at].1 = rank,
            Err(_) => registers.insert(at, (index, rank)),
        }
        let after = encoded_length(&registers[start..end + usize::from(found.is_err())]);
        self.length = (self.length + after).saturating_sub(before);
        if rank > HIGHEST_SPARSE_RANK || (after > before && self.length > LONGEST_SPARSE) {
            *self = Self::DENSE;
        }
    }
}

impl Collection for HyperLogLog {
    const KIND: Kind = Kind::Text;

    fn new(_: &Sizer) -> Self {
        let length = HEADER + encoded_length(&[]);
        Self { sparse: Some(Vec::new()), length, room: length }
    }

    /// Only a dense one can be told from other strings by its size.
    fn made_up(value: Value, _: &Sizer) -> Option<Self> {
        (value.size == DENSE_LENGTH).then_some(Self::DENSE)
    }

    fn value(&self, _: &Sizer) -> Value {
        Value::collection(Kind::Appended, self.room.max(self.length), self.length)
    }

    fn is_gone(&self) -> bool {
        false
    }
}

/// The room of a sparse string once it is ready for one more register.
fn room_for_step(length: u32, room: u32, sizer: &Sizer) -> u32 {
    let needed = length + LARGEST_STEP;
    let stepped = (needed + needed.min(LARGEST_SPARE_ROOM)).min(LONGEST_SPARSE);
    match sizer.profile.strings.sparse_growth {
        SparseGrowth::Doubling => sizer.room_to_hold(needed, room),
        _ if needed <= room || room >= LONGEST_SPARSE => room,
        SparseGrowth::Steps => stepped,
        SparseGrowth::RoundedSteps => sizer.usable_room(stepped),
    }
}

/// The bytes of the opcodes for a sketch that has only these registers.
fn encoded_length(registers: &[Register]) -> u32 {
    let zeros = |count: u32| u32::from(count > 0) + u32::from(count > 64);
    let (mut bytes, mut next) = (0, 0);
    for run in registers.chunk_by(|one, other| (one.0 + 1, one.1) == *other) {
        let (first, count) = (u32::from(run[0].0), run.len() as u32);
        bytes += zeros(first - next) + count.div_ceil(4);
        next = first + count;
    }
    bytes + zeros(REGISTERS - next)
}

fn registers_of(opcodes: &[u8]) -> Vec<Register> {
    let (mut registers, mut index, mut opcodes) = (Vec::new(), 0, opcodes.iter());
    while let Some(&opcode) = opcodes.next().filter(|_| index < REGISTERS) {
        let low = u32::from(opcode & 0x3f);
        index += 1 + match opcode >> 6 {
            0 => low,
            1 => low << 8 | opcodes.next().map_or(0, |&byte| u32::from(byte)),
            _ => {
                let run = index..REGISTERS.min(index + (low & 3) + 1);
                registers.extend(run.map(|index| (index as u16, (opcode >> 2 & 31) + 1)));
                low & 3
            }
        };
    }
    registers
}

/// MurmurHash64A, with the server's seed.
fn murmur_hash(bytes: &[u8]) -> u64 {
    const M: u64 = 0xc6a4_a793_5bd1_e995;
    let mix = |bits: u64| bits ^ bits >> 47;
    let (blocks, tail) = bytes.as_chunks();
    let mut hash = 0xadc8_3b19 ^ (bytes.len() as u64).wrapping_mul(M);
    for &block in blocks {
        let block = mix(u64::from_le_bytes(block).wrapping_mul(M)).wrapping_mul(M);
        hash = (hash ^ block).wrapping_mul(M);
    }
    if !tail.is_empty() {
        let tail = tail.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        hash = (hash ^ tail).wrapping_mul(M);
    }
    mix(mix(hash).wrapping_mul(M))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::{PROFILES, Settings};

    fn sizer(name: &str) -> Sizer {
        let mut sizer = Sizer::new(&Settings::default(), false, false);
        sizer.profile = PROFILES.iter().find(|profile| profile.name == name).unwrap();
        sizer
    }

    #[test]
    fn its_allocation_grows_at_the_same_elements_as_on_real_servers() {
        // The counts at which MEMORY USAGE rose, as e0, e1 and so on were added.
        let recorded: [(_, &[u32]); 3] = [
            ("redis-6.2", &[1, 9, 26, 61, 142, 328, 778, 1684]),
            ("redis-7.2", &[1, 9, 25, 60, 139, 279, 447, 623, 805, 984, 1340, 1684]),
            ("redis-8.8", &[1, 9, 26, 61, 142, 328, 623, 931, 1395, 1684]),
        ];
        for (server, steps) in recorded {
            let sizer = sizer(server);
            let (mut sketch, mut bytes) = (HyperLogLog::new(&sizer), 0);
            let grows = |count: &u32| {
                sketch.add(format!("e{}", count - 1).as_bytes(), &sizer);
                let now = sizer.contents(sketch.value(&sizer)).bytes;
                std::mem::replace(&mut bytes, now) != now
            };
            assert_eq!(Vec::from_iter((1..1900).filter(grows)), steps, "{server}");
        }
    }

    #[test]
    fn the_running_length_equals_a_recount() {
        let sizer = sizer("redis-7.2");
        let mut sketch = HyperLogLog::new(&sizer);
        for draw in (0..3000u32).map(|seed| murmur_hash(&seed.to_le_bytes())) {
            // Crowded at both ends, so that runs form and split.
            let index = (draw % 400 + 16_184) % u64::from(REGISTERS);
            sketch.raise((index as u16, (draw >> 32).trailing_zeros() as u8 / 2 + 1), &sizer);
            assert_eq!(sketch.length, HEADER + encoded_length(sketch.sparse.as_ref().unwrap()));
        }
    }

    #[test]
    fn opcodes_are_read_as_registers() {
        // 1000 zeros, two registers of rank 3, 19 zeros and one of rank 1.
        let registers = registers_of(&[0x43, 0xe7, 0b1000_1001, 18, 0x80]);
        assert_eq!(registers, [(1000, 3), (1001, 3), (1021, 1)]);
    }
}

//! Lets collections go on growing. A lap that added the same members again would add nothing, so
//! members that were new in the capture get new names, less often as their population runs out.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::popularity::{HOT, Popularity, Seen};
use super::presence::Presence;
use crate::command::{Call, Key, Value, float, integer};
use crate::workload::ByHash;

/// Only so many members of one pattern are counted.
const MOST_COUNTED: usize = 1 << 20;

/// The positions of the words that name the members which a command adds.
pub(super) fn added(call: &Call) -> impl Iterator<Item = usize> + use<> {
    let words = call.words.iter().len();
    let after_options =
        || 2 + call.words.iter().skip(2).take_while(|it| float(it).is_none()).count();
    let (range, step) = match call.spec.name {
        "SADD" | "PFADD" => (2..words, 1),
        "HSET" | "HMSET" | "HSETNX" | "HINCRBY" | "HINCRBYFLOAT" => (2..words, 2),
        "HSETEX" => {
            let fields =
                call.words.iter().skip(2).position(|it| it.eq_ignore_ascii_case(b"FIELDS"));
            (fields.map_or(words, |at| at + 4)..words, 2)
        }
        "ZADD" => (after_options() + 1..words, 2),
        "ZINCRBY" => (3..words, 1),
        "GEOADD" => (after_options() + 2..words, 3),
        _ => (0..0, 1),
    };
    range.step_by(step)
}

/// How often each member was added to a pattern's collections that were there already.
#[derive(Debug, Default)]
pub(super) struct MemberCounts {
    counts: ByHash<u8>,
    sent: f64,
    /// By how many members the collections grew.
    new: f64,
    removed_by_name: f64,
    /// Whether any command named a member that it does not add, whose name would then not match.
    has_field_ttls: bool,
}

impl MemberCounts {
    /// Counts a command that changed a value from one of `sizes` to the other, and says whether it
    /// added members.
    pub fn add(&mut self, key: Key, call: &Call, sizes: Option<(Value, Value)>) -> bool {
        if matches!(call.spec.name, "SREM" | "ZREM" | "HDEL" | "HGETDEL" | "SMOVE") {
            self.removed_by_name += call.words.iter().len() as f64 - 2.0;
        }
        self.has_field_ttls |= call.spec.name.starts_with('H') && call.spec.name.contains("EXPIRE");
        let mut positions = added(call).peekable();
        let Some((before, after)) = sizes.filter(|_| positions.peek().is_some()) else {
            return false;
        };
        // A HyperLogLog does not say whether a member was new.
        let new =
            if after.kind.is_string() { 1 } else { after.elements.saturating_sub(before.elements) };
        if self.counts.len() < MOST_COUNTED {
            self.new += f64::from(new);
            for (at, word) in call.words.iter().enumerate() {
                if positions.next_if_eq(&at).is_some() {
                    let count = self.counts.entry(xxh3_64_with_seed(word, key.hash)).or_default();
                    (*count, self.sent) = (count.saturating_add(1), self.sent + 1.0);
                }
            }
        }
        new > 0
    }

    /// None if members keep their names. Those that are removed by name must, or the ones in flight
    /// at the end of each lap would stay for ever.
    pub fn novelty(&self) -> Option<Novelty> {
        if self.new < 10.0 || self.removed_by_name > self.new / 2.0 || self.has_field_ttls {
            return None;
        }
        let mut seen = Seen { keys: [[0.0; HOT + 1]; 2], has_dump: false };
        self.counts.values().for_each(|&count| seen.keys[0][usize::from(count).min(HOT)] += 1.0);
        let members = Popularity::fit(&seen, Presence::NONE, false).refined(&seen);
        // Collections that held some members at the start are further along the same curve.
        let mut ages = std::iter::successors(Some(0.01), |age| Some(age * 1.1)).take(200);
        let is_reached = |&age: &f64| new_in_lap(&members, age) <= self.new;
        let age = if is_reached(&0.0) { 0.0 } else { ages.find(is_reached).unwrap_or(0.0) };
        Some(Novelty { members, age })
    }
}

fn new_in_lap(members: &Popularity, age: f64) -> f64 {
    members.keys_within(age + 1.0) - members.keys_within(age)
}

/// How the supply of new members falls off.
#[derive(Debug)]
pub(super) struct Novelty {
    members: Popularity,
    /// For how many laps the collections had been filling at time zero.
    age: f64,
}

impl Novelty {
    /// The chance that a member which was new in the capture is so again in this lap.
    pub fn chance(&self, lap: u64) -> f64 {
        new_in_lap(&self.members, self.age + lap as f64) / new_in_lap(&self.members, self.age)
    }
}

/// A name like `member` for this lap: an integer stays one, and text keeps its length.
pub(super) fn renamed(member: &[u8], lap: u64) -> Vec<u8> {
    const DIGITS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
    let mut bits = xxh3_64_with_seed(member, lap);
    if let Some(number) = integer(member) {
        let place = 10_i64.checked_pow(member.len() as u32).filter(|_| member.len() < 9);
        let other =
            place.map_or(number ^ i64::from(bits as u32 >> 4), |it| number + it * lap as i64);
        return other.to_string().into_bytes();
    }
    let mut name = member.to_vec();
    for byte in name.iter_mut().rev().take(8) {
        (*byte, bits) = (DIGITS[(bits % DIGITS.len() as u64) as usize], bits / DIGITS.len() as u64);
    }
    name
}

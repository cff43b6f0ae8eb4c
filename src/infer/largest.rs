//! Finds the largest keys of a dump, which a sample would miss though they hold much of the memory.

use crate::Result;
use crate::engine::StoredKey;
use crate::memory::Sizer;
use crate::scenario::Point;

const MOST_KEYS: usize = 4096;
/// A key is large if it takes this many times the mean.
const TIMES_THE_MEAN: u64 = 50;

/// The large keys of a dump.
#[derive(Default)]
pub(super) struct LargeKeys {
    /// Each with the name of its group.
    pub keys: Vec<(String, StoredKey)>,
    /// The keys that take more bytes than this are all among them.
    pub above: u64,
}

impl LargeKeys {
    pub fn of(point: &Point, sizer: &Sizer) -> Result<Self> {
        let Some(dump) = &point.recorded.dump else { return Ok(Self::default()) };
        let (mut large, mut above, mut bytes, mut count) = (Vec::new(), 0, 0, 0);
        let mut shorten = |large: &mut Vec<(u64, StoredKey)>| {
            if large.len() > MOST_KEYS {
                above = large.select_nth_unstable_by_key(MOST_KEYS, |it| u64::MAX - it.0).1.0;
                large.retain(|it| it.0 > above);
            }
            above
        };
        let mut least = 0;
        dump.load(&point.recorded.keying(&point.setup), false, |keys, saved| {
            for key in keys.iter().chain(saved.iter().map(|key| &key.stored)) {
                let own = bytes_of(key, sizer);
                (bytes, count) = (bytes + own, count + 1);
                large.extend((own > least).then_some((own, *key)));
            }
            if large.len() > 2 * MOST_KEYS {
                least = shorten(&mut large);
            }
        })?;
        let above = shorten(&mut large).max(TIMES_THE_MEAN * bytes / count.max(1));
        let name = |key: &StoredKey| point.setup.groups[usize::from(key.key.group)].name.clone();
        let large = large.iter().filter(|it| it.0 > above);
        Ok(Self { keys: large.map(|(_, key)| (name(key), *key)).collect(), above })
    }
}

pub(super) fn bytes_of(key: &StoredKey, sizer: &Sizer) -> u64 {
    let value = key.value;
    u64::from(key.key.size)
        + if value.kind.is_string() { value.size.into() } else { sizer.contents(value).bytes }
}

//! A random key of each database in turn.

use super::Eviction;
use crate::strategy::{Context, KeyId, KeySet};

pub(super) fn build(set: KeySet) -> Box<dyn Eviction> {
    Box::new(RandomKey { set, last_database: 0 })
}

struct RandomKey {
    set: KeySet,
    last_database: usize,
}

impl Eviction for RandomKey {
    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        let databases = cx.databases();
        let mut in_turn = (self.last_database + 1..databases.end).chain(databases);
        self.last_database = in_turn.find(|&db| cx.len_of(db, self.set) > 0)?;
        cx.draw(self.last_database, self.set).map(|key| key.id)
    }
}

//! A random key of each database in turn.

use super::Eviction;
use crate::keyspace::{Among, KeyId, Keyspace};

pub(super) fn build(among: Among) -> Box<dyn Eviction> {
    Box::new(RandomKey { among, last_database: 0 })
}

struct RandomKey {
    among: Among,
    last_database: usize,
}

impl Eviction for RandomKey {
    fn choose(&mut self, keyspace: &mut Keyspace) -> Option<KeyId> {
        let databases = keyspace.databases();
        let mut in_turn = (self.last_database + 1..databases.end).chain(databases);
        self.last_database = in_turn.find(|&db| keyspace.len_of(db, self.among) > 0)?;
        keyspace.draw(self.last_database, self.among).map(|key| key.id)
    }
}

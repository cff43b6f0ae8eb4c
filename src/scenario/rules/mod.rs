//! Refuses key groups and traffic that make no sense, or that are beyond the simulator's limits.

mod commands;
mod sequences;
mod traffic;

use super::fault::{Checked, Within, require};
use crate::Result;
use crate::engine::Setup;
use crate::server::{Releases, Settings};
use crate::units::MILLISECOND;
use crate::workload::spec::{KeyGroup, KeyType, Lifetime, Preload, WholeNumber};

const MOST_KEYS: u64 = 100_000_000_000;
const MOST_ELEMENTS: u64 = 1_000_000_000;
const MOST_FIELDS_WITH_TTLS: u64 = 10_000_000;
const LARGEST_VALUE: u64 = 512 << 20;
const MOST_AT_ONCE: u64 = 1_000_000;

pub(super) fn check_name(name: &str) -> Checked<()> {
    require!(!name.trim().is_empty(), "", "a name cannot be empty");
    require!(!name.contains(char::is_control), "", "a name cannot hold control characters");
    Ok(())
}

/// Says whether the strategies that some settings name exist.
pub(super) type SettingsCheck<'a> = &'a dyn Fn(&Settings) -> Result<()>;

/// The checks, for one set of servers.
#[derive(Clone, Copy)]
pub(super) struct Validator<'a> {
    pub setup: &'a Setup,
    pub strategies: SettingsCheck<'a>,
}

impl Validator<'_> {
    /// Checks the two strategies one at a time, so that a fault has the right place.
    pub fn check_strategies(self) -> Checked<()> {
        let settings = &self.setup.settings;
        let expiration = settings.expiration.clone();
        (self.strategies)(&Settings { expiration, ..Settings::new(settings.version) })
            .within(&["server", "expiration"])?;
        (self.strategies)(settings).within(&["server", "maxmemory-policy"])
    }

    pub fn check_group(self, group: &KeyGroup) -> Checked<()> {
        require!(group.size() <= MOST_KEYS, "count", "a group holds at most {MOST_KEYS} keys");
        require!(
            group.count.is_some() || group.preload == Preload::No,
            "preload",
            "it needs the group's `count`"
        );
        self.check_window(group).within(&["window"])?;
        require!(
            group.preloaded() <= group.window.map_or(group.size(), |_| MOST_KEYS),
            "preload.count",
            "it is above the group's `count`; raise that, or preload fewer keys"
        );
        let names_fit = group.key_size.least() > 0 && group.key_size.most() <= u16::MAX.into();
        require!(names_fit, "key_size", "a key's name has 1 to {} bytes", u16::MAX);
        require!(
            group.value_size.most() <= LARGEST_VALUE,
            "value_size",
            "a server takes at most 512mb"
        );
        let kind = group.kind.word();
        match &group.elements {
            None => require!(!group.kind.is_collection(), "type", "a {kind} needs `elements`"),
            Some(elements) => {
                require!(
                    group.kind.is_collection(),
                    "elements",
                    "it needs a `type` of hash, set, zset or list"
                );
                let fits = elements.least() > 0 && elements.most() <= MOST_ELEMENTS;
                require!(fits, "elements", "a {kind} has 1 to {MOST_ELEMENTS} elements");
            }
        }
        if let Some(size) = group.field_size {
            require!(group.kind == KeyType::Hash, "field_size", "only a hash has fields");
            require!(size.0 <= LARGEST_VALUE, "field_size", "a server takes at most 512mb");
        }
        require!(
            group.packed.is_none()
                || matches!(group.kind, KeyType::Hash | KeyType::Set | KeyType::SortedSet),
            "packed",
            "it needs a `type` of hash, set or zset"
        );
        self.check_field_ttl(group).within(&["field_ttl"])?;
        require!(
            group.hash_tags != Some(WholeNumber(0)),
            "hash_tags",
            "there must be at least one"
        );
        self.check_database(group.db).within(&["db"])
    }

    fn check_window(self, group: &KeyGroup) -> Checked<()> {
        let Some(window) = group.window else { return Ok(()) };
        require!(window.0 >= MILLISECOND, "", "it must be at least 1ms");
        require!(group.size() > 0, "", "it needs the group's `count`: the keys of one window");
        require!(
            group.size_over(self.setup.duration.unwrap_or(0)) <= MOST_KEYS,
            "",
            "the run's windows would have over {MOST_KEYS} keys; lengthen it, or lower `count`"
        );
        Ok(())
    }

    fn check_field_ttl(self, group: &KeyGroup) -> Checked<()> {
        let Some(ttl) = &group.field_ttl else { return Ok(()) };
        let Setup { settings, topology, scale, .. } = self.setup;
        require!(group.kind == KeyType::Hash, "", "only a hash has fields; set `type` to hash");
        let releases = Releases::since_redis(7, 4).and_valkey((9, 0)..(u8::MAX, 0));
        releases.require(settings.version, "field_ttl")?;
        let keeps = ttl.ranges().iter().any(|(range, _)| *range.end() == Lifetime::KEEP);
        require!(!keeps, "", "a new field has no TTL to keep; give a time or \"none\"");
        require!(
            group.elements.as_ref().is_none_or(|it| it.most() <= MOST_FIELDS_WITH_TTLS),
            "",
            "a hash whose fields have TTLs has at most {MOST_FIELDS_WITH_TTLS} `elements`"
        );
        require!(
            *scale == 1 || !topology.is_cluster() || !settings.expires_fields_by_slot(),
            "",
            "a cluster of {} expires fields a slot at a time, and a sample fills too few slots; \
             remove `scale`",
            settings.version
        );
        Ok(())
    }

    fn check_database(self, WholeNumber(db): WholeNumber) -> Checked<()> {
        let databases = self.setup.settings.databases;
        require!(db == 0 || !self.setup.topology.is_cluster(), "", "a cluster has only database 0");
        require!(
            db < databases,
            "",
            "the server has {databases} databases, counted from 0; raise `databases`"
        );
        Ok(())
    }
}

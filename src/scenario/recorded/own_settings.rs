//! The settings that each primary takes from its own files.

use super::Recorded;
use crate::engine::{OwnSetting, OwnSettings, Setup};
use crate::scenario::names::setting_name;
use crate::scenario::spec::{Event, Spec};
use crate::units::{NEVER, Unit};
use crate::workload::dump::Dump;
use crate::workload::info::ServerInfo;

/// Each primary's own limit and other memory, unless the scenario gives one for all. With them
/// comes a remark if the limits differ.
pub(in crate::scenario) fn own_settings(
    spec: &Spec,
    recorded: &Recorded,
    setup: &Setup,
) -> (Vec<OwnSettings>, Option<String>) {
    let rooms = backlog_rooms(recorded, setup);
    if !recorded.has_real_nodes(setup) {
        let backlog_room = rooms.iter().map(|room| room / rooms.len() as u64).sum();
        return (
            vec![OwnSettings { backlog_room, ..OwnSettings::default() }; setup.topology.primaries],
            None,
        );
    }
    let own = |setting: &str, value: Option<u64>| {
        let is_it = |name: &str| setting_name(name.trim_start_matches("server.")) == Ok(setting);
        let sets_it = |event: &&Event| event.set.iter().any(|it| it.iter().any(|it| is_it(it.0)));
        let until = spec.events.iter().filter(sets_it).map(Event::first_at).min().unwrap_or(NEVER);
        let value = value.filter(|_| !spec.server.iter().any(|(name, _)| is_it(name)));
        value.map(|value| OwnSetting { value, until })
    };
    let settings = &setup.settings;
    let info = recorded.info.as_ref().filter(|info| info.first.limit() == settings.maxmemory);
    let application =
        recorded.application.as_ref().filter(|_| recorded.other_memory() == settings.other_memory);
    let of = |primary: usize| OwnSettings {
        backlog_room: rooms.get(primary).copied().unwrap_or(0),
        maxmemory: own("maxmemory", info.map(|info| info.nodes()[primary].first.limit())),
        other_memory: own(
            "other-memory",
            application.and_then(|it| it.other_memory.get(primary).copied()),
        ),
    };
    let each = Vec::from_iter((0..setup.topology.primaries).map(of));
    let limits = Vec::from_iter(each.iter().filter_map(|it| Some(it.maxmemory?.value)));
    let remark = limits.iter().any(|&limit| limit != settings.maxmemory).then(|| {
        let show = |&limit: &u64| {
            if limit == 0 { "none".to_owned() } else { Unit::Bytes.show(limit as f64) }
        };
        let limits = Vec::from_iter(limits.iter().map(show)).join(", ");
        format!("each primary keeps its own maxmemory ({limits}); the results list their mean")
    });
    (each, remark)
}

/// What each real primary's replication backlog had yet to grow by when its dump was written.
/// `redis-cli --rdb` starts one, which then takes room from the keys.
fn backlog_rooms(recorded: &Recorded, setup: &Setup) -> Vec<u64> {
    let files = recorded.info.as_ref().zip(recorded.dump.as_ref());
    let Some((info, dump)) = files.filter(|_| setup.topology.replicas == 0) else {
        return Vec::new();
    };
    let room = |(node, dump): (&ServerInfo, &Dump)| {
        let latest =
            Some(node.latest()).filter(|it| it.text("repl_backlog_active") == Some("1"))?;
        let held = node.nearest_to(dump.written).number("mem_replication_backlog")?;
        Some((latest.number("repl_backlog_size")? - held) as u64)
    };
    info.nodes().iter().zip(dump.parts()).map(|it| room(it).unwrap_or(0)).collect()
}

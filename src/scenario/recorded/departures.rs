//! How a scenario departs from the real server that its files were taken from.

use super::cluster::RealCluster;
use crate::scenario::names::setting_name;
use crate::scenario::spec::{Spec, to_json};
use crate::server::{Directive, Settings, Version};
use crate::workload::dump::Dump;
use crate::workload::info::ServerInfo;
use crate::workload::spec::{Named, Text};

/// Settings that users give to say what the files cannot show, rather than to try a change.
const DESCRIPTIVE: [&str; 3] = ["version", "clients", "allocator"];
/// The options of a trace that change its requests.
const WHAT_IFS: [&str; 3] = ["speed", "ttl", "jitter"];

/// A phrase for each thing that `spec` is known to do differently from time zero on.
pub(super) fn departures(
    spec: &Spec,
    dump: Option<&Dump>,
    info: Option<&ServerInfo>,
    cluster: Option<&RealCluster>,
) -> Vec<String> {
    let mut found = Vec::new();
    let version = given(&spec.server, "version").and_then(|text| text.parse::<Version>().ok());
    let version = version.unwrap_or_default();
    let reported = info.and_then(|info| info.first.version().ok().flatten());
    if let Some(real) = reported.or(dump.and_then(|it| it.version)).filter(|&it| it != version) {
        found.push(format!("{version} in place of {real}"));
    }
    let names = spec.config.iter().chain(spec.server.iter());
    let mut names: Vec<_> = names.filter_map(|(name, _)| setting_name(name).ok()).collect();
    names.sort_unstable();
    names.dedup();
    let changed = names.into_iter().filter(|name| !DESCRIPTIVE.contains(name));
    found.extend(changed.filter_map(|name| changed_setting(name, version, spec, info)));
    let options = to_json(&spec.trace);
    let what_ifs = WHAT_IFS.into_iter().filter(|name| match &options[name] {
        value if *name == "speed" && (value == "1" || value.as_f64() == Some(1.0)) => false,
        value => !value.is_null(),
    });
    found.extend(what_ifs.map(|name| format!("--{name}")));
    found.extend(match (spec.primaries(), cluster.map_or(1, |it| it.primaries as u64)) {
        (own, real) if own == real => {
            cluster.filter(|it| it.is_resharded).map(|_| "other slots".to_owned())
        }
        (1, real) => Some(format!("one server in place of {real} primaries")),
        (own, 1) => Some(format!("{own} primaries")),
        (own, real) => Some(format!("{own} primaries in place of {real}")),
    });
    found.extend((!spec.keys.is_empty()).then(|| "keys of its own".to_owned()));
    found
}

fn changed_setting(
    name: &str,
    version: Version,
    spec: &Spec,
    info: Option<&ServerInfo>,
) -> Option<String> {
    let directive = Directive::named(name).ok()?;
    let shown = |value: &str| {
        let mut settings = Settings::new(version);
        settings.set(name, value).ok().map(|()| directive.show(&settings))
    };
    let reported = info.and_then(|info| {
        let mut settings = info.first.settings().into_iter();
        let value = settings.find(|(other, _)| *other == name).map(|(_, value)| value);
        value.or_else(|| info.first.text(name).filter(|_| name == "maxmemory").map(str::to_owned))
    });
    let real = match reported.as_deref().or(given(&spec.config, name)) {
        Some(value) => shown(value)?,
        // No real server has a choice of these.
        None if ["expiration", "maxkeys"].contains(&name) => {
            directive.show(&Settings::new(version))
        }
        None => return None,
    };
    let own = shown(given(&spec.server, name).or(given(&spec.config, name))?)?;
    (own != real).then(|| format!("{name}={own} in place of {real}"))
}

fn given<'a>(settings: &'a Named<Text>, setting: &str) -> Option<&'a str> {
    let found = settings.iter().find(|(name, _)| setting_name(name) == Ok(setting));
    found.map(|(_, value)| value.0.as_str())
}

//! Settings as a real server takes them, and what no real server can be made to do.

use super::ServerBinary;
use crate::engine::Action;
use crate::engine::is_simulated;
use crate::server::{DIRECTIVES, Directive, Settings};
use crate::{Error, Result};

/// The simulator's own settings that need nothing of the server.
const PLAYED_BY_THE_CLIENT: [&str; 3] = ["clients", "allocator", "notify-within"];

fn differing(old: &Settings, new: &Settings) -> impl Iterator<Item = (&'static Directive, String)> {
    let shown = DIRECTIVES.iter().map(|directive| (directive, directive.show(new)));
    shown.filter(|(directive, value)| *value != directive.show(old))
}

/// The name and value of each real directive that differs in `new`.
pub(super) fn changes(old: &Settings, new: &Settings) -> Vec<(String, String)> {
    // Every release knows the older names of these limits.
    let portable = |name: &str| {
        name.replace("hash-max-listpack", "hash-max-ziplist")
            .replace("zset-max-listpack", "zset-max-ziplist")
    };
    let real = differing(old, new).filter(|(directive, _)| directive.real);
    real.map(|(directive, value)| (portable(directive.name), value)).collect()
}

/// The lines of redis.conf for these settings. What they leave out stays the server's own default.
pub(super) fn file(settings: &Settings) -> String {
    let without_save = Settings { save: Vec::new(), ..settings.clone() };
    let lines = changes(&Settings::new(settings.version), &without_save).into_iter();
    let rules =
        settings.save.iter().map(|rule| format!("save {} {}\n", rule.seconds, rule.changes));
    lines.map(|(name, value)| format!("{name} \"{value}\"\n")).chain(rules).collect()
}

/// The error for a command or value that has no real counterpart here.
pub(super) fn unsupported(what: &str) -> Error {
    Error::input(format!("{what} cannot be played on a real server; verify a case without"))
}

/// Fails if the settings exist only in the simulator.
pub(super) fn check_settings(settings: &Settings) -> Result<()> {
    let defaults = Settings::new(settings.version);
    let simulated = differing(&defaults, settings).find(|(directive, value)| {
        let own_setting = !directive.real && !PLAYED_BY_THE_CLIENT.contains(&directive.name);
        own_setting || is_simulated(value)
    });
    let Some((directive, value)) = simulated else { return Ok(()) };
    let (name, default) = (directive.name, directive.show(&defaults));
    Err(Error::input(format!(
        "a real server cannot play `{name}` = {value}, which only the simulator has; \
         try --set {name}={default}"
    )))
}

/// Fails if the settings need what this build of the server lacks.
pub(super) fn check_build(settings: &Settings, binary: &ServerBinary) -> Result<()> {
    if settings.active_defrag && !binary.can_defragment {
        return Err(Error::input(format!(
            "this build of {} cannot defragment, which needs the jemalloc that comes with the \
             server's source; use such a build, or --set activedefrag=no",
            binary.release()
        )));
    }
    Ok(())
}

/// Fails if the action cannot be done to real servers that started with `settings`.
pub(super) fn check_action(
    action: &Action,
    settings: &Settings,
    in_cluster: bool,
    binary: &ServerBinary,
) -> Result<()> {
    let refuse = |cause| Err(Error::input(cause));
    match action {
        Action::Configure(new) if new.clients != settings.clients => {
            refuse("a change of `clients` during the run cannot be played; remove that event")
        }
        Action::Configure(new) => check_settings(new).and_then(|()| check_build(new, binary)),
        Action::JumpClock(_) if binary.faketime().is_none() => refuse(
            "a real server follows the machine's clock; to play a clock jump, \
             give the path of libfaketimeMT.so.1 as --faketime",
        ),
        Action::Restart(_) if in_cluster => {
            refuse("the restart of a cluster node cannot be played; verify it on one server")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(changes: &[(&str, &str)]) -> Settings {
        let mut settings = Settings::default();
        changes.iter().for_each(|(name, value)| settings.set(name, value).unwrap());
        settings
    }

    #[test]
    fn the_file_holds_only_real_settings_that_were_changed() {
        let changed =
            [("hz", "50"), ("clients", "9"), ("save", "60 1 10 500"), ("databases", "16")];
        assert_eq!(file(&settings(&changed)), "hz \"50\"\nsave 60 1\nsave 10 500\n");
    }

    #[test]
    fn the_simulators_own_settings_are_refused() {
        for own in [("expiration", "timer"), ("maxkeys", "5"), ("maxmemory-policy", "sieve")] {
            let error = check_settings(&settings(&[own])).unwrap_err().to_string();
            assert!(error.contains(&format!("--set {}=", own.0)), "{error}");
        }
        assert_eq!(check_settings(&settings(&[("clients", "9"), ("hz", "50")])), Ok(()));
    }
}

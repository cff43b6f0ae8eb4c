//! The trace, the dump and the INFO that a scenario names, and what a point takes from them.

mod cluster;
mod departures;
pub(super) mod estimated;
mod learning;
pub(super) mod own_settings;
pub(super) mod reported_heaps;
mod what_ifs;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::cluster::{RealCluster, Sources};
use self::departures::departures;
use self::learning::{Subject, databases};
use super::fault::{Checked, Within, require};
use super::slots::given_owners;
use super::spec::{Spec, paths};
use crate::Result;
use crate::command::{GroupId, KeyHasher};
use crate::engine::{Group, KeyNaming, Setup};
use crate::units::UnixMillis;
use crate::workload::dump::Dump;
use crate::workload::estimate::Estimate;
use crate::workload::forecast::Application;
use crate::workload::info::ServerInfo;
use crate::workload::trace::{Replay, TraceOptions, TraceReader};
use crate::workload::{GroupChange, Input, Keying, Patterns, TraceNames};

/// As the only prefix to group by, it puts all keys in one group.
const NO_GROUPS: &str = "none";

/// The files opened so far. All points and copies of a scenario share them, so that a dump is
/// checked once and a pipe is read once.
#[derive(Debug, Clone, Default)]
pub(super) struct Files(Arc<Mutex<Opened>>);

#[derive(Debug, Default)]
struct Opened {
    traces: HashMap<String, Input>,
    dumps: HashMap<String, Arc<Dump>>,
    infos: HashMap<Vec<String>, Arc<ServerInfo>>,
    sources: HashMap<String, Arc<Sources>>,
    patterns: Vec<(NameSources, Arc<Patterns>)>,
    applications: Vec<(Subject, Arc<Application>)>,
}

/// What patterns depend on: a trace and how it is read, and a dump and when it was written.
type NameSources = (Option<(Vec<String>, TraceOptions)>, Vec<String>, Option<UnixMillis>);

impl Files {
    fn opened(&self) -> MutexGuard<'_, Opened> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trace(&self, paths: &[String]) -> Result<Input> {
        let parts = paths.iter().map(|path| cached(&mut self.opened().traces, path, Ok));
        Ok(Input::joined(parts.collect::<Result<_>>()?, "captures"))
    }

    /// The files that `spec` names, sorted by primary.
    fn sources(&self, spec: &Spec) -> Checked<Arc<Sources>> {
        let subject =
            format!("{:?}", (&spec.dump_file, &spec.trace_file, &spec.info_file, &spec.slots));
        if let Some(known) = self.opened().sources.get(&subject) {
            return Ok(known.clone());
        }
        let traces = self.trace(paths(&spec.trace_file)).within(&["trace_file"])?;
        let dumps: Result<Vec<_>> = paths(&spec.dump_file).iter().map(|it| self.dump(it)).collect();
        let given =
            spec.slots.as_ref().map(|slots| given_owners(slots).map(|it| (it, slots.len())));
        let (dumps, given) = (dumps.within(&["dump_file"])?, given.transpose().within(&["slots"])?);
        let sources = Arc::new(Sources::new(&dumps, traces.parts(), self.info(spec)?, given)?);
        self.opened().sources.insert(subject, sources.clone());
        Ok(sources)
    }

    pub fn dump(&self, path: &str) -> Result<Arc<Dump>> {
        cached(&mut self.opened().dumps, path, |input| Ok(Dump::survey(&input)?.into()))
    }

    /// The INFO that `spec` names, if any.
    pub fn info(&self, spec: &Spec) -> Checked<Option<Arc<ServerInfo>>> {
        let Some(paths) = spec.info_file.as_ref().map(|it| it.as_slice()) else { return Ok(None) };
        let known = &mut self.opened().infos;
        if !known.contains_key(paths) {
            let inputs: Result<Vec<_>> = paths.iter().map(|it| Input::new(Path::new(it))).collect();
            let info =
                inputs.and_then(|inputs| ServerInfo::read_nodes(&inputs)).within(&["info_file"])?;
            known.insert(paths.to_vec(), info.into());
        }
        Ok(known.get(paths).cloned())
    }

    /// The patterns of the names in the dump and at the start of the trace.
    fn patterns(&self, spec: &Spec, dump: Option<&Dump>) -> Result<Arc<Patterns>> {
        let options = TraceNames::options_to_read(&spec.trace.clone().unwrap_or_default());
        let trace = spec.trace_file.as_ref().map(|it| (it.as_slice().to_vec(), options));
        let sources = (trace, paths(&spec.dump_file).to_vec(), dump.and_then(|dump| dump.written));
        if let Some((_, known)) = self.opened().patterns.iter().find(|(it, _)| *it == sources) {
            return Ok(known.clone());
        }
        let duration = spec.duration.map(|span| span.0);
        let traced = match &sources.0 {
            Some((path, options)) => TraceNames::sample(&self.trace(path)?, options, duration),
            None => TraceNames::default(),
        };
        let dumped = dump.into_iter().flat_map(Dump::parts).map(|it| &*it.names);
        let samples = Vec::from_iter(dumped.chain([&traced.sample]));
        let written = dump.and_then(|dump| dump.written).map(|time| time..=time);
        let times = Vec::from_iter(written.into_iter().chain(traced.sent.clone()));
        let patterns = Arc::new(Patterns::find(&samples, &times));
        self.opened().patterns.push((sources, patterns.clone()));
        Ok(patterns)
    }

    /// What has been learnt of this subject.
    fn application(
        &self,
        subject: Subject,
        learn: impl FnOnce() -> Result<Application>,
    ) -> Result<Arc<Application>> {
        if let Some((_, known)) = self.opened().applications.iter().find(|(it, _)| *it == subject) {
            return Ok(known.clone());
        }
        let application = Arc::new(learn()?);
        self.opened().applications.push((subject, application.clone()));
        Ok(application)
    }

    /// Copies traces that come through a pipe to temporary files.
    pub fn keep_pipes(&self) -> Result<()> {
        self.opened().traces.values_mut().try_for_each(|it| it.keep().map(|kept| *it = kept))
    }
}

fn cached<T: Clone>(
    known: &mut HashMap<String, T>,
    path: &str,
    open: impl FnOnce(Input) -> Result<T>,
) -> Result<T> {
    if !known.contains_key(path) {
        known.insert(path.to_owned(), open(Input::new(Path::new(path))?)?);
    }
    Ok(known[path].clone())
}

/// What a point takes from a real server.
#[derive(Debug, Clone)]
pub struct Recorded {
    /// The keys at time zero.
    pub dump: Option<Arc<Dump>>,
    /// What the server reported of itself.
    pub info: Option<Arc<ServerInfo>>,
    /// How the point is known to differ from that server, a phrase each.
    pub departures: Vec<String>,
    /// What the dump and the trace show of the application, if the run needs that.
    pub(crate) application: Option<Arc<Application>>,
    /// The primaries that the files come from, if they are of a cluster.
    pub(crate) cluster: Option<RealCluster>,
    /// What the user should know of whose the files are.
    pub(super) remarks: Vec<String>,
    /// The keys and traffic that are estimated from INFO, for want of a trace.
    pub(crate) estimate: Option<Arc<Estimate>>,
    /// What the user asks to change about each key group. Empty if nothing.
    pub(crate) what_ifs: Vec<GroupChange>,
    trace: Option<(Vec<String>, TraceOptions)>,
    /// What `group_by` gives. Without it, the patterns are the groups.
    pub(super) prefixes: Option<Vec<String>>,
    patterns: Arc<Patterns>,
    first_group: GroupId,
    own_groups: Vec<String>,
    pub(super) files: Files,
}

impl Recorded {
    pub(super) fn new(spec: &Spec, files: &Files) -> Checked<Self> {
        let options = spec.trace.clone().unwrap_or_default();
        options.check().within(&["trace"])?;
        require!(
            spec.trace_file.is_some() || !options.needs_trace(),
            "trace",
            "there is no trace; give `--trace FILE`"
        );
        let sources = files.sources(spec)?;
        let mut dump = sources.dump.clone();
        require!(
            dump.is_some() || spec.dump_time.is_none(),
            "dump_time",
            "there is no dump; give `--dump FILE`"
        );
        if let Some(dump) = &mut dump {
            if let Some(time) = &spec.dump_time {
                *dump = dump.written_at(&time.0).within(&["dump_time"])?.into();
            }
            let remedy = |first: &str| format!("give the time, as in `--set dump_time={first}`");
            dump.require_time(remedy).within(&["dump_file"])?;
        }
        let (info, cluster) = (sources.info.clone(), sources.cluster.clone());
        let recorded = Self {
            departures: departures(spec, dump.as_deref(), info.as_deref(), cluster.as_ref()),
            patterns: files.patterns(spec, dump.as_deref()).within(&["trace_file"])?,
            dump,
            info,
            application: None,
            cluster,
            remarks: sources.remarks.clone(),
            trace: spec.trace_file.as_ref().map(|it| (it.as_slice().to_vec(), options)),
            estimate: None,
            what_ifs: Vec::new(),
            prefixes: match &spec.group_by[..] {
                [] => None,
                [only] if only == NO_GROUPS => Some(Vec::new()),
                prefixes => Some(prefixes.to_vec()),
            },
            first_group: spec.keys.0.len() as GroupId,
            own_groups: spec.keys.iter().map(|(name, _)| name.to_owned()).collect(),
            files: files.clone(),
        };
        require!(
            recorded.has_files() || spec.group_by.is_empty(),
            "group_by",
            "it groups the keys of a trace or dump, and there is neither"
        );
        Ok(recorded)
    }

    /// Whether there is a trace or a dump.
    pub(crate) fn has_files(&self) -> bool {
        self.has_trace() || self.dump.is_some()
    }

    /// Whether another point of the scenario reads the same files in the same way.
    pub(crate) fn reads_like(&self, other: &Self) -> bool {
        let files = |dump: &Dump| Vec::from_iter(dump.input.parts().iter().map(Input::to_string));
        let dump = |it: &Self| it.dump.as_ref().map(|dump| (files(dump), dump.written));
        (&self.trace, &self.prefixes, self.first_group)
            == (&other.trace, &other.prefixes, other.first_group)
            && dump(self) == dump(other)
            && self.what_ifs == other.what_ifs
            && self.application.as_ref().map(Arc::as_ptr)
                == other.application.as_ref().map(Arc::as_ptr)
    }

    /// Whether keys get other expire times than the files show.
    pub(crate) fn changes_ttls(&self) -> bool {
        self.what_ifs.iter().any(|change| change.changes_ttls())
    }

    /// Whether there is a trace.
    pub fn has_trace(&self) -> bool {
        self.trace.is_some()
    }

    /// The trace's file, which knows its size and how much of it has been read.
    pub fn trace_input(&self) -> Option<Input> {
        self.files.trace(&self.trace.as_ref()?.0).ok()
    }

    /// The files of the trace, the dump and INFO.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = Input> {
        let infos = self.info.iter().flat_map(|info| info.inputs.iter().cloned());
        self.trace_input()
            .into_iter()
            .chain(self.dump.iter().map(|dump| dump.input.clone()))
            .flat_map(|input| input.parts().to_vec())
            .chain(infos)
    }

    /// The groups of the recorded keys, which follow the scenario's own.
    pub(super) fn groups(&self) -> Checked<Vec<Group>> {
        let unused = |mut name: String| {
            while self.own_groups.contains(&name) {
                name.push('_');
            }
            Group { name, naming: KeyNaming::Arbitrary }
        };
        match &self.prefixes {
            _ if !self.has_files() => Ok(Vec::new()),
            Some(prefixes) => Keying::groups(prefixes).within(&["group_by"]),
            None => Ok(self.patterns.group_names().into_iter().map(unused).collect()),
        }
    }

    /// A keying whose groups are the patterns whatever `group_by` says, from group 0, and the names
    /// of those groups. The last is for all other keys. It hashes names as the run's keying does.
    fn pattern_keying(&self, hasher: KeyHasher, databases: u64) -> (Keying, Vec<String>) {
        let keying = Keying::by_patterns(hasher, 0, &self.patterns, databases);
        (keying, self.patterns.group_names())
    }

    /// How the run with this setup turns names into keys.
    pub(crate) fn keying(&self, setup: &Setup) -> Keying {
        let (hasher, databases) = (setup.hasher(), databases(setup));
        match &self.prefixes {
            None => Keying::by_patterns(hasher, self.first_group, &self.patterns, databases),
            Some(prefixes) => Keying::new(hasher, self.first_group, prefixes, databases)
                .with_windows_of(&self.patterns),
        }
    }

    /// How the trace is read, if there is one.
    fn options(&self) -> Option<&TraceOptions> {
        self.trace.as_ref().map(|(_, options)| options)
    }

    /// The trace's file, in a form that can be read many times.
    fn kept_trace(&self) -> Result<Input> {
        self.files.keep_pipes()?;
        self.files.trace(self.trace.as_ref().map_or(&[], |(paths, _)| paths))
    }

    /// What the trace's reader must know of the run with this setup.
    fn replay(&self, setup: &Setup) -> Result<Replay> {
        let mut time_zero = self.dump.as_ref().and_then(|dump| dump.written);
        let (seed, duration, clustered) = (setup.seed, setup.duration, setup.topology.is_cluster());
        if let Some(options) = self.options().filter(|_| self.dump.is_some() && time_zero.is_none())
        {
            // A dump without a time is taken at the trace's start.
            let alone =
                TraceReader::open(&self.kept_trace()?, options, self.keying(setup), seed, None)?;
            time_zero = Some(alone.started());
        }
        let has_patterns = !self.patterns.list().is_empty();
        Ok(Replay { seed, time_zero, duration, clustered, has_patterns })
    }

    /// The bytes that a real primary used beside its keys and an idle server's needs, on average.
    pub(crate) fn other_memory(&self) -> u64 {
        let each = self.application.as_ref().map_or(&[][..], |it| &it.other_memory);
        each.iter().map(|bytes| bytes / each.len() as u64).sum()
    }

    /// Whether the primaries of a run are the real cluster's, one for one.
    pub(crate) fn has_real_nodes(&self, setup: &Setup) -> bool {
        let primaries = setup.topology.primaries;
        primaries > 1 && self.cluster.as_ref().is_some_and(|it| it.primaries == primaries)
    }
}

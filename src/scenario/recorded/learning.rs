//! Decides what is learnt from a scenario's files, and plays its trace with that.

use std::sync::Arc;

use super::Recorded;
use crate::Result;
use crate::command::{GroupId, KeyHasher};
use crate::engine::{Setup, StoredKey, Topology};
use crate::scenario::point::configured;
use crate::scenario::spec::{Spec, paths};
use crate::units::UnixMillis;
use crate::workload::Keying;
use crate::workload::dump::Dump;
use crate::workload::forecast::{Application, Evidence, Forecast, Playing, RealServer, Traffic};
use crate::workload::info::ServerInfo;
use crate::workload::trace::{Refill, Replay, TraceKind, TraceOptions, TraceReader};

/// A server this close to its limit is taken to evict.
const FULL: f64 = 0.9;

/// All that the learning of an application depends on.
#[derive(Debug, PartialEq)]
pub(super) struct Subject {
    server: RealServer,
    options: Option<TraceOptions>,
    /// Those of the dump and of the trace.
    paths: [Vec<String>; 2],
    written: Option<UnixMillis>,
    is_cluster: bool,
    databases: u64,
    prefixes: Option<Vec<String>>,
}

impl Recorded {
    /// Learns from the files, unless an earlier point has. With `always`, the trace is learnt from
    /// even if the run could do without, and by the groups that are shown.
    pub(in crate::scenario) fn learn(
        &mut self,
        spec: &Spec,
        setup: &Setup,
        always: bool,
    ) -> Result<()> {
        let uses_trace = self.has_trace() && (always || self.needs_application(setup)?);
        if !uses_trace && self.dump.is_none() {
            return Ok(());
        }
        let server = self.real_server(spec, setup)?;
        let options = self.options().filter(|_| uses_trace).map(|options| TraceOptions {
            speed: None,
            after_trace: None,
            ..options.without_what_ifs()
        });
        let prefixes = self.prefixes.as_deref().filter(|_| always);
        let subject = Subject {
            server: server.clone(),
            options: options.clone(),
            paths: [&spec.dump_file, &spec.trace_file].map(|it| paths(it).to_vec()),
            written: self.dump.as_ref().and_then(|dump| dump.written),
            is_cluster: setup.topology.is_cluster(),
            databases: databases(setup),
            prefixes: prefixes.map(<[String]>::to_vec),
        };
        self.application = Some(self.files.application(subject, || {
            let hasher = KeyHasher::new(0, setup.topology.is_cluster());
            let (keying, names) = match prefixes {
                None => self.pattern_keying(hasher, databases(setup)),
                Some(prefixes) => {
                    let names = Keying::groups(prefixes)?.into_iter().map(|group| group.name);
                    (Keying::new(hasher, 0, prefixes, databases(setup)), names.collect())
                }
            };
            let replay = Replay { duration: None, ..self.replay(setup)? };
            let open = |options| {
                self.kept_trace()
                    .and_then(|it| TraceReader::open_for(&it, options, keying.clone(), replay))
            };
            let (dump, keying) = (self.dump.as_deref(), keying.clone());
            let open_trace = &|| options.as_ref().map(open).transpose();
            Application::learn(Evidence { server, dump, open_trace, keying, hasher, names })
        })?);
        if always { Ok(()) } else { self.refills(setup).map(drop) }
    }

    /// Whether the trace's refills are learnt, or its traffic has to go on after it.
    fn needs_application(&self, setup: &Setup) -> Result<bool> {
        let (Some(options), replay) = (self.options(), self.replay(setup)?) else {
            return Ok(false);
        };
        let kind = self.kind(setup)?;
        if kind.shows_refills || options.refills_by_pattern()? {
            return Ok(true);
        }
        if setup.duration.is_none()
            || !options.goes_on()?
            || !(replay.has_patterns || kind.is_capture)
        {
            return Ok(false);
        }
        let mut trace =
            TraceReader::open_for(&self.kept_trace()?, options, self.keying(setup), replay)?;
        trace.read_to_end(|_| {})?;
        Ok(!trace.is_cut())
    }

    fn kind(&self, setup: &Setup) -> Result<TraceKind> {
        let Some((input, options)) = self.trace_input().zip(self.options()) else {
            return Ok(TraceKind::default());
        };
        Ok(TraceKind::of(&input, options, self.keying(setup), self.replay(setup)?))
    }

    /// The server as the files describe it, without the changes that the scenario tries.
    fn real_server(&self, spec: &Spec, setup: &Setup) -> Result<RealServer> {
        let (dump, info) = (self.dump.as_deref(), self.info.as_deref());
        let reported = info.and_then(|info| info.first.version().ok().flatten());
        let version = dump.and_then(|dump| dump.version).or(reported);
        let mut settings = configured(spec, version).map_err(|fault| fault.error)?;
        // Only INFO shows the allocator, so without it the scenario's word is taken.
        let allocator = spec.server.iter().find(|(name, _)| name.eq_ignore_ascii_case("allocator"));
        if let Some((name, value)) = allocator.filter(|_| info.is_none()) {
            settings.set(name, &value.0)?;
        }
        let is_beside_dump = |time: Option<f64>| time.is_none_or(|seconds| seconds.abs() < 60.0);
        let is_full = |used: u64, limit: u64| limit > 0 && used as f64 > FULL * limit as f64;
        let of_primary = |(position, dump): (usize, &Dump)| {
            let reply = info
                .and_then(|info| info.nodes().get(position))
                .map(|node| node.nearest_to(dump.written));
            let reply =
                reply.filter(|it| is_beside_dump(dump.written.and_then(|at| it.seconds_after(at))));
            reply.map(|it| it.used_memory()).or(dump.used_memory)
        };
        let dumps = dump.map_or(&[][..], Dump::parts);
        let used_memory: Option<Vec<_>> = dumps.iter().enumerate().map(of_primary).collect();
        let fullest = used_memory.iter().flatten().max().filter(|_| !spec.config.is_empty());
        let by_limit = fullest.map(|&used| is_full(used, settings.maxmemory));
        let is_at_limit = |node: &ServerInfo| {
            let own = Some(node.first.limit()).filter(|_| self.cluster.is_some());
            is_full(
                node.first.used_memory(),
                own.filter(|&it| it > 0).unwrap_or(settings.maxmemory),
            )
        };
        // Keys have no slots in a run on one server, so one node then holds them all.
        let cluster = self.cluster.as_ref().filter(|_| setup.topology.is_cluster());
        Ok(RealServer {
            topology: Topology {
                primaries: cluster.map_or(1, |it| it.primaries),
                cluster_enabled: self.cluster.is_some(),
                ..Topology::default()
            },
            slot_owners: cluster.and_then(|it| it.owners.clone()),
            evicts: match info {
                Some(info) if !info.has_evicted() => Some(false),
                // Evictions long ago say nothing of the keys that are there now.
                Some(info) => Some(info.nodes().iter().any(is_at_limit) || settings.maxmemory == 0),
                None => by_limit,
            },
            uptime: info.and_then(|info| info.first.uptime()),
            used_memory: used_memory.unwrap_or_default(),
            settings,
        })
    }

    /// What follows a miss, for each of the application's patterns.
    fn refills(&self, setup: &Setup) -> Result<Vec<Refill>> {
        let Some((application, options)) = self.traffic_model().zip(self.options()) else {
            return Ok(Vec::new());
        };
        let names = Vec::from_iter(application.patterns.iter().map(|it| it.name.as_str()));
        let usual = if self.kind(setup)?.shows_refills { Refill::Learnt } else { Refill::AsRead };
        options.refills(&names, usual).map_err(|error| error.at("the trace's refill"))
    }

    /// The application, if it was learnt from the trace too.
    fn traffic_model(&self) -> Option<&Arc<Application>> {
        self.application.as_ref().filter(|application| application.seconds.is_some())
    }

    /// The keys of time zero that the trace implies and no dump holds.
    pub(crate) fn inferred_keys(&self, setup: &Setup) -> Vec<StoredKey> {
        let Some(application) = &self.application else { return Vec::new() };
        let (shown, (learnt, names)) = (self.keying(setup), self.pattern_keying(setup.hasher(), 1));
        let group = |id| learnt.example(id).map_or(shown.no_key(), |name| shown.named(name)).group;
        let groups = Vec::from_iter((0..names.len() as GroupId).map(group));
        application.inferred_keys(setup.hasher(), &groups).collect()
    }

    /// Starts to read the trace as it is, for the run with this setup.
    pub(crate) fn open_trace(&self, setup: &Setup) -> Result<Option<TraceReader>> {
        let replay = Replay { has_patterns: false, ..self.replay(setup)? };
        let open =
            |(input, options)| TraceReader::open_for(&input, options, self.keying(setup), replay);
        self.trace_input().zip(self.options()).map(open).transpose()
    }

    /// Starts the trace's traffic for the run with this setup.
    pub(crate) fn open_traffic(&self, setup: &Setup) -> Result<Option<Traffic>> {
        let Some((input, options)) = self.trace_input().zip(self.options()) else {
            return Ok(None);
        };
        let (keying, replay) = (self.keying(setup), self.replay(setup)?);
        let Some(application) = self.traffic_model() else {
            return Ok(self.open_trace(setup)?.map(|reader| Traffic::AsRead(reader.into())));
        };
        let unchanged = options.without_what_ifs();
        let reopen = move || TraceReader::open_for(&input, &unchanged, keying.clone(), replay);
        let capture = reopen()?;
        let goes_on = options.goes_on()? && application.can_go_on(replay.has_patterns);
        let playing = Playing {
            hasher: setup.hasher(),
            seed: setup.seed,
            until: setup.duration.filter(|_| goes_on),
            refills: self.refills(setup)?,
            reopen: Box::new(reopen),
        };
        Ok(Some(Traffic::Forecast(Forecast::new(application.clone(), capture, playing).into())))
    }
}

/// The number of databases that keys may be in.
pub(super) fn databases(setup: &Setup) -> u64 {
    if setup.topology.is_cluster() { 1 } else { setup.settings.databases }
}

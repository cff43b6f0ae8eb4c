//! The steps that are taken on one node, and what they have yielded.

use std::fs::File;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::connection::{Connection, Fault, POLL, command, items, number, text};
use super::dump::Transfer;
use super::monitor::{OWN_PING, Recording};
use super::pace::Pace;
use super::progress::Shares;
use super::sample::Sampler;
use super::target::Address;
use super::{Job, shareable};
use crate::units::UnixMillis;
use crate::workload::dump::Sample;
use crate::workload::info::Snapshot;
use crate::{Error, Result};

/// Without MONITOR, the time between the two INFOs that give the rates.
pub const QUIET_SPAN: Duration = Duration::from_secs(5);
const INFO: [&str; 2] = ["INFO", "all"];

/// A node's keys.
pub enum Keys {
    Sample(Sample),
    /// An RDB file without a name.
    Dump(File),
}

/// What has been taken from a node.
#[derive(Default)]
pub struct Taken {
    /// Empty outside a cluster.
    pub slots: Vec<(i64, i64)>,
    /// Its replicas, counted before a dump makes one more.
    pub replicas: u64,
    /// The shareable part of INFO at the start of a span without sampling, and at its end.
    pub infos: Vec<String>,
    pub config: Option<String>,
    pub keys: Option<Keys>,
    pub recording: Option<Recording>,
    /// What the user should know of it.
    pub remarks: Vec<String>,
}

impl Taken {
    /// Its temporary files.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        let dump = if let Some(Keys::Dump(file)) = &self.keys { Some(file) } else { None };
        dump.into_iter().chain(self.recording.as_ref().map(|it| &it.file))
    }

    pub fn info(&self) -> Option<Snapshot> {
        parse(self.infos.last()?)
    }
}

fn parse(info: &str) -> Option<Snapshot> {
    Snapshot::parse_all(info).ok()?.pop().filter(|it| it.number("used_memory").is_some())
}

/// When the last node began its capture. All end together, so that they cover the same time.
#[derive(Default)]
pub struct LastStart(Mutex<Option<Instant>>);

impl LastStart {
    fn join(&self, start: Instant) -> Instant {
        const LONGEST_WAIT: Duration = Duration::from_secs(2);
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *last = last.max(Some(start));
        last.unwrap_or(start).min(start + LONGEST_WAIT)
    }
}

/// A server that is being captured.
pub struct Node<'a> {
    pub address: Address,
    pub taken: Taken,
    /// Whether the span between the INFOs is over.
    pub is_watched: bool,
    /// Whether it is to be left alone, because it is lost or slow.
    pub is_given_up: bool,
    pub connection: Connection<'a>,
    job: &'a Job<'a>,
    pace: Pace,
}

impl<'a> Node<'a> {
    /// Connects, and takes INFO and the configuration.
    pub fn open(job: &'a Job, address: Address) -> Result<Self> {
        let lost = |cause| Error::System(format!("{address}: {}", Fault::Lost(cause)));
        let mut connection = Connection::open(&job.target, &address, job.interrupted)?;
        let pace = Pace::measure(&mut connection).map_err(lost)?;
        let config = connection.ask(&["CONFIG", "GET", "*"]).map_err(lost)?;
        let infos = Vec::from_iter(info(&mut connection).map_err(lost)?);
        let config = config.as_ref().and_then(shareable::config);
        let mut remarks = Vec::new();
        if infos.is_empty() {
            remarks.push(
                "INFO was refused, so the version, memory and rates are unknown; allow it, or add \
                 `--set version=...` to the run",
            );
        }
        if config.is_none() {
            remarks.push(
                "CONFIG GET was refused, so settings that INFO does not show are the defaults; add \
                 any that you have changed to the run with --set",
            );
        }
        let remarks = remarks.into_iter().map(str::to_owned).collect();
        let mut taken = Taken { infos, config, remarks, ..Taken::default() };
        taken.replicas =
            taken.info().and_then(|it| it.number("connected_slaves")).unwrap_or(0.0) as u64;
        Ok(Self { address, taken, is_watched: false, is_given_up: false, connection, job, pace })
    }

    fn another_connection(&self) -> Result<Connection<'a>, Fault> {
        Connection::open(&self.job.target, &self.address, self.job.interrupted)
            .map_err(|error| Fault::Lost(std::io::Error::other(error)))
    }

    /// Says that `what` fell short, and what follows from that.
    fn fell_short(&mut self, what: &str, fault: &Fault, consequence: &str) {
        self.taken.remarks.push(format!("{what}: {fault}, so {consequence}"));
    }

    /// Takes a dump, and watches the server from the moment of the fork.
    pub fn dump(&mut self, last_start: &LastStart, progress: &(dyn Fn(f64) + Sync)) {
        let size = self.taken.info().map_or(u64::MAX, |info| info.used_memory().max(1));
        // The two halves go on side by side. A dump is smaller than its keys, so that half ends early.
        let halves = Shares::new(2, progress);
        let dump = (|| {
            let watcher = self.another_connection()?;
            let transfer = Transfer::start(self.another_connection()?)?;
            thread::scope(|scope| {
                let transfer = scope.spawn(|| {
                    let dump = transfer.finish(|bytes| halves.set(0, bytes as f64 / size as f64));
                    halves.set(0, 1.0);
                    dump
                });
                self.watch_through(watcher, last_start, &|done| halves.set(1, done));
                transfer.join().expect("a transfer does not panic")
            })
        })();
        match dump {
            Ok(file) => self.taken.keys = Some(Keys::Dump(file)),
            Err(fault @ Fault::Refused) => {
                self.fell_short("PSYNC and SYNC", &fault, "a sample takes the place of the dump");
            }
            Err(fault) => self.fell_short("the dump", &fault, "there is none"),
        }
    }

    /// Takes two INFOs, and between them a capture if one is asked for.
    pub fn watch(&mut self, last_start: &LastStart, progress: &(dyn Fn(f64) + Sync)) {
        match self.another_connection() {
            Ok(watcher) => self.watch_through(watcher, last_start, progress),
            Err(fault) => self.fell_short("watching", &fault, "the traffic is unknown"),
        }
    }

    fn watch_through(
        &mut self,
        watcher: Connection,
        last_start: &LastStart,
        progress: &dyn Fn(f64),
    ) {
        self.is_watched = true;
        let watched = self.span(watcher, last_start, progress);
        let last = match &watched {
            Err(Fault::Lost(_)) if self.connection.ask(&["PING"]).is_err() => Ok(None),
            _ => info(&mut self.connection),
        };
        self.is_given_up = matches!(watched, Err(Fault::Slow)) || last.is_err();
        // Counters that CONFIG RESETSTAT has cleared give no rates.
        let total = |info: &str| parse(info)?.number("total_commands_processed");
        if let Ok(Some(last)) = &last {
            self.taken.infos.retain(|first| total(first) <= total(last));
            self.taken.infos.push(last.clone());
        }
        self.taken.recording.take_if(|recording| recording.commands == 0);
        let has_capture = self.taken.recording.is_some();
        match watched.and(last.map_err(Fault::Lost)) {
            Err(fault) if has_capture => {
                self.fell_short("MONITOR", &fault, "the capture is shorter")
            }
            Err(fault) => self.fell_short("watching", &fault, "less is known of the traffic"),
            Ok(_) => {}
        }
    }

    /// Takes the first INFO, and lets the span pass.
    fn span(
        &mut self,
        mut watcher: Connection,
        last_start: &LastStart,
        progress: &dyn Fn(f64),
    ) -> Result<(), Fault> {
        // In one write, so that INFO is not captured and no command comes between the two.
        let monitor = self.job.monitor.map(|_| command(&["MONITOR"]));
        watcher.send(&Vec::from_iter([command(&INFO)].into_iter().chain(monitor)))?;
        if let Some(first) = watcher.string()?.as_deref().and_then(kept) {
            self.taken.infos = vec![first];
        }
        let started = Instant::now();
        let mut length = self.job.monitor;
        if length.is_some() && watcher.string()?.is_none() {
            length = None;
            self.fell_short("MONITOR", &Fault::Refused, "only INFO tells of the traffic");
        }
        let Some(length) = length else {
            while started.elapsed() < QUIET_SPAN && !self.taken.infos.is_empty() {
                if self.connection.is_interrupted() {
                    return Err(Fault::Interrupted);
                }
                progress(started.elapsed().div_duration_f64(QUIET_SPAN));
                thread::sleep(POLL);
            }
            return Ok(());
        };
        let file = tempfile::tempfile().map_err(Fault::Disk)?;
        let recording = self.taken.recording.insert(Recording { file, commands: 0 });
        let is_over = AtomicBool::new(false);
        let outcome = thread::scope(|scope| {
            let recorder = scope.spawn(|| recording.record(watcher, || is_over.load(Relaxed)));
            let mut pings = 0;
            let mut wait = || {
                while last_start.join(started).elapsed() < length && !recorder.is_finished() {
                    if self.connection.is_interrupted() {
                        return Err(Fault::Interrupted);
                    } else if started.elapsed().as_secs() > pings {
                        pings += 1;
                        self.connection.ask(&["PING", OWN_PING])?;
                        self.pace.observe(self.connection.latency)?;
                    }
                    progress(started.elapsed().div_duration_f64(length).min(1.0));
                    thread::sleep(POLL);
                }
                Ok(())
            };
            let waited = wait();
            is_over.store(true, Relaxed);
            waited.and(recorder.join().expect("a recording does not panic"))
        });
        if outcome.is_ok() && recording.commands == 0 {
            self.taken.remarks.push("MONITOR showed no command, so there is no capture".to_owned());
        }
        outcome
    }

    /// Takes a sample of the keys.
    pub fn sample(&mut self, progress: &(dyn Fn(f64) + Sync)) {
        let remarks = Mutex::new(Vec::new());
        let outcome = (|| {
            let info = info(&mut self.connection)?.as_deref().and_then(parse);
            let now = match info.as_ref().and_then(Snapshot::time) {
                Some(time) => time,
                None => server_time(&mut self.connection)?,
            };
            let mut sampler = Sampler::new(&mut self.connection, &mut self.pace, info, now);
            let outcome = sampler.run(progress, |remark| {
                remarks.lock().unwrap_or_else(PoisonError::into_inner).push(remark.to_owned());
            });
            self.taken.keys = sampler.finish(outcome.is_ok()).map(Keys::Sample);
            outcome
        })();
        self.taken.remarks.extend(remarks.into_inner().unwrap_or_default());
        if let Err(fault) = outcome {
            self.is_given_up = matches!(fault, Fault::Lost(_) | Fault::Slow);
            let what = if matches!(fault, Fault::Refused) { "listing keys" } else { "the sample" };
            let consequence = match self.taken.keys {
                Some(_) => "the sample is smaller, and lacks any database that it had not reached",
                None => "there is no sample",
            };
            self.fell_short(what, &fault, consequence);
        }
    }
}

fn kept(reply: &str) -> Option<String> {
    Some(shareable::info(reply)).filter(|info| parse(info).is_some())
}

fn info(connection: &mut Connection) -> std::io::Result<Option<String>> {
    Ok(connection.ask(&INFO)?.as_ref().and_then(text).as_deref().and_then(kept))
}

/// The server's time, or ours if it does not tell.
fn server_time(connection: &mut Connection) -> std::io::Result<UnixMillis> {
    let told = connection.ask(&["TIME"])?.and_then(|reply| match items(&reply) {
        [seconds, micros] => {
            number(seconds)?.checked_mul(1000)?.checked_add(number(micros)? / 1000)
        }
        _ => None,
    });
    Ok(told.unwrap_or_else(local_time))
}

/// The time of this machine.
pub fn local_time() -> UnixMillis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as UnixMillis
}

//! Plays a capture as its application would behave on the simulated server, and lets it go on.

use std::sync::Arc;

use super::history::keys_of;
use super::laps::LapKeys;
use super::members;
use super::model::{Application, Note};
use super::reactions::Tails;
use super::times::{Shift, reads_times};
use crate::Result;
use crate::command::{
    Call, Command, Framing, Key, KeyHasher, OnHit, Presence, Repetition, Request, Ttl, Words,
};
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, Nanos, UnixMillis};
use crate::workload::RequestSource;
use crate::workload::call_store::CallStore;
use crate::workload::trace::{Refill, TraceReader};

/// A capture of up to this size is kept for its later laps. A larger one is read again for each.
const TAPE_BYTES: usize = 512 << 20;

/// Some requests of the capture, and the calls that they refer to.
#[derive(Default)]
struct Segment {
    requests: Vec<Request>,
    calls: Vec<Call>,
}

/// Opens the capture again.
pub(crate) type Reopen = Box<dyn Fn() -> Result<TraceReader> + Send>;

/// How one run plays an application.
pub(crate) struct Playing {
    pub hasher: KeyHasher,
    pub seed: u64,
    /// Until when its traffic goes on after the capture, if it does.
    pub until: Option<Nanos>,
    /// What follows a miss, for each of its patterns.
    pub refills: Vec<Refill>,
    pub reopen: Reopen,
}

/// The requests of an application.
pub(crate) struct Forecast {
    capture: TraceReader,
    /// The reader of a later lap, if the capture is too large to keep.
    again: Option<TraceReader>,
    reopen: Reopen,
    until: Option<Nanos>,
    tape: Option<(Vec<Segment>, usize)>,
    /// The next segment of the tape.
    position: usize,
    /// The arrivals of the capture's first request and its last, and how many requests it has.
    extent: (Nanos, Nanos, u64),
    writer: Writer,
}

/// Writes the requests of one lap.
struct Writer {
    application: Arc<Application>,
    refills: Vec<Refill>,
    started: UnixMillis,
    keys: LapKeys,
    /// For each pattern, the chance in this lap that a member gets a new name.
    novelty: Vec<f64>,
    next_note: usize,
    /// How much later than in the capture the lap's requests arrive.
    delay: Nanos,
    random: Random,
    /// Reactions to the keys of the latest command, which must not come between those keys.
    waiting: Vec<Request>,
    calls: CallStore,
    /// The arrival of the latest request.
    latest: Nanos,
}

impl Forecast {
    pub fn new(application: Arc<Application>, capture: TraceReader, playing: Playing) -> Self {
        let Playing { hasher, seed, until, refills, reopen } = playing;
        let writer = Writer {
            application,
            refills,
            started: capture.started(),
            keys: LapKeys::new(hasher),
            novelty: Vec::new(),
            next_note: 0,
            delay: 0,
            random: Random::named(seed, Purpose::Traffic, "forecast", 0),
            waiting: Vec::new(),
            calls: CallStore::default(),
            latest: 0,
        };
        Self {
            capture,
            again: None,
            reopen,
            until,
            tape: until.map(|_| (Vec::new(), 0)),
            position: 0,
            extent: (0, 0, 0),
            writer,
        }
    }

    /// The wall clock at time zero.
    pub fn started(&self) -> UnixMillis {
        self.writer.started
    }

    /// What has been understood of the capture, a sentence to a line.
    pub fn describe(&self) -> Vec<String> {
        let Writer { application, refills, keys, .. } = &self.writer;
        let mut lines = self.capture.describe();
        lines.extend(application.describe(refills, keys.lap > 0));
        lines
    }

    /// Writes the next segment of the lap, and says whether there was one.
    fn write_segment(&mut self, batch: &mut Vec<Request>) -> Result<bool> {
        let is_first_lap = self.writer.keys.lap == 0;
        let is_learnt = self.writer.next_note < self.writer.application.notes.len();
        if let Some((tape, _)) = self.tape.as_ref().filter(|_| !is_first_lap) {
            self.position += 1;
            return Ok(tape
                .get(self.position - 1)
                .inspect(|it| self.writer.write(it, batch))
                .is_some());
        } else if !is_first_lap && !is_learnt {
            return Ok(false);
        }
        let (reader, mut segment) =
            (self.again.as_mut().unwrap_or(&mut self.capture), Segment::default());
        reader.fill(&mut segment.requests)?;
        segment.calls = reader.take_calls(&mut segment.requests);
        let Some((first, last)) = segment.requests.first().zip(segment.requests.last()) else {
            return Ok(false);
        };
        self.writer.write(&segment, batch);
        if is_first_lap {
            let (began, _, count) = self.extent;
            let began = if count == 0 { first.at } else { began };
            self.extent = (began, last.at, count + segment.requests.len() as u64);
            self.keep(segment, is_learnt);
        }
        Ok(true)
    }

    fn keep(&mut self, segment: Segment, is_learnt: bool) {
        if let Some((tape, bytes)) = self.tape.as_mut().filter(|_| is_learnt) {
            let words = segment.calls.iter().flat_map(|call| call.words.iter());
            *bytes += size_of_val(&segment.requests[..]) + size_of_val(&segment.calls[..]);
            *bytes += words.map(<[u8]>::len).sum::<usize>();
            tape.push(segment);
        }
        self.tape.take_if(|(_, bytes)| *bytes > TAPE_BYTES);
    }

    /// Begins the next lap after the request that arrived at `latest`, if the run goes on so long.
    fn start_next_lap(&mut self, latest: Nanos) -> Result<bool> {
        let (first, last, count) = self.extent;
        // A capture of one instant shows no rate.
        if self.capture.is_cut() || last - first < MILLISECOND {
            return Ok(false);
        }
        let next = latest + (last - first) / (count - 1);
        if self.until.is_none_or(|until| next >= until) {
            return Ok(false);
        }
        if self.tape.is_none() {
            self.again = Some((self.reopen)()?);
        }
        self.position = 0;
        self.writer.start_next_lap(next - first);
        Ok(true)
    }
}

impl RequestSource for Forecast {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        let start = batch.len();
        while batch.len() == start {
            if !self.write_segment(batch)? {
                batch.append(&mut self.writer.waiting);
                if batch.len() == start && !self.start_next_lap(self.writer.latest)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        self.writer.calls.take(requests)
    }
}

impl Writer {
    fn start_next_lap(&mut self, delay: Nanos) {
        self.keys.start_next_lap(&self.application, &mut self.random);
        let novelty = self.application.patterns.iter().map(|pattern| pattern.novelty.as_ref());
        self.novelty = novelty.map(|it| it.map_or(0.0, |it| it.chance(self.keys.lap))).collect();
        (self.next_note, self.delay) = (0, delay);
    }

    fn write(&mut self, segment: &Segment, batch: &mut Vec<Request>) {
        let application = self.application.clone();
        for captured in &segment.requests {
            let (call, first_note) = (captured.call(&segment.calls), self.next_note);
            self.next_note += keys_of(captured, call).count();
            let notes = application.notes.get(first_note..self.next_note).unwrap_or(&[]);
            let note = notes.first().unwrap_or(&Note::PLAIN);
            self.latest = captured.at + self.delay;
            let copies = if self.keys.lap == 0 {
                1
            } else {
                self.keys.copies(&application, captured.key, note)
            };
            for copy in 0..copies {
                let key = captured.key.in_window(copy << 48);
                let (mut request, mut call) =
                    (Request { at: self.latest, key, ..*captured }, call.cloned());
                if self.keys.lap > 0 {
                    self.move_to_lap(&application, (&mut request, call.as_mut()), notes);
                }
                self.send(&application, (request, call), note, batch);
            }
        }
    }

    /// Writes a request with its guard, and the reactions to it.
    #[inline]
    fn send(
        &mut self,
        application: &Application,
        (mut request, call): (Request, Option<Call>),
        note: &Note,
        batch: &mut Vec<Request>,
    ) {
        let lap = usize::from(self.keys.lap > 0);
        let pattern =
            (note.node != Note::PLAIN.node).then(|| application.sequences[note.node].pattern);
        let refill = pattern.map_or(Refill::AsRead, |pattern| self.refills[pattern]);
        let reacts = matches!(refill, Refill::Learnt | Refill::Always(_));
        request.framing = note.guards[lap].filter(|_| reacts).unwrap_or(request.framing);
        if request.framing != Framing::SameCommand && !self.waiting.is_empty() {
            batch.append(&mut self.waiting);
        }
        if reacts && lap > 0 && note.tests_creation {
            // A guard looks at the key before its own command, so the write is there once for each case.
            let if_present = Request { framing: Framing::IfPresent, ..request };
            batch.push(self.with_call(if_present, call.clone()));
            request.framing = Framing::IfAbsent;
        }
        if reacts {
            self.add_reactions(application, &mut request, (note, lap), refill);
        } else if let (Refill::Never, Command::Get(read)) = (refill, &mut request.command) {
            read.refill = false;
        }
        batch.push(self.with_call(request, call));
    }

    /// Gives a request the keys, times and members of this lap.
    fn move_to_lap(
        &mut self,
        application: &Application,
        (request, call): (&mut Request, Option<&mut Call>),
        notes: &[Note],
    ) {
        let by = (self.delay / MILLISECOND) as i64;
        let now = self.started + (request.at / MILLISECOND) as i64;
        let shift = Shift { from: now - by, by };
        shift.apply(&mut request.command);
        let mut notes_left = notes.iter();
        let mut choose = |key: &mut Key| {
            if let Some(note) = notes_left.next() {
                *key = self.keys.key_for(application, (*key, note), now, &mut self.random);
            }
        };
        choose(&mut request.key);
        if let Command::Rename { to, .. } | Command::Copy { to, .. } = &mut request.command {
            choose(to);
        }
        let Some(call) = call else { return };
        if let Some((first, further)) = call.keys.split_first_mut() {
            *first = request.key;
            further.iter_mut().for_each(choose);
        }
        call.names.clear();
        let renames = notes.first().filter(|note| note.adds_members).is_some_and(|note| {
            self.random.fraction() < self.novelty[application.sequences[note.node].pattern]
        });
        let repetition =
            notes.first().map_or(Repetition::Often, |note| application.repetition(note.node));
        rewrite(call, shift, renames.then_some(self.keys.lap), repetition);
    }

    /// Adds what the client would do if the read ended otherwise than it did in production.
    fn add_reactions(
        &mut self,
        application: &Application,
        request: &mut Request,
        (note, lap): (&Note, usize),
        refill: Refill,
    ) {
        let (node, reaction) =
            (&application.sequences[note.node], &application.reactions.after[note.node as usize]);
        if let Some(tails) = reaction.on_hit.as_ref().filter(|_| note.adds_on_hit[lap]) {
            self.add_tail(application, request, tails, Framing::IfPresent);
        }
        let guard = if node.is_read() { Framing::IfAbsent } else { Framing::Then };
        match (&reaction.on_miss, refill) {
            (Some(tails), _) if note.adds_on_miss[lap] => {
                self.add_tail(application, request, tails, guard);
            }
            (None, Refill::Always(value)) if node.is_read() && node.parent.is_none() => {
                match (&application.patterns[node.pattern].creations, &mut request.command) {
                    (Some(tails), _) => self.add_tail(application, request, tails, guard),
                    (None, Command::Get(read)) => (read.refill, read.value) = (true, value),
                    (None, _) => {}
                }
            }
            _ => {}
        }
    }

    /// Follows `read` with one of `tails`, each of whose commands is drawn from its examples.
    fn add_tail(
        &mut self,
        application: &Application,
        read: &mut Request,
        tails: &Tails,
        guard: Framing,
    ) {
        let now = self.started + (read.at / MILLISECOND) as i64;
        let tail = tails.choose(self.random.bits());
        for (&node, nth) in tail.iter().zip(0..) {
            let examples = &application.sequences[node].examples;
            let example = &examples[self.random.below(examples.len() as u64) as usize];
            let (mut command, shift) =
                (example.request.command, Shift { from: example.sent, by: now - example.sent });
            shift.apply(&mut command);
            // The engine does a plain SET after a miss without a request of its own.
            if let (Command::Get(get), Command::Set { value, ttl, only_if, .. }, 1) =
                (&mut read.command, command, tail.len())
                && (guard, get.on_hit) == (Framing::IfAbsent, OnHit::Nothing)
                && only_if != Presence::Present
                && !matches!(ttl, Ttl::At(..=0))
            {
                return (get.refill, get.value, get.ttl) = (true, value, ttl);
            }
            let mut call = example.call.clone();
            if let Some(call) = &mut call {
                (call.keys[0], call.is_nested) = (read.key, false);
                rewrite(call, shift, None, application.repetition(node));
            }
            let framing = if nth == 0 { guard } else { Framing::Then };
            let request = self.with_call(Request { command, framing, ..*read }, call);
            self.waiting.push(request);
        }
    }

    fn with_call(&mut self, request: Request, call: Option<Call>) -> Request {
        let Some(call) = call else { return request };
        Request { command: self.calls.add(call), ..request }
    }
}

/// Moves the times among a call's words, and gives its members the names of a `lap`.
fn rewrite(call: &mut Call, shift: Shift, lap: Option<u64>, repetition: Repetition) {
    let has_times = reads_times(call);
    if !has_times && lap.is_none() {
        call.repetition = repetition;
        return;
    }
    let (mut words, mut members) = (Words::default(), members::added(call).peekable());
    for (at, word) in call.words.iter().enumerate() {
        let changed = match (members.next_if_eq(&at), lap) {
            (Some(_), Some(lap)) => Some(members::renamed(word, lap)),
            (None, _) if has_times && at > 1 => shift.of_word(word),
            _ => None,
        };
        words.push(changed.as_deref().unwrap_or(word));
    }
    call.words = words.into();
}

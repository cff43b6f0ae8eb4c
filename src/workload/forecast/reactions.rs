//! Tells the writes that follow only a miss, or only a hit, from those that are always sent.

use std::collections::BTreeMap;

use super::history::{BACKEND_DELAY, History, State, Visit};
use super::sequences::NodeId;
use crate::random::Weighted;
use crate::units::MILLISECOND;

/// Fewer visits than this show no habit.
const FEWEST: f64 = 3.0;

/// When a client sends a write, and the commands after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) enum When {
    #[default]
    Always,
    OnMiss,
    OnHit,
}

/// Sequences of commands, weighted by how often they were sent.
pub(super) type Tails = Weighted<Vec<NodeId>>;

/// What a client usually does after the command that opens a visit.
#[derive(Debug, Default)]
pub(super) struct Reaction {
    pub on_miss: Option<Tails>,
    pub on_hit: Option<Tails>,
}

/// The habits of all patterns, by node.
#[derive(Debug, Default)]
pub(super) struct Reactions {
    /// For the first write of each sequence.
    when: Vec<When>,
    /// For the first command of each sequence.
    pub after: Vec<Reaction>,
}

/// Visits, by what they found.
#[derive(Debug, Clone, Copy, Default)]
struct Found {
    present: f64,
    /// Those of them that came so soon after the one before that no eviction is likely between.
    surely_present: f64,
    /// Those that came so long after it that another client is unlikely to write just then.
    quiet: f64,
    absent: f64,
    unknown: f64,
    created: f64,
}

impl Found {
    fn add(&mut self, visit: &Visit, soon_ms: u32) {
        *match visit.before {
            State::Present => &mut self.present,
            State::Absent => &mut self.absent,
            State::Unknown => &mut self.unknown,
        } += 1.0;
        self.surely_present += f64::from(visit.before == State::Present && visit.gap_ms < soon_ms);
        let is_quiet = u64::from(visit.gap_ms) * MILLISECOND > BACKEND_DELAY;
        self.quiet += f64::from(visit.before == State::Present && is_quiet);
        self.created += f64::from(visit.creates());
    }

    /// The share that these are of all the visits to keys that were there.
    fn share_of_hits(self, all: Self) -> f64 {
        if all.surely_present >= 20.0 {
            self.surely_present / all.surely_present
        } else {
            self.present / all.present.max(1.0)
        }
    }
}

impl Reactions {
    pub fn learn(history: &History) -> Self {
        let sequences = &history.sequences;
        let mut found = vec![Found::default(); sequences.len()];
        let soon_ms = (history.seconds() * 100.0) as u32;
        for visit in &history.visits {
            let node = &sequences[visit.sequence];
            for counted in node.branch.into_iter().chain([node.opening]) {
                found[counted as usize].add(visit, soon_ms);
            }
        }
        let nodes = || (0..sequences.len() as NodeId).map(|id| (id, &sequences[id]));
        let mut created = vec![0.0; history.patterns.len()];
        for (id, node) in nodes().filter(|(id, node)| node.opening == *id) {
            created[node.pattern] += found[id as usize].created;
        }
        let when = nodes().map(|(id, node)| {
            let (these, all) = (found[id as usize], found[node.opening as usize]);
            let opens_with_read = sequences[node.opening].is_read();
            // After a write, only a TTL is commonly left to depend on whether the key is new.
            let alone = sequences.alone(id).map_or(0.0, |opening| found[opening as usize].present);
            let is_independent = alone > these.present / 4.0;
            let may_depend = opens_with_read || node.sets_ttl();
            match node.branch == Some(id) && may_depend {
                true if follows_misses(these, all, opens_with_read) => When::OnMiss,
                true if opens_with_read
                    && !is_independent
                    && follows_hits(these, all, created[node.pattern]) =>
                {
                    When::OnHit
                }
                _ => When::Always,
            }
        });
        let mut reactions = Self { when: when.collect(), after: Vec::new() };
        reactions.dismiss_polls(history);
        reactions.after = reactions.usual(history, &found);
        // What follows only now and then is more likely another client's write.
        for (id, node) in nodes() {
            let (when, usual) =
                (&mut reactions.when[id as usize], &reactions.after[node.opening as usize]);
            if (if *when == When::OnMiss { &usual.on_miss } else { &usual.on_hit }).is_none() {
                *when = When::Always;
            }
        }
        reactions
    }

    /// When the writes after a visit's first command are sent.
    pub fn when(&self, history: &History, visit: &Visit) -> When {
        let branch = history.sequences[visit.sequence].branch;
        branch.map_or(When::Always, |branch| self.when[branch as usize])
    }

    /// Whether a read of the pattern that misses is usually refilled.
    pub fn refills(&self, history: &History, pattern: usize) -> bool {
        self.after.iter().zip(0..).any(|(reaction, id)| {
            let node = &history.sequences[id];
            node.pattern == pattern && node.is_read() && reaction.on_miss.is_some()
        })
    }

    /// Whether keys that should have been there are refilled, far more often after a long idle time
    /// than after a short one.
    pub fn show_eviction(&self, history: &History) -> bool {
        let soon_ms = (history.seconds() * 100.0) as u32;
        // Visits and refills, of those that came soon and of the others.
        let mut counts = [(0.0, 0.0); 2];
        for visit in history.visits.iter().filter(|visit| visit.before == State::Present) {
            let opening = history.sequences[visit.sequence].opening;
            if history.sequences[opening].is_read()
                && self.after[opening as usize].on_miss.is_some()
            {
                let (visits, refills) = &mut counts[usize::from(visit.gap_ms >= soon_ms)];
                *visits += 1.0;
                *refills += f64::from(self.when(history, visit) == When::OnMiss);
            }
        }
        let [soon, late] = counts.map(|(visits, refills)| refills / f64::max(visits, 1.0));
        counts[1].1 >= 20.0 && late > 4.0 * soon
    }

    /// For each node, whether it is a refill and no other command of its pattern needs members.
    pub fn unread(&self, history: &History, is_guarded: impl Fn(&Visit) -> bool) -> Vec<bool> {
        let nodes =
            || (0..history.sequences.len() as NodeId).map(|id| (id, &history.sequences[id]));
        let is_refill = |id: NodeId| self.when[id as usize] == When::OnMiss;
        let mut needs_members = vec![false; history.patterns.len()];
        for (id, node) in
            nodes().filter(|(_, it)| it.examples[0].call.is_some() || !it.stands_alone())
        {
            needs_members[node.pattern] |= !is_refill(id);
        }
        // A refill without a guard may meet a key, whose members then matter.
        for visit in history.visits.iter().filter(|it| it.before == State::Present) {
            let node = &history.sequences[visit.sequence];
            needs_members[node.pattern] |= node.branch.is_some_and(is_refill) && !is_guarded(visit);
        }
        nodes().map(|(id, node)| is_refill(id) && !needs_members[node.pattern]).collect()
    }

    /// A client that polls for a key until another one writes it is not refilling a cache. Its
    /// first read of a key is followed by nothing, and yet that key is created soon after.
    fn dismiss_polls(&mut self, history: &History) {
        let mut counts = vec![(0.0, 0.0); history.patterns.len()];
        for visit in history.visits.iter().filter(|visit| visit.creates()) {
            if self.when(history, visit) == When::OnMiss {
                let key = &history.keys[visit.key as usize];
                let first = history.first_visit(key);
                let was_polled = !visit.is_first()
                    && first.before != State::Present
                    && !first.leaves_key
                    && u64::from(visit.gap_ms) * MILLISECOND <= 2 * BACKEND_DELAY;
                let (all, polled) = &mut counts[key.pattern as usize];
                (*all, *polled) = (*all + 1.0, *polled + f64::from(was_polled));
            }
        }
        for (when, id) in self.when.iter_mut().zip(0..) {
            let (all, polled) = counts[history.sequences[id].pattern];
            if *when == When::OnMiss && polled > all / 2.0 {
                *when = When::Always;
            }
        }
    }

    /// For each opening, what follows at least half of its misses, and of its hits.
    fn usual(&self, history: &History, found: &[Found]) -> Vec<Reaction> {
        let sequences = &history.sequences;
        let mut ends = vec![0.0; sequences.len()];
        history.visits.iter().for_each(|visit| ends[visit.sequence as usize] += 1.0);
        let mut tails: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut branches: BTreeMap<_, Found> = BTreeMap::new();
        for (id, count) in (0..).zip(ends) {
            let Some(branch) = sequences[id].branch else { continue };
            let habit = (sequences[id].opening, self.when[branch as usize]);
            if let Some(tail) = sequences.tail(branch, id).filter(|_| count > 0.0) {
                tails.entry(habit).or_default().push((tail, count));
            }
            if branch == id {
                let (sum, more) = (branches.entry(habit).or_default(), found[id as usize]);
                sum.quiet += more.quiet;
                (sum.present, sum.absent) = (sum.present + more.present, sum.absent + more.absent);
            }
        }
        let mut reaction = |opening: NodeId, when| {
            let (these, all) = (*branches.get(&(opening, when))?, found[opening as usize]);
            let is_usual = match when {
                When::OnMiss => all.absent < 10.0 || these.absent >= all.absent / 2.0,
                _ => {
                    these.present >= all.present / 2.0
                        && (all.quiet < 20.0 || these.quiet >= all.quiet / 2.0)
                }
            };
            tails.remove(&(opening, when)).filter(|_| is_usual).map(Weighted::new)
        };
        (0..sequences.len() as NodeId)
            .map(|id| Reaction {
                on_miss: reaction(id, When::OnMiss),
                on_hit: reaction(id, When::OnHit),
            })
            .collect()
    }
}

/// Whether `these` of `all` visits with one opening are what a miss leads to. After a write, such
/// as the EXPIRE that follows only a first INCR, that shows only beside visits that found the key.
fn follows_misses(these: Found, all: Found, opens_with_read: bool) -> bool {
    let share_of_misses = (these.absent + these.unknown) / (all.absent + all.unknown).max(1.0);
    these.created >= FEWEST
        && (opens_with_read || all.present >= FEWEST)
        && share_of_misses > 2.0 * these.share_of_hits(all)
}

/// The same for a hit. If no read is known to have missed, writes are taken to need a hit where the
/// pattern's keys are `created` in another way, or not at all.
fn follows_hits(these: Found, all: Found, created: f64) -> bool {
    let share = these.share_of_hits(all);
    these.present >= FEWEST
        && if all.absent >= FEWEST {
            these.absent / all.absent < share / 2.0
        } else {
            these.absent == 0.0 && (these.unknown == 0.0 || created - these.created >= FEWEST)
        }
}

//! Says how each request of the capture is to be played.

use super::choice::Sources;
use super::history::{BACKEND_DELAY, History, State, Step, Visit};
use super::model::{KeySource, Note};
use super::reactions::{Reactions, When};
use crate::command::Framing;
use crate::units::{MILLISECOND, Nanos};

/// In the first lap a command is guarded only where the guard held in production, and a reaction is
/// added only where it would not have been sent. So an unchanged server gets the capture as it is.
pub(super) fn notes(
    history: &History,
    reactions: &Reactions,
    sources: &Sources,
    evicts: Option<bool>,
) -> Vec<Note> {
    let sequences = &history.sequences;
    // Visits whose key came or went before the client's first write, so that no guard would hold.
    let mut is_disturbed = vec![false; history.visits.len()];
    let mut found = vec![false; history.visits.len()];
    for step in history.steps.iter().filter(|step| step.visit != Step::NO_VISIT) {
        let (node, visit, [before, after]) =
            (&sequences[step.node], step.visit as usize, step.presence);
        if node.parent.is_none() {
            found[visit] = before;
        }
        if node.branch.is_none_or(|branch| branch == step.node) {
            is_disturbed[visit] |= before != found[visit] || (node.is_read() && after != before);
        }
    }
    let note = |step: &Step| {
        let Some(visit) = history.visits.get(step.visit as usize) else {
            return Note::PLAIN;
        };
        let (node, last) = (&sequences[step.node], &sequences[visit.sequence]);
        let reaction = &reactions.after[node.opening as usize];
        let (is_opening, was_hit) = (step.node == node.opening, visit.before == State::Present);
        let key = match sources.of_visits[step.visit as usize] {
            KeySource::Drawn(slot) if !is_opening => KeySource::Slot(slot),
            source => source,
        };
        let Step { node: id, adds_members, .. } = *step;
        let mut note =
            Note { key, node: id, adds_members, windows_ago: visit.windows_ago, ..Note::PLAIN };
        let opens_with_read = sequences[node.opening].is_read();
        let guard = match reactions.when(history, visit) {
            When::OnMiss if !opens_with_read => Some((Framing::Then, false)),
            _ if is_disturbed[step.visit as usize] => None,
            When::OnMiss if !was_hit => Some((Framing::IfAbsent, true)),
            When::OnMiss if may_be_evicted(visit) && evicts != Some(false) => {
                Some((Framing::IfAbsent, evicts == Some(true)))
            }
            When::OnHit if was_hit => Some((Framing::IfPresent, true)),
            _ => None,
        };
        if let Some((framing, holds)) = guard.filter(|_| node.branch.is_some()) {
            let framing = if node.branch == Some(step.node) { framing } else { Framing::Then };
            // A script or a command on several keys is one command, whatever it finds.
            note.guards = [(holds && !visit.has_joined_tail).then_some(framing), Some(framing)];
        }
        if is_opening {
            let own = guard.map(|(framing, _)| framing);
            let is_bare =
                last.branch.is_none() && !(opens_with_read && is_disturbed[step.visit as usize]);
            let adds_on_miss = reaction.on_miss.is_some()
                && was_hit
                && (is_bare || own == Some(Framing::IfPresent));
            let adds_on_hit = reaction.on_hit.is_some()
                && !was_hit
                && (is_bare || own == Some(Framing::IfAbsent));
            note.adds_on_miss = [adds_on_miss && opens_with_read, adds_on_miss];
            note.adds_on_hit = [adds_on_hit; 2];
            note.tests_creation = !opens_with_read && (adds_on_miss || own.is_some());
        }
        note
    };
    let mut notes = Vec::from_iter(history.steps.iter().map(note));
    if let [only] = history.flushes[..] {
        notes[only].key = KeySource::Once;
    }
    notes
}

/// Whether a refill of a key that was last known to be there can be more than another client's write.
pub(super) fn may_be_evicted(visit: &Visit) -> bool {
    Nanos::from(visit.gap_ms) * MILLISECOND > BACKEND_DELAY
}

//! Tells the user what was learnt.

use super::model::{Application, Choice, Pattern};
use super::reactions::When;
use crate::units::Unit;
use crate::workload::counted;
use crate::workload::trace::Refill;

/// Only the busiest patterns get a line.
const MOST_SHOWN: usize = 12;

impl Application {
    /// A sentence to a line. `goes_on` is whether the traffic went on after the capture.
    pub(super) fn describe(&self, refills: &[Refill], goes_on: bool) -> Vec<String> {
        let mut lines = Vec::new();
        if self.is_dump_late {
            lines.push("the dump was taken later, so keys that this capture creates are absent at the start".to_owned());
        }
        if !self.inferred.is_empty() {
            let keys = counted(self.inferred.len() as u64, "key");
            lines.push(if self.is_dump_sampled {
                format!(
                    "{keys} that it reads are not in the sample, and are taken to have been there"
                )
            } else {
                format!("{keys} that it reads must have existed at the start, and are added")
            });
        }
        if self.is_partial {
            let requests = counted(self.notes.len() as u64, "request");
            lines.push(format!("the application is learnt from the first {requests}"));
        }
        if goes_on {
            lines.push(
                "after its end the traffic goes on at the same rates (--after-trace stop ends it)"
                    .to_owned(),
            );
        }
        let mut busy = Vec::from_iter(self.patterns.iter().zip(refills));
        busy.retain(|(pattern, _)| !pattern.habits.is_empty());
        busy.sort_by(|one, other| {
            other.0.visits_per_second().total_cmp(&one.0.visits_per_second())
        });
        let described = busy.into_iter().take(MOST_SHOWN).filter_map(|(pattern, &refill)| {
            let parts =
                [goes_on.then(|| pattern.choice_in_words()), pattern.refill_in_words(refill)];
            let parts = Vec::from_iter(parts.into_iter().flatten());
            (!parts.is_empty()).then(|| format!("{}: {}", pattern.title(), parts.join("; ")))
        });
        lines.extend(described);
        lines
    }
}

impl Pattern {
    pub(super) fn title(&self) -> String {
        match self.db {
            0 => self.name.clone(),
            db => format!("{} in database {db}", self.name),
        }
    }

    pub fn visits_per_second(&self) -> f64 {
        self.habits.iter().map(|habit| habit.per_second).sum()
    }

    fn choice_in_words(&self) -> String {
        let window = self.window.map(|it| Unit::Seconds.show(it as f64 / 1e9));
        let keys = match &self.choice {
            Choice::Same { keys } => format!("the same {}", counted(*keys, "key")),
            Choice::Population { popularity, .. } => match popularity.zipf {
                Some(..0.2) => "a fixed set of keys, about equally popular".to_owned(),
                Some(_) => "a fixed set of keys, some far more popular than others".to_owned(),
                None => "a fixed set of keys".to_owned(),
            },
            Choice::New { per_second, .. } => {
                format!("always new keys, at {}", Unit::PerSecond.show(*per_second))
            }
        };
        window.map_or(keys.clone(), |window| format!("{keys}, with new names every {window}"))
    }

    fn refill_in_words(&self, refill: Refill) -> Option<String> {
        let has = |when| self.habits.iter().any(|habit| habit.when == when);
        let words = match refill {
            Refill::AsRead => return None,
            Refill::Always(_) => "every miss is refilled",
            Refill::Never => "a miss is followed only by the trace's own writes",
            Refill::Learnt if self.is_refilled => "a miss is refilled",
            Refill::Learnt if has(When::OnHit) => {
                "written only after a hit, so a lost key stays lost"
            }
            Refill::Learnt => return None,
        };
        Some(words.to_owned())
    }
}

//! Looks for the simplest style in which each class agrees with the trace.

use enum_map::EnumMap;

use super::classes::Class;
use super::mixture::Shortfall;
use super::part::Part;
use super::styles::Style;
use super::trial::Trial;
use crate::Result;

/// The search ends for a class that moves the hit rate by less than this.
const CLOSE_ENOUGH: f64 = 0.005;
/// How often the best style is fitted again, to make up for what it got wrong.
const CORRECTIONS: u32 = 2;

/// The part of the scenario that suits each class best. All classes search side by side, so that
/// one trial serves them all.
pub(super) fn choose(trial: &Trial, classes: &[Class], requests: usize) -> Result<Vec<Part>> {
    let tolerance = CLOSE_ENOUGH.max(1.0 / (requests as f64).sqrt());
    let mut searches: Vec<_> =
        classes.iter().map(|_| Search { tolerance, ..Search::default() }).collect();
    loop {
        let offers: Vec<_> =
            searches.iter_mut().zip(classes).map(|(search, class)| search.offer(class)).collect();
        if offers.iter().all(Option::is_none) {
            return Ok(searches.iter().filter_map(Search::best_part).collect());
        }
        let parts = offers.iter().zip(&searches).filter_map(|(offer, search)| {
            offer.as_ref().map(|(_, part)| part.clone()).or_else(|| search.best_part())
        });
        let (_, outcome) = trial.run(&parts.collect::<Vec<_>>())?;
        for (id, (offer, search)) in offers.into_iter().zip(&mut searches).enumerate() {
            if let Some((style, part)) = offer {
                search.judge(
                    style,
                    part,
                    trial.error(&outcome, id),
                    trial.shortfalls(&outcome, id),
                );
            }
        }
    }
}

/// What has been found for one class.
#[derive(Default)]
struct Search {
    tolerance: f64,
    /// With its error.
    best: Option<(Part, f64)>,
    /// Each style's last error, and the sum of its shortfalls.
    tried: EnumMap<Style, Option<(f64, Vec<Shortfall>)>>,
    styles_passed: usize,
    corrections: u32,
}

impl Search {
    fn best_part(&self) -> Option<Part> {
        self.best.as_ref().map(|(part, _)| part.clone())
    }

    /// The next part to try, if it is worth going on.
    fn offer(&mut self, class: &Class) -> Option<(Style, Part)> {
        if self.best.as_ref().is_some_and(|&(_, error)| error <= self.tolerance) {
            return None;
        }
        for (style, _) in self.tried.iter().skip(self.styles_passed) {
            self.styles_passed += 1;
            if let Some(part) = style.fit(class, &[]) {
                return Some((style, part));
            }
        }
        self.corrections += 1;
        let tried = self.tried.iter().filter_map(|(style, result)| Some((style, result.as_ref()?)));
        let flexible =
            tried.filter(|(style, _)| style.is_flexible() && self.corrections <= CORRECTIONS);
        let (style, (_, shortfalls)) = flexible.min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0))?;
        Some((style, style.fit(class, shortfalls)?))
    }

    fn judge(&mut self, style: Style, part: Part, error: f64, mut shortfalls: Vec<Shortfall>) {
        let earlier = self.tried[style].iter().flat_map(|(_, earlier)| earlier);
        shortfalls.iter_mut().zip(earlier).for_each(|(new, old)| new.1 += old.1);
        self.tried[style] = Some((error, shortfalls));
        // A more involved part has to be clearly better.
        if self.best.as_ref().is_none_or(|&(_, least)| error + self.tolerance / 2.0 < least) {
            self.best = Some((part, error));
        }
    }
}

//! Searches for the simplest model of each class that agrees with the trace.

use enum_map::EnumMap;

use super::class_model::ClassModel;
use super::classes::Class;
use super::comparison::TraceComparison;
use super::mixture::Shortfall;
use super::styles::ModelStyle;
use crate::Result;

/// A class's search ends once its error in the overall hit rate is below this.
const CLOSE_ENOUGH: f64 = 0.005;
/// How often the best style is fitted again, to make up for what it got wrong.
const CORRECTIONS: u32 = 2;

/// The best model of each class. All classes are searched together, so that one set of simulations
/// tests a candidate of each.
pub(super) fn choose(
    comparison: &TraceComparison,
    classes: &[Class],
    requests: usize,
) -> Result<Vec<ClassModel>> {
    let tolerance = CLOSE_ENOUGH.max(1.0 / (requests as f64).sqrt());
    let mut searches: Vec<_> =
        classes.iter().map(|_| Search { tolerance, ..Search::default() }).collect();
    loop {
        let candidates: Vec<_> = searches
            .iter_mut()
            .zip(classes)
            .map(|(search, class)| search.candidate(class))
            .collect();
        if candidates.iter().all(Option::is_none) {
            return Ok(searches.iter().filter_map(Search::best_model).collect());
        }
        let models = candidates.iter().zip(&searches).filter_map(|(candidate, search)| {
            candidate.as_ref().map(|(_, model)| model.clone()).or_else(|| search.best_model())
        });
        let (_, reads_by_limit) = comparison.run(&models.collect::<Vec<_>>())?;
        for (id, (candidate, search)) in candidates.into_iter().zip(&mut searches).enumerate() {
            if let Some((style, model)) = candidate {
                search.record_result(
                    style,
                    model,
                    comparison.error(&reads_by_limit, id),
                    comparison.shortfalls(&reads_by_limit, id),
                );
            }
        }
    }
}

/// What has been found for one class.
#[derive(Default)]
struct Search {
    tolerance: f64,
    /// The best model so far, and its error.
    best: Option<(ClassModel, f64)>,
    /// Each style's last error, and the sum of its shortfalls.
    tried: EnumMap<ModelStyle, Option<(f64, Vec<Shortfall>)>>,
    styles_tried: usize,
    corrections: u32,
}

impl Search {
    fn best_model(&self) -> Option<ClassModel> {
        self.best.as_ref().map(|(model, _)| model.clone())
    }

    /// The next model to try, if it is worth going on.
    fn candidate(&mut self, class: &Class) -> Option<(ModelStyle, ClassModel)> {
        if self.best.as_ref().is_some_and(|&(_, error)| error <= self.tolerance) {
            return None;
        }
        for (style, _) in self.tried.iter().skip(self.styles_tried) {
            self.styles_tried += 1;
            if let Some(model) = style.fit(class, &[]) {
                return Some((style, model));
            }
        }
        self.corrections += 1;
        let tried = self.tried.iter().filter_map(|(style, result)| Some((style, result.as_ref()?)));
        let flexible =
            tried.filter(|(style, _)| style.is_flexible() && self.corrections <= CORRECTIONS);
        let (style, (_, shortfalls)) = flexible.min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0))?;
        Some((style, style.fit(class, shortfalls)?))
    }

    fn record_result(
        &mut self,
        style: ModelStyle,
        model: ClassModel,
        error: f64,
        mut shortfalls: Vec<Shortfall>,
    ) {
        let earlier = self.tried[style].iter().flat_map(|(_, earlier)| earlier);
        shortfalls.iter_mut().zip(earlier).for_each(|(new, old)| new.1 += old.1);
        self.tried[style] = Some((error, shortfalls));
        // A more complex model has to be clearly better.
        if self.best.as_ref().is_none_or(|&(_, least)| error + self.tolerance / 2.0 < least) {
            self.best = Some((model, error));
        }
    }
}

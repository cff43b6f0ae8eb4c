//! Tries the remedies that apply to a scenario, ranks them, and picks those to apply together.

mod effects;
mod page;
mod trials;
mod wording;

use std::collections::BTreeMap;

use serde::Serialize;

use self::effects::Effects;
use self::trials::{Trial, Trials};
use crate::engine::Strategies;
use crate::report::{Finding, Overview, Place, Remedy, ScenarioInfo};
use crate::scenario::Scenario;
use crate::study::Results;
use crate::{Error, Result};

/// More changes at once than this are no longer advice.
const MOST_TOGETHER: usize = 3;
/// The remedies that are tried on top of the best one.
const MOST_ADDITIONS: usize = 4;

/// Makes all the runs of a scenario.
pub type Simulator<'a> = &'a dyn Fn(&Scenario) -> Result<Results>;

/// What trying the remedies has shown.
pub struct Advice<'a> {
    info: &'a ScenarioInfo,
    baseline: &'a Results,
    /// The swept values that the baseline has.
    start: Vec<(String, String)>,
    findings: Vec<Finding>,
    /// The best first.
    tried: Vec<Tried>,
    /// The remedies whose runs were refused, and why.
    refused: Vec<(Remedy, String)>,
    plan: Option<Plan>,
}

/// One remedy, by itself.
#[derive(Serialize)]
struct Tried {
    #[serde(flatten)]
    remedy: Remedy,
    #[serde(flatten)]
    effects: Effects,
    verdict: Verdict,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Worthwhile,
    /// It gains, but not clearly more than it costs.
    TradeOff,
    NoGain,
}

/// The remedies to apply, and what they do together.
struct Plan {
    remedies: Vec<Remedy>,
    trial: Trial,
    effects: Effects,
    /// Those that are worthwhile alone, but add too little to these.
    redundant: Vec<Remedy>,
}

/// Reduces a scenario's sweep to the first combination that a real server can be set to, and gives
/// that combination.
pub fn choose_start(
    scenario: &mut Scenario,
    strategies: &Strategies,
) -> Result<Vec<(String, String)>> {
    let points = scenario.points_checked_by(&|settings| strategies.check(settings))?;
    let info = ScenarioInfo::new(scenario, &points, strategies);
    let real = info.points.iter().position(|it| it.is_real()).ok_or_else(|| {
        let first = &info.points[0];
        Error::input(format!(
            "advice is for real servers, and none has expiration={} with maxmemory-policy={}; \
             give `--set expiration=combined`, and a policy of Redis such as allkeys-lru",
            first.expiration, first.policy
        ))
    })?;
    let start = Vec::from_iter(scenario.swept().into_iter().zip(points[real].labels.clone()));
    for (name, value) in &start {
        scenario.set(name, value)?;
    }
    Ok(start)
}

impl<'a> Advice<'a> {
    /// Tries the remedies on a scenario without a sweep, whose own runs are the `baseline`.
    pub fn find(
        scenario: &Scenario,
        start: Vec<(String, String)>,
        (info, baseline): (&'a ScenarioInfo, &'a Results),
        simulator: Simulator,
    ) -> Result<Self> {
        let overview = Overview::new(info, baseline);
        let remedies = overview.remedies();
        let mut trials = Trials::new(scenario, &info.points[0], baseline, simulator);
        trials.run(remedies.iter().map(|remedy| Trial::of([remedy])))?;

        let (mut tried, mut refused) = (Vec::new(), Vec::new());
        for remedy in remedies {
            let trial = Trial::of([&remedy]);
            match trials.effects(&trial.baseline(), &trial) {
                Ok(effects) => {
                    tried.push(Tried { verdict: judge(&remedy, &effects), remedy, effects })
                }
                Err(reason) => refused.push((remedy, reason)),
            }
        }
        tried.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(b.score().total_cmp(&a.score())));
        let plan = Plan::find(&tried, &mut trials)?;
        Ok(Self { info, baseline, start, findings: overview.findings, tried, refused, plan })
    }

    /// The contents of `advice.json`.
    pub fn json(&self) -> serde_json::Value {
        let plan = self.plan.as_ref().map(|plan| {
            serde_json::json!({
                "remedies": plan.remedies,
                "set": plan.trial.set,
                "duration_s": plan.trial.duration_s,
                "redis_conf": plan.redis_conf(),
                "improves": plan.effects.improves,
                "worsens": plan.effects.worsens,
            })
        });
        let refused = self.refused.iter().map(|(remedy, reason)| {
            serde_json::json!({ "words": remedy.words, "set": remedy.set, "reason": reason })
        });
        serde_json::json!({
            "format": 1,
            "scenario": self.info.name,
            "swept_values": BTreeMap::from_iter(self.start.iter().cloned()),
            "answer": self.answer(),
            "recommended": plan,
            "tried": self.tried,
            "not_tried": Vec::from_iter(refused),
            "findings": self.findings,
            "doubts": self.doubts(),
        })
    }
}

/// The work that a remedy takes, on the scale of gains and costs.
fn effort(remedy: &Remedy) -> f64 {
    match remedy.place {
        Place::Config | Place::Simulation => 0.0,
        Place::Application => 0.02,
        Place::Deployment => 0.1,
    }
}

fn judge(remedy: &Remedy, effects: &Effects) -> Verdict {
    /// A smaller gain is no reason to touch a server.
    const LEAST_GAIN: f64 = 0.05;
    if effects.gain < LEAST_GAIN {
        Verdict::NoGain
    } else if effects.gain >= 2.0 * (effects.cost + effort(remedy)) && !remedy.is_temporary {
        Verdict::Worthwhile
    } else {
        Verdict::TradeOff
    }
}

impl Tried {
    fn score(&self) -> f64 {
        self.effects.gain - self.effects.cost - effort(&self.remedy)
    }
}

impl Plan {
    /// The best remedy, and each next one that is still worthwhile on top of those before it.
    fn find(tried: &[Tried], trials: &mut Trials) -> Result<Option<Self>> {
        let mut worthwhile = tried.iter().filter(|it| it.verdict == Verdict::Worthwhile);
        let Some(Tried { remedy, effects, .. }) = worthwhile.next() else { return Ok(None) };
        let (remedies, effects) = (vec![remedy.clone()], effects.clone());
        let mut plan =
            Self { trial: Trial::of(&remedies), remedies, effects, redundant: Vec::new() };
        let mut additions = 0;
        for Tried { remedy, .. } in worthwhile {
            if plan.remedies.len() == MOST_TOGETHER || additions == MOST_ADDITIONS {
                break;
            } else if plan.remedies.iter().any(|it| it.kind == remedy.kind) {
                continue;
            }
            additions += 1;
            let with = Trial::of(plan.remedies.iter().chain([remedy]));
            let without = Trial { duration_s: with.duration_s, ..plan.trial.clone() };
            trials.run([with.clone(), without.clone()])?;
            match (trials.effects(&without, &with), trials.effects(&with.baseline(), &with)) {
                (Ok(added), Ok(all)) if judge(remedy, &added) == Verdict::Worthwhile => {
                    plan.remedies.push(remedy.clone());
                    (plan.trial, plan.effects) = (with, all);
                }
                (Ok(_), _) => plan.redundant.push(remedy.clone()),
                (Err(_), _) => {}
            }
        }
        Ok(Some(plan))
    }

    fn redis_conf(&self) -> Vec<String> {
        self.remedies.iter().flat_map(|remedy| remedy.redis_conf.iter().cloned()).collect()
    }
}

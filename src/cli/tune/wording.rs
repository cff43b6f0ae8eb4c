//! A search and its answer in words.

use crate::check::{Bound, MEMORY_NEEDED, MetricValue, NO_SNAPSHOT};
use crate::report::text::{TextTable, list, paragraph};
use crate::tune::{DeadlineCoverage, GoalResult, Trial, TuneRequest, TuneResult};
use crate::units::{Unit, exact_span};

/// The table of what was tried, the answer and its caveats.
pub fn report(request: &TuneRequest, result: &TuneResult, caveats: &[String]) -> String {
    let caveats = caveats.iter().map(|it| format!("\n{}", paragraph("- ", it)));
    let (table, verdict) = (table(request, result).terminal(), verdict(request, result));
    format!("{table}\n\n{}{}", paragraph("", &verdict), String::from_iter(caveats))
}

fn table(request: &TuneRequest, result: &TuneResult) -> TextTable {
    let goals = request.goals.iter().map(Bound::to_string);
    let titles = [request.range.name.clone(), "Goals".to_owned(), "Seeds".to_owned()];
    let mut table = TextTable::new(titles.into_iter().chain(goals), 3);
    for trial in &result.trials {
        let outcome = match (trial.is_met(), trial.coverage) {
            (_, DeadlineCoverage::Beyond) => "not judged",
            (true, _) => "met",
            (false, DeadlineCoverage::Lengthened(_)) => "missed in a longer run",
            (false, _) if is_met_on_average(request, trial) => "within the noise",
            (false, _) => "missed",
        };
        let fresh = if trial.is_confirmation { " fresh" } else { "" };
        let seeds = format!("{}{fresh}", trial.seed_count());
        let goal_results =
            request.goals.iter().zip(&trial.goal_results).map(|(goal, it)| show(goal, it));
        let start = [request.range.text(trial.value), outcome.to_owned(), seeds];
        table.push(start.into_iter().chain(goal_results));
    }
    table
}

fn is_met_on_average(request: &TuneRequest, trial: &Trial) -> bool {
    request
        .goals
        .iter()
        .zip(&trial.goal_results)
        .all(|(goal, goal_result)| goal.is_met_by(goal_result.mean))
}

fn show(goal: &Bound, goal_result: &GoalResult) -> String {
    goal_result.mean.show_within(goal.metric.unit, goal_result.margin)
}

fn verdict(request: &TuneRequest, result: &TuneResult) -> String {
    let (range, choice) = (&request.range, result.choice());
    let goal_results = |trial: &Trial| {
        let goals = request.goals.iter().zip(&trial.goal_results);
        let goal_results =
            goals.map(|(goal, it)| format!("{} is {}", goal.metric_text, show(goal, it)));
        list(&Vec::from_iter(goal_results), usize::MAX)
    };
    let (name, seeds) = (&range.name, choice.seed_count());
    let goals = if request.goals.len() == 1 { "the goal" } else { "the goals" };
    let (value, found) = (range.text(choice.value), goal_results(choice));
    if !choice.is_met() {
        let (low, high) = (range.text(range.low), range.text(range.high));
        return format!(
            "No {name} that was tried from {low} to {high} meets {goals}. The closest is \
             {name}={value}: on {seeds} fresh seeds, {found}."
        );
    }
    let next = match result.runner_up(range) {
        Some(next) => format!("At {}, {}.", range.text(next.value), goal_results(next)),
        None if range.prefers_largest => {
            "That is the high end of the range, so more may do.".into()
        }
        None => "That is the low end of the range, so less may do; --largest searches from the \
                 other end."
            .into(),
    };
    let best = if range.prefers_largest { "largest" } else { "smallest" };
    format!(
        "{name}={value} is the {best} that meets {goals}: on {seeds} fresh seeds, {found}. {next}"
    )
}

/// What the reader should know before acting on the answer.
pub fn caveats(request: &TuneRequest, result: &TuneResult) -> Vec<String> {
    let (range, choice) = (&request.range, result.choice());
    let mut caveats = Vec::new();
    let mut add = |applies: bool, text: &str| caveats.extend(applies.then(|| text.to_owned()));
    let any = |test: fn(&Trial) -> bool| result.trials.iter().any(test);
    let any_figure = |test: fn(MetricValue) -> bool| {
        choice.goal_results.iter().any(|it| !it.is_met && test(it.mean))
    };

    if let DeadlineCoverage::Lengthened(end) = choice.coverage {
        let end = exact_span(end);
        add(
            true,
            &format!("It moves expire times past the end, so it was also tried in a run of {end}."),
        );
    }
    add(
        any(|trial| matches!(trial.coverage, DeadlineCoverage::Lengthened(_)) && !trial.is_met()),
        "Some values met the goals only because they moved expire times past the end of the run.",
    );
    add(
        any(|trial| trial.coverage == DeadlineCoverage::Beyond),
        "Some values move expire times too far past the end to be judged; lengthen `duration`.",
    );
    let (safer, bolder) = if range.prefers_largest { ("Less", "more") } else { ("More", "less") };
    let mut later = result.trials.iter().skip_while(|trial| trial.value != choice.value).skip(1);
    if let Some(miss) = later.find(|it| choice.is_met() && !is_met_on_average(request, it)) {
        add(
            true,
            &format!("{safer} is not always better: {} misses again.", range.text(miss.value)),
        );
    }
    add(
        !choice.is_met()
            && choice.coverage != DeadlineCoverage::Beyond
            && is_met_on_average(request, choice),
        "Its mean meets the goals, but by less than the noise; more --repeats may settle it.",
    );
    add(
        result.is_on_plateau(range),
        &format!(
            "The metric changes less here than it does from seed to seed, so somewhat {bolder} may \
             do, and a single run may miss."
        ),
    );
    add(
        any_figure(|mean| matches!(mean, MetricValue::AtLeast(_))),
        "Expired keys that are still in memory at the end make the lag a lower bound, which cannot meet `<=`. Try a \
         goal on `expired_on_time_rate`.",
    );
    add(any_figure(|mean| mean == MetricValue::Empty), "An empty value meets no goal.");
    caveats.extend(machine_memory(request, choice));
    caveats
}

/// What an answer about memory means for the machine.
fn machine_memory(request: &TuneRequest, choice: &Trial) -> Option<String> {
    let has_goal = |test: fn(&Bound) -> bool| request.goals.iter().any(test);
    if has_goal(|goal| goal.metric.name == MEMORY_NEEDED) {
        return (!choice.has_snapshot).then(|| NO_SNAPSHOT.to_owned());
    }
    if !request.range.is_limit() && !has_goal(|goal| goal.metric.unit == Unit::Bytes) {
        return None;
    }
    Some(match choice.memory_needed.map(|bytes| Unit::Bytes.show(bytes)) {
        Some(needed) if choice.has_snapshot => {
            format!("At that value the server needs {needed} of RAM, bgsave included.")
        }
        Some(needed) => format!(
            "At that value the server needs {needed} of RAM. No bgsave ran, and one would add to that."
        ),
        None => {
            "Memory here is `used_memory`. Under libc's allocator, fragmentation and the pages \
                 that a fork copies are left out, so the machine needs more."
                .to_owned()
        }
    })
}

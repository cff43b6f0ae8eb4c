//! A search and its answer in words.

use crate::check::{Bound, Reading};
use crate::report::text::{TextTable, list, paragraph};
use crate::tune::{Answer, Figure, Horizon, Question, Trial};
use crate::units::{Unit, exact_span};

/// The table of what was tried, the answer and its caveats.
pub fn report(question: &Question, answer: &Answer) -> String {
    let caveats =
        caveats(question, answer).into_iter().map(|it| format!("\n{}", paragraph("- ", &it)));
    let (table, verdict) = (table(question, answer).terminal(), verdict(question, answer));
    format!("{table}\n\n{}{}", paragraph("", &verdict), String::from_iter(caveats))
}

fn table(question: &Question, answer: &Answer) -> TextTable {
    let goals = question.goals.iter().map(Bound::to_string);
    let titles = [question.range.name.clone(), "Goals".to_owned(), "Seeds".to_owned()];
    let mut table = TextTable::new(titles.into_iter().chain(goals), 3);
    for trial in &answer.trials {
        let outcome = match (trial.is_met(), trial.horizon) {
            (_, Horizon::Beyond) => "not judged",
            (true, _) => "met",
            (false, Horizon::Lengthened(_)) => "missed in a longer run",
            (false, _) if is_met_on_average(question, trial) => "within the noise",
            (false, _) => "missed",
        };
        let fresh = if trial.is_confirmation { " fresh" } else { "" };
        let seeds = format!("{}{fresh}", trial.seed_count());
        let figures = question.goals.iter().zip(&trial.figures).map(|(goal, it)| show(goal, it));
        let start = [question.range.text(trial.value), outcome.to_owned(), seeds];
        table.push(start.into_iter().chain(figures));
    }
    table
}

fn is_met_on_average(question: &Question, trial: &Trial) -> bool {
    question.goals.iter().zip(&trial.figures).all(|(goal, figure)| goal.is_met_by(figure.mean))
}

fn show(goal: &Bound, figure: &Figure) -> String {
    figure.mean.show_within(goal.metric.unit, figure.margin)
}

fn verdict(question: &Question, answer: &Answer) -> String {
    let (range, choice) = (&question.range, answer.choice());
    let figures = |trial: &Trial| {
        let goals = question.goals.iter().zip(&trial.figures);
        let figures = goals.map(|(goal, it)| format!("{} is {}", goal.subject, show(goal, it)));
        list(&Vec::from_iter(figures), usize::MAX)
    };
    let (name, seeds) = (&range.name, choice.seed_count());
    let goals = if question.goals.len() == 1 { "the goal" } else { "the goals" };
    let (value, found) = (range.text(choice.value), figures(choice));
    if !choice.is_met() {
        let (low, high) = (range.text(range.low), range.text(range.high));
        return format!(
            "No {name} that was tried from {low} to {high} meets {goals}. The closest is \
             {name}={value}: on {seeds} fresh seeds, {found}."
        );
    }
    let below = match answer.runner_up(range) {
        Some(below) => format!("At {}, {}.", range.text(below.value), figures(below)),
        None => "That is the low end of the range, so less may do.".to_owned(),
    };
    format!(
        "{name}={value} is the smallest that meets {goals}: on {seeds} fresh seeds, {found}. {below}"
    )
}

/// What the reader should know before acting on the answer.
pub fn caveats(question: &Question, answer: &Answer) -> Vec<String> {
    let (range, choice) = (&question.range, answer.choice());
    let mut caveats = Vec::new();
    let mut add = |applies: bool, text: &str| caveats.extend(applies.then(|| text.to_owned()));
    let any = |test: fn(&Trial) -> bool| answer.trials.iter().any(test);
    let any_figure =
        |test: fn(Reading) -> bool| choice.figures.iter().any(|it| !it.is_met && test(it.mean));

    if let Horizon::Lengthened(end) = choice.horizon {
        let end = exact_span(end);
        add(
            true,
            &format!("It moves deadlines past the end, so it was also held to a run of {end}."),
        );
    }
    add(
        any(|trial| matches!(trial.horizon, Horizon::Lengthened(_)) && !trial.is_met()),
        "Some values met the goals only because they moved deadlines past the end of the run.",
    );
    add(
        any(|trial| trial.horizon == Horizon::Beyond),
        "Some values move deadlines too far past the end to be judged; lengthen `duration`.",
    );
    let mut above = answer.trials.iter().filter(|trial| trial.value > choice.value);
    if let Some(miss) = above.find(|it| choice.is_met() && !is_met_on_average(question, it)) {
        add(true, &format!("More is not always better: {} misses again.", range.text(miss.value)));
    }
    add(
        !choice.is_met()
            && choice.horizon != Horizon::Beyond
            && is_met_on_average(question, choice),
        "Its mean meets the goals, but by less than the noise; more --repeats may settle it.",
    );
    add(
        answer.is_on_plateau(range),
        "The metric changes less here than it does from seed to seed, so somewhat less may do, \
         and a single run may miss.",
    );
    add(
        any_figure(|mean| matches!(mean, Reading::AtLeast(_))),
        "Keys still stale at the end make the lag a lower bound, which cannot meet `<=`. Try a \
         goal on `expired_on_time_rate`.",
    );
    add(any_figure(|mean| mean == Reading::Empty), "An empty value meets no goal.");
    add(
        range.is_limit() || question.goals.iter().any(|goal| goal.metric.unit == Unit::Bytes),
        "Memory here is `used_memory`. It leaves out fragmentation and the pages that a fork \
         copies, so the machine needs more.",
    );
    caveats
}

//! A change that may help, as data: a finding prints it, and `sim advise` runs it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::report::text::{capitalized, shell_word};
use crate::units::{SECOND, exact_span};

/// One change to a server or an application.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Remedy {
    /// What to do, as an instruction in lower case.
    pub words: String,
    /// The same in a few words, for a table.
    pub label: String,
    /// Remedies of one kind exclude each other.
    #[serde(skip)]
    pub kind: String,
    /// Where the change is made.
    pub place: Place,
    /// The names and values for `--set` that simulate it. Empty if none do.
    pub set: BTreeMap<String, String>,
    /// How long a run must be to show its whole effect, if the scenario's is too short.
    pub duration_s: Option<u64>,
    /// The lines for redis.conf.
    pub redis_conf: Vec<String>,
    /// A risk that no figure of a run shows.
    pub caveat: Option<String>,
    /// Whether the trouble would come back after the run, so that it is no cure.
    pub is_temporary: bool,
    /// The column of summary.csv that it should improve.
    pub metric: Option<&'static str>,
    /// The key group whose row of groups.csv has that figure, if it is not the whole server's.
    pub group: Option<String>,
}

/// Where a remedy is applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In redis.conf.
    #[default]
    Config,
    /// In the code that uses the server.
    Application,
    /// In what is installed or how it is operated.
    Deployment,
    /// Only in the scenario: no server has such a setting.
    Simulation,
}

impl Remedy {
    /// One that no setting simulates.
    pub(super) fn in_words(place: Place, words: impl Into<String>) -> Self {
        let words = words.into();
        Self { label: words.clone(), kind: words.clone(), words, place, ..Self::default() }
    }

    /// The same, judged by this metric.
    pub(super) fn improving(self, metric: &'static str) -> Self {
        Self { metric: Some(metric), ..self }
    }

    pub(super) fn with_caveat(self, caveat: Option<impl Into<String>>) -> Self {
        Self { caveat: caveat.map(Into::into), ..self }
    }

    /// Whether a run can try it, and a real server can have it.
    pub fn can_be_tried(&self) -> bool {
        !self.set.is_empty() && self.place != Place::Simulation
    }

    /// The options of a run that simulate it.
    pub fn options(&self) -> String {
        set_options(&self.set, self.duration_s)
    }

    /// What it is for, to tell it from remedies with another purpose.
    fn purpose(&self) -> Option<&'static str> {
        Some(match self.metric? {
            "stale_bytes_peak" => "for a lower peak of stale memory",
            "stale_bytes_mean" => "to free memory sooner",
            "stall_expiry_ms" => "for shorter stalls",
            _ => return None,
        })
    }
}

/// `--set` for each name, and for the duration.
pub fn set_options(set: &BTreeMap<String, String>, duration_s: Option<u64>) -> String {
    let duration = duration_s.map(|it| format!("duration={}", exact_span(it * SECOND)));
    let all = set.iter().map(|(name, value)| format!("{name}={value}")).chain(duration);
    Vec::from_iter(all.map(|it| format!("--set {}", shell_word(&it)))).join(" ")
}

/// The remedies as sentences, each after a space, with the options that simulate them.
pub(super) fn sentences(remedies: &[Remedy]) -> String {
    let mut text = String::new();
    for (at, remedy) in remedies.iter().enumerate() {
        let other = remedy.purpose().filter(|&it| at > 0 && remedies[at - 1].purpose() != Some(it));
        let words = match other {
            Some(purpose) => format!("{purpose}, {}", remedy.words),
            None if at > 0 => format!("or {}", remedy.words),
            None => remedy.words.clone(),
        };
        let options =
            if remedy.set.is_empty() { String::new() } else { format!(" ({})", remedy.options()) };
        let caveat = remedy.caveat.as_ref().map(|it| format!("; {it}")).unwrap_or_default();
        text += &format!(" {}{options}{caveat}.", capitalized(&words));
    }
    text
}

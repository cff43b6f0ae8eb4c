//! Words patterns as short, distinct labels that are safe to show anywhere.

use super::matcher::Part;

/// A longer label is cut short where no other begins like it.
const LONG: usize = 48;
/// A label that is cut short keeps at least this many bytes.
const SHORTEST_CUT: usize = 32;

/// A label for each pattern.
pub(super) fn labels(patterns: &[&[Part]]) -> Vec<String> {
    let whole: Vec<_> = patterns.iter().map(|parts| spell(parts)).collect();
    let mut labels: Vec<String> = Vec::new();
    for label in &whole {
        let is_own = |start: &&str| whole.iter().filter(|it| it.starts_with(start)).count() == 1;
        let cuts = label.match_indices([':', '.', '/']).map(|(at, _)| &label[..=at]);
        let cut = cuts.filter(|start| start.len() >= SHORTEST_CUT).find(is_own);
        let short = match cut.filter(|start| label.len() > LONG.max(start.len())) {
            Some(start) => format!("{start}*"),
            None => label.clone(),
        };
        let numbered = (2..).map(|number| format!("{short} ({number})"));
        labels.extend([short.clone()].into_iter().chain(numbered).find(|it| !labels.contains(it)));
    }
    labels
}

/// A label that comes from a file, made as safe as the others. Theirs stay as they are.
pub(super) fn given(label: &[u8]) -> String {
    let mut safe = String::new();
    for character in String::from_utf8_lossy(label).chars() {
        safe.push(if character == '*' { character } else { shown(character, safe.is_empty()) });
    }
    safe
}

fn shown(character: char, is_first: bool) -> char {
    // A spreadsheet or a shell would act on the others.
    let allowed = if is_first { ":._/{[" } else { ":._/{}[]()|#@=+-~ " };
    if character.is_alphanumeric() || allowed.contains(character) { character } else { '?' }
}

fn spell(parts: &[Part]) -> String {
    let mut label = String::new();
    for part in parts {
        match part {
            // `*.*` and `*-*` are one value to a reader, and so is `:*` at the start.
            Part::Wildcard(_) if label.ends_with("*.") || label.ends_with("*-") => _ = label.pop(),
            Part::Wildcard(_) if label == ":" => label = "*".to_owned(),
            Part::Wildcard(_) => label.push('*'),
            Part::Text(text) => {
                for character in String::from_utf8_lossy(text).chars() {
                    label.push(shown(character, label.is_empty()));
                }
            }
        }
    }
    label
}

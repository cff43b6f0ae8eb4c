//! Tables and paragraphs for the terminal and for Markdown, in which users' text stays text.

mod table;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub use self::table::TextTable;

/// The columns that terminal output keeps within.
pub(crate) const TERMINAL_WIDTH: usize = 100;

/// The text on one line, without the characters that steer a terminal or that XML forbids.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// The text cut to `width` terminal columns, with an ellipsis if anything is lost.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let kept = text.chars().take_while(|c| {
        used += c.width().unwrap_or(1);
        used < width
    });
    kept.chain(['…']).collect()
}

/// A paragraph broken to fit the terminal. `bullet` starts it, and later lines hang under it.
pub(crate) fn paragraph(bullet: &str, text: &str) -> String {
    let indent = bullet.width();
    let (mut wrapped, mut column) = (bullet.to_owned(), indent);
    // Chinese has no spaces, and may break after any character. A number stays with its unit
    // and a flag with its whole value.
    let mut last_word = String::new();
    let may_break = |character: char| {
        let binds = last_word.starts_with("--") || last_word.parse::<f64>().is_ok();
        if character == ' ' {
            last_word.clear()
        } else {
            last_word.push(character)
        }
        (character == ' ' && !binds)
            || (character.width() == Some(2) && !last_word.contains(['.', '=']))
    };
    for word in printable(text).split_inclusive(may_break) {
        if column > indent && column + word.trim_end().width() > TERMINAL_WIDTH {
            wrapped = format!("{}\n{:indent$}", wrapped.trim_end(), "");
            column = indent;
        }
        wrapped += word;
        column += word.width();
    }
    wrapped
}

/// The text, escaped so that Markdown shows it as it is.
pub(crate) fn markdown_text(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &character) in characters.iter().enumerate() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if is_letter(at.wrapping_sub(1)) && is_letter(at + 1) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character]);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// The parts of a sentence, each with whether it stood between backticks. If they do not pair up,
/// one is from a user's name, and all is plain text.
pub(crate) fn code_spans(text: &str) -> Vec<(bool, &str)> {
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return vec![(false, text)];
    }
    [false, true].into_iter().cycle().zip(text.split('`')).collect()
}

/// A sentence as Markdown, in which only what stands between backticks is markup.
pub(crate) fn markdown_prose(text: &str) -> String {
    let span = |(is_code, text): (bool, &str)| match is_code {
        // Not every viewer keeps HTML out of a code span.
        true if text.contains('<') => format!("<code>{}</code>", markdown_text(text)),
        true => format!("`{}`", printable(text)),
        false => markdown_text(text),
    };
    code_spans(text).into_iter().map(span).collect()
}

/// The text as one word of a shell command, quoted only if it must be.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=.,/:@%".contains(c);
    let quoted =
        shlex::try_quote(text).ok().filter(|_| text.is_empty() || !text.chars().all(is_plain));
    quoted.map_or_else(|| text.to_owned(), String::from)
}

/// The text with its first letter as a capital.
pub(crate) fn capitalized(text: &str) -> String {
    let mut text = text.to_owned();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}

/// `a`, `a and b`, or `a, b and c`; beyond `most` items, the rest are counted.
pub(crate) fn list(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > most => {
            format!("{} and {} more", items[..most - 1].join(", "), items.len() + 1 - most)
        }
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_cell_stays_text() {
        assert_eq!(markdown_text("<b>|_a_b [x]"), r"&lt;b&gt;\|\_a_b \[x\]");
    }

    #[test]
    fn only_paired_backticks_make_code() {
        assert_eq!(markdown_prose("*a* `--ttl a:*=1h`."), r"\*a\* `--ttl a:*=1h`.");
        assert_eq!(markdown_prose("`<b>`"), "<code>&lt;b&gt;</code>");
        assert_eq!(markdown_prose("a` and `hz`"), r"a\` and \`hz\`");
    }

    #[test]
    fn paragraphs_fit_the_terminal_with_or_without_spaces() {
        for text in ["word ".repeat(60), "会话".repeat(90)] {
            let wrapped = paragraph("- ", &text);
            assert!(wrapped.lines().all(|line| line.trim_end().width() <= TERMINAL_WIDTH));
            assert_eq!(wrapped.replace(['-', ' ', '\n'], ""), text.replace(' ', ""));
        }
    }
}

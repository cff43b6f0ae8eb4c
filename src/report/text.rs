//! Tables and paragraphs for the terminal and for Markdown, in which users' text stays text.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The columns that terminal output keeps within.
pub const TERMINAL_WIDTH: usize = 100;

const GAP: &str = "  ";

/// A table of text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TextTable {
    /// The columns' titles.
    pub header: Vec<String>,
    /// The cells, a row at a time; each row is as long as the header.
    pub rows: Vec<Vec<String>>,
    /// How many columns at the left hold names. The others hold figures and align right.
    pub name_columns: usize,
}

impl TextTable {
    /// A table without rows.
    pub fn new(header: impl IntoIterator<Item = impl ToString>, name_columns: usize) -> Self {
        let header = header.into_iter().map(|title| title.to_string()).collect();
        Self { header, rows: Vec::new(), name_columns }
    }

    /// Adds a row.
    pub fn push(&mut self, row: impl IntoIterator<Item = impl ToString>) {
        self.rows.push(row.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// The columns that it takes in a terminal.
    pub fn width(&self) -> usize {
        self.widths().iter().sum::<usize>() + GAP.len() * self.header.len().saturating_sub(1)
    }

    /// Aligned columns under titles of up to two lines, with no newline at the end.
    pub fn terminal(&self) -> String {
        let widths = self.widths();
        let line = |cells: &[String]| {
            let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let cell = printable(cell);
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if column < self.name_columns { cell + &padding } else { padding + &cell }
            });
            padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
        };
        let titles = self.header.iter().zip(&widths).map(|(title, &width)| fold(title, width));
        let (upper, lower): (Vec<_>, Vec<_>) = titles.unzip();
        let rule: Vec<String> = widths.iter().map(|&width| "─".repeat(width)).collect();
        let lines = [&upper, &lower, &rule].into_iter().chain(&self.rows).map(|row| line(row));
        lines.skip_while(String::is_empty).collect::<Vec<_>>().join("\n")
    }

    /// A GitHub table, with no newline at the end.
    pub fn markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            let cells: Vec<String> = cells.iter().map(|cell| markdown_text(cell)).collect();
            format!("| {} |", cells.join(" | "))
        };
        let rule = "|---".repeat(self.name_columns)
            + &"|--:".repeat(self.header.len() - self.name_columns)
            + "|";
        let lines = [line(&self.header), rule].into_iter().chain(self.rows.iter().map(line));
        lines.collect::<Vec<_>>().join("\n")
    }

    fn widths(&self) -> Vec<usize> {
        let width_of = |(column, title): (usize, &String)| {
            let (upper, lower) = fold(title, 0);
            let cells = self.rows.iter().map(|row| &row[column]).chain([&upper, &lower]);
            cells.map(|cell| printable(cell).width()).max().unwrap_or(0)
        };
        self.header.iter().enumerate().map(width_of).collect()
    }
}

/// A title as two lines: the lower alone if it fits `width`, else split where they are most even.
fn fold(title: &str, width: usize) -> (String, String) {
    let splits = title.match_indices(' ').map(|(at, _)| (&title[..at], &title[at + 1..]));
    let evenest = splits.min_by_key(|(upper, lower)| upper.width().max(lower.width()));
    let (upper, lower) = evenest.filter(|_| title.width() > width).unwrap_or(("", title));
    (upper.to_owned(), lower.to_owned())
}

/// The text on one line, without the characters that steer a terminal or that XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// The text cut to `width` terminal columns, with an ellipsis if anything is lost.
pub fn shorten(text: &str, width: usize) -> String {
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
pub fn paragraph(bullet: &str, text: &str) -> String {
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
pub fn markdown_text(text: &str) -> String {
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

/// The text as one word of a shell command, quoted only if it must be.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=.,/:@%".contains(c);
    let quoted =
        shlex::try_quote(text).ok().filter(|_| text.is_empty() || !text.chars().all(is_plain));
    quoted.map_or_else(|| text.to_owned(), String::from)
}

/// `a`, `a and b`, or `a, b and c`; beyond `most` items, the rest are counted.
pub fn list(items: &[String], most: usize) -> String {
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
    fn columns_align_under_wide_characters_and_long_titles_fold() {
        let mut table = TextTable::new(["group", "Peak stale memory"], 1);
        table.push(["会话", "1 MiB"]);
        table.push(["a\x1bb", "20 B"]);
        let expected = "       Peak stale\n\
                        group      memory\n\
                        ─────  ──────────\n\
                        会话        1 MiB\n\
                        a b          20 B";
        assert_eq!(table.terminal(), expected);
        assert_eq!(table.width(), 17);
    }

    #[test]
    fn markup_in_a_cell_stays_text() {
        assert_eq!(markdown_text("<b>|_a_b [x]"), r"&lt;b&gt;\|\_a_b \[x\]");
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

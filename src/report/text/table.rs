//! A table of text, for the terminal or as Markdown.

use unicode_width::UnicodeWidthStr;

use super::{markdown_text, printable};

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
}

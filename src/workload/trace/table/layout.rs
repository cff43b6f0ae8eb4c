//! Works out from its first lines how a table is laid out.

use super::cells::{self, NumberFormat, digits, is_blank};
use super::columns::{ColumnChoice, ColumnRole, Columns, by_title, plain, unit_of};
use super::numeric;
use crate::units::{Nanos, SECOND};
use crate::workload::counted;
use crate::workload::trace::options::{Format, ParsedOptions};
use crate::workload::trace::summary::CommandName;
use crate::workload::trace::verbs::TableOp;
use crate::{Error, Result};

const DELIMITERS: [u8; 5] = *b",\t;| ";
/// How far down a header may be.
const MOST_TITLE_LINES: usize = 20;
const SAMPLE_LINES: usize = 200;
/// Time, key, key size, value size, client, operation, TTL.
pub(super) const TWITTER_WIDTH: usize = 7;

/// Where a table keeps what.
#[derive(Debug, Clone)]
pub(in crate::workload::trace) struct TableLayout {
    pub format: Format,
    /// None if a whole line is a key.
    pub delimiter: Option<u8>,
    /// Whether any run of spaces and tabs stands for the delimiter.
    pub is_aligned: bool,
    pub columns: Columns,
    /// The cells in a row.
    pub width: usize,
    /// The lines above the first row.
    pub preamble: u64,
    /// The header's plain titles, if there is one.
    pub titles: Vec<String>,
}

/// One of the first lines that are not empty.
struct SampledLine<'a> {
    number: u64,
    text: &'a [u8],
}

impl SampledLine<'_> {
    fn cells(&self, delimiter: u8) -> Vec<Vec<u8>> {
        let (mut text, mut cells) = (self.text.to_vec(), Vec::new());
        if cells::split(&mut text, delimiter, &mut cells).is_err() {
            cells.clear();
        }
        cells.into_iter().map(|cell| text[cell].trim_ascii().to_vec()).collect()
    }

    /// Its cells, if runs of spaces and tabs are between them.
    fn words(&self) -> Vec<Vec<u8>> {
        let mut cells = Vec::new();
        cells::split_at_blanks(self.text, &mut cells);
        cells.into_iter().map(|cell| self.text[cell].to_vec()).collect()
    }

    fn titles(&self, delimiter: u8) -> Vec<String> {
        self.cells(delimiter).iter().map(|cell| plain(cell)).collect()
    }
}

fn samples_of(head: &[u8]) -> Vec<SampledLine<'_>> {
    let lines = head.split_inclusive(|&byte| byte == b'\n').flat_map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r')
    });
    (1..)
        .zip(lines)
        .filter(|(_, text)| !is_empty_row(text))
        .map(|(number, text)| SampledLine { number, text })
        .take(SAMPLE_LINES)
        .collect()
}

/// Names the first line of `head` that fits no layout, and says why without quoting it.
pub(in crate::workload::trace) fn misfit(head: &[u8], options: &ParsedOptions) -> String {
    let samples = samples_of(head);
    let first = samples.iter().find(|line| options.format.is_some() || !is_word(line));
    let Some(line) = first else { return "it holds no requests".to_owned() };
    let cells = DELIMITERS[..4].iter().map(|&it| line.cells(it).len()).max().unwrap_or(0);
    let why = match line.text.trim_ascii() {
        [b'{', ..] => {
            "looks like JSON; turn it into CSV, or take the capture's text out of it".to_owned()
        }
        [b'<', ..] => "looks like HTML or XML; save it as CSV".to_owned(),
        _ if matches!(options.format, Some(Format::Lis | Format::TimeIdSize)) => {
            "and those after it are not rows of that format's numbers".to_owned()
        }
        _ if numeric::is_row(&line.words()) && options.format.is_none() => format!(
            "has {} but no header, and the rows are neither ARC's nor a rising time, an id and a \
             size; add a header, or use --columns or --trace-format",
            counted(line.words().len() as u64, "cell")
        ),
        _ if cells > 1 || options.format.is_some() => format!(
            "has {}, but no header names a column of keys; add one, or use --columns",
            counted(cells as u64, "cell")
        ),
        _ => "has spaces, quotes or control characters, so it is not taken for a key, and no line \
              near it has the time and client that MONITOR writes"
            .to_owned(),
    };
    format!("it is in no known format: line {} {why}", line.number)
}

/// Whether a line has nothing but separators and spaces.
pub(super) fn is_empty_row(line: &[u8]) -> bool {
    line.iter().all(|byte| b",\t;| \"\x1a".contains(byte))
}

impl TableLayout {
    /// The layout of the table that starts with `head`, unless that is no table.
    pub fn find(head: &[u8], options: &ParsedOptions) -> Result<Option<Self>> {
        let samples = samples_of(head);
        let delimiters = options.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let titled = || Self::titled(&samples, delimiters, options);
        Ok(match options.format {
            _ if samples.is_empty() => None,
            Some(Format::Keys) => Some(Self::key_list(&samples, options)),
            Some(Format::Twitter) => {
                Some(Self::twitter(&samples[0], options.delimiter.unwrap_or(b',')))
            }
            Some(Format::Lis | Format::TimeIdSize) => Self::numeric(&samples, delimiters, options),
            _ if !options.columns.is_empty() => match titled()? {
                Some(layout) => Some(layout),
                None => Some(Self::numbered(&samples, delimiters, options)?),
            },
            Some(_) => titled()?,
            None => match delimiters.iter().find(|&&it| is_twitter(&samples[0].cells(it))) {
                Some(&delimiter) => Some(Self::twitter(&samples[0], delimiter)),
                None => titled()?
                    .or_else(|| Self::numeric(&samples, &[], options))
                    .or_else(|| is_key_list(&samples).then(|| Self::key_list(&samples, options))),
            },
        })
    }

    /// The unit that the title of a column of times or TTLs names, if not seconds.
    pub fn unit(&self, role: ColumnRole) -> Option<Nanos> {
        unit_of(role, self.titles.get(self.columns[role]?)?)
    }

    pub(super) fn number_format(&self) -> NumberFormat {
        NumberFormat { decimal_comma: self.delimiter == Some(b';') }
    }

    /// Which column has which role, for tables that the user made.
    pub fn describe(&self) -> Option<String> {
        let used = self.columns.iter().filter_map(|(role, at)| Some((role.name(), (*at)? + 1)));
        let used: Vec<_> = used.map(|(role, number)| format!("{role}={number}")).collect();
        let unused = self.titles.iter().enumerate().filter(|&(at, title)| {
            !title.is_empty() && !self.columns.values().any(|&column| column == Some(at))
        });
        // A row that was taken for the header has keys and values for titles.
        let unused: Vec<_> = unused.map(|(at, _)| format!("column {}", at + 1)).collect();
        let mut text = format!("columns: {} (--columns)", used.join(","));
        if !unused.is_empty() {
            text += &format!("; not used: {}", unused.join(", "));
        }
        (self.format == Format::Csv).then_some(text)
    }

    /// A shell command that sorts FILE's rows. Dates and Unix times sort as text, quoted or not.
    pub fn sort_command(&self, as_text: bool) -> String {
        let (column, above) = (self.columns[ColumnRole::Time].unwrap_or(0) + 1, self.preamble);
        let delimiter = match self.delimiter.unwrap_or(b',') {
            b'\t' => r#""$(printf '\t')""#.to_owned(),
            other => format!("'{}'", char::from(other)),
        };
        let fields = if self.is_aligned { "-b".to_owned() } else { format!("-t {delimiter}") };
        let order = if as_text { "" } else { "g" };
        let sort = format!("LC_ALL=C sort -s {fields} -k {column},{column}{order}");
        match above {
            0 => format!("{sort} FILE"),
            _ => format!("(head -n {above} FILE; tail -n +{} FILE | {sort})", above + 1),
        }
    }

    fn untitled(format: Format, delimiter: Option<u8>, width: usize, preamble: u64) -> Self {
        let (columns, titles) = (Columns::default(), Vec::new());
        Self { format, delimiter, is_aligned: false, columns, width, preamble, titles }
    }

    /// A table of numbers in the format that is given or that its rows show. They are cut at blanks,
    /// or else at one of `delimiters`.
    fn numeric(
        samples: &[SampledLine],
        delimiters: &[u8],
        options: &ParsedOptions,
    ) -> Option<Self> {
        let mut ways = std::iter::once(None).chain(delimiters.iter().copied().map(Some));
        ways.find_map(|delimiter| {
            let cells =
                |line: &SampledLine| delimiter.map_or_else(|| line.words(), |it| line.cells(it));
            let rows = Vec::from_iter(samples.iter().map(cells));
            let first = rows
                .iter()
                .take(MOST_TITLE_LINES)
                .position(|row| row.len() > 1 && numeric::is_row(row))?;
            let (line, rows) = (&samples[first], &rows[first..]);
            let format = options.format.or_else(|| numeric::format_of(rows))?;
            let (roles, width) = (numeric::roles(format), rows[(rows.len() - 1) / 2].len());
            let blank = if line.text.contains(&b'\t') { b'\t' } else { b' ' };
            let preamble = if first == 0 { 0 } else { samples[first - 1].number };
            let mut layout =
                Self::untitled(format, delimiter.or(Some(blank)), width.max(roles.len()), preamble);
            layout.is_aligned = delimiter.is_none();
            roles.iter().zip(0..).for_each(|(&role, place)| layout.columns[role] = Some(place));
            Some(layout)
        })
    }

    fn key_list(samples: &[SampledLine], options: &ParsedOptions) -> Self {
        let preamble = if options.header == Some(true) { samples[0].number } else { 0 };
        let mut layout = Self::untitled(Format::Keys, None, 1, preamble);
        layout.columns[ColumnRole::Key] = Some(0);
        layout
    }

    fn twitter(first: &SampledLine, delimiter: u8) -> Self {
        use ColumnRole::{Key, KeySize, Op, Size, Time, Ttl};
        let has_header = first.cells(delimiter).first().is_some_and(|time| digits(time).is_none());
        let preamble = if has_header { first.number } else { 0 };
        let mut layout = Self::untitled(Format::Twitter, Some(delimiter), TWITTER_WIDTH, preamble);
        for (role, place) in [(Time, 0), (Key, 1), (KeySize, 2), (Size, 3), (Op, 5), (Ttl, 6)] {
            layout.columns[role] = Some(place);
        }
        layout
    }

    /// The layout under the line that names the most columns, if one names the keys'.
    fn titled(
        samples: &[SampledLine],
        delimiters: &[u8],
        options: &ParsedOptions,
    ) -> Result<Option<Self>> {
        let searched = if options.header == Some(false) { 0 } else { MOST_TITLE_LINES };
        let mut best: Option<(usize, &SampledLine, Self)> = None;
        for (index, line) in samples.iter().take(searched).enumerate() {
            for &delimiter in delimiters {
                let Some((named, layout)) = Self::under(line, delimiter, options) else { continue };
                // Further down, a lone `name` or `id` is more likely a key than a title.
                let is_credible = if named > 1 { true } else { index == 0 && delimiter != b' ' };
                if is_credible && best.as_ref().is_none_or(|(most, ..)| named > *most) {
                    best = Some((named, line, layout));
                }
            }
        }
        let Some((_, header, layout)) = best else { return Ok(None) };
        let mut titles = layout.columns.values().flatten().filter_map(|&at| layout.titles.get(at));
        if options.columns.is_empty()
            && let Some(twice) =
                titles.find(|&it| layout.titles.iter().filter(|&t| t == it).count() > 1)
        {
            return Err(Error::input(format!(
                "line {}: two columns are titled `{twice}`; choose one by number with --columns",
                header.number
            )));
        }
        layout.checked().map(Some)
    }

    /// The layout if `line` is the header, and how many of its titles have a meaning.
    fn under(line: &SampledLine, delimiter: u8, options: &ParsedOptions) -> Option<(usize, Self)> {
        let titles = line.titles(delimiter);
        let mut columns = by_title(&titles);
        let mut named = columns.values().flatten().count();
        for (role, choice) in &options.columns {
            let place = match choice {
                ColumnChoice::Place(place) => Some(*place),
                ColumnChoice::Titled(title) => {
                    Some(titles.iter().position(|other| other == title)?)
                }
                ColumnChoice::Unused => None,
            };
            named += usize::from(matches!(choice, ColumnChoice::Titled(_)));
            columns.values_mut().filter(|other| **other == place).for_each(|other| *other = None);
            columns[*role] = place;
        }
        let has_numbers = titles.iter().any(|title| digits(title.as_bytes()).is_some());
        columns[ColumnRole::Key].filter(|_| named > usize::from(has_numbers))?;
        let is_meta = titles.iter().any(|it| ["opcount", "optime", "cachehits"].contains(&&**it));
        let format = options.format.unwrap_or(if is_meta { Format::Meta } else { Format::Csv });
        let layout = Self::untitled(format, Some(delimiter), titles.len(), line.number);
        Some((named, Self { columns, titles, ..layout }))
    }

    /// The layout that `--columns` gives by numbers alone.
    fn numbered(
        samples: &[SampledLine],
        delimiters: &[u8],
        options: &ParsedOptions,
    ) -> Result<Self> {
        let mut columns = Columns::default();
        for (role, choice) in &options.columns {
            columns[*role] = match choice {
                ColumnChoice::Place(place) => Some(*place),
                ColumnChoice::Unused => None,
                ColumnChoice::Titled(title) => {
                    return Err(Error::input(format!(
                        "no header has both a column of keys and one titled `{title}`; \
                         give --columns key=... too, or use numbers"
                    )));
                }
            };
        }
        let (first, typical) = (&samples[0], &samples[(samples.len() - 1) / 2]);
        let splitting = delimiters.iter().find(|&&it| typical.cells(it).len() > 1);
        let delimiter = *splitting.unwrap_or(&delimiters[0]);
        let (format, width) =
            (options.format.unwrap_or(Format::Csv), typical.cells(delimiter).len());
        let mut layout = Self { columns, ..Self::untitled(format, Some(delimiter), width, 0) };
        if options.header.unwrap_or_else(|| layout.lacks_numbers(&first.cells(delimiter))) {
            layout.preamble = first.number;
        }
        layout.checked()
    }

    /// Whether a row has words in all the columns where numbers belong.
    fn lacks_numbers(&self, row: &[Vec<u8>]) -> bool {
        let numeric = self
            .columns
            .iter()
            .filter(|(role, _)| !matches!(role, ColumnRole::Key | ColumnRole::Op));
        let mut cells = numeric.filter_map(|(_, place)| row.get((*place)?)).peekable();
        cells.peek().is_some()
            && cells
                .all(|cell| !is_blank(cell) && self.number_format().time(cell, SECOND).is_none())
    }

    fn checked(self) -> Result<Self> {
        if self.columns[ColumnRole::Key].is_none() {
            return Err(Error::input("--columns does not say where the keys are; add key=COLUMN"));
        }
        match self.columns.values().flatten().find(|&&place| place >= self.width) {
            Some(place) => Err(Error::input(format!(
                "--columns names column {}, but rows have {}; is --delimiter needed?",
                place + 1,
                self.width
            ))),
            None => Ok(self),
        }
    }
}

fn is_twitter(row: &[Vec<u8>]) -> bool {
    let [time, _, .., key_size, size, client, op, ttl] = row else { return false };
    [time, key_size, size, client, ttl].iter().all(|cell| digits(cell).is_some())
        && CommandName::new(op).and_then(|name| TableOp::named(&name)).is_some()
}

/// Whether the lines are single words, as keys nearly always are and prose or tables are not.
fn is_key_list(samples: &[SampledLine]) -> bool {
    samples.iter().filter(|line| is_word(line)).count() * 10 > samples.len() * 9
}

fn is_word(line: &SampledLine) -> bool {
    let text = line.text.trim_ascii();
    let text = text.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(text);
    !text.iter().any(|byte| b",; \"<".contains(byte) || byte.is_ascii_control())
        && String::from_utf8_lossy(text).matches('\u{fffd}').count() * 4 <= text.len()
}

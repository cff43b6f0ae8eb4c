//! Splits a line of redis.conf into words, by the server's rules for quotes.

use std::str::Chars;

use crate::{Error, Result};

/// The words of a line, and whether a `# comment` followed them.
pub(super) fn split(line: &str) -> Result<(Vec<String>, bool)> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() && !rest.starts_with('#') {
        let mut letters = rest.chars();
        words.push(word(&mut letters)?);
        rest = letters.as_str().trim_start();
    }
    Ok((words, !rest.is_empty()))
}

/// The items of `"a","b"`, whose escapes are the server's rather than those of CSV.
pub(super) fn between_commas(line: &str) -> Option<Vec<String>> {
    let (mut letters, mut items) = (line.chars(), Vec::new());
    loop {
        let mut item = String::new();
        letters.next().filter(|&letter| letter == '"')?;
        quoted(&mut letters, '"', &mut item)?;
        items.push(item);
        match letters.next() {
            None => return Some(items),
            Some(',') => {}
            Some(_) => return None,
        }
    }
}

fn word(letters: &mut Chars) -> Result<String> {
    let mut word = String::new();
    while let Some(letter) = letters.next().filter(|letter| !letter.is_whitespace()) {
        if !matches!(letter, '"' | '\'') {
            word.push(letter);
            continue;
        }
        quoted(letters, letter, &mut word).ok_or_else(|| Error::input("a quote is not closed"))?;
        if letters.as_str().starts_with(|next: char| !next.is_whitespace() && next != '#') {
            return Err(Error::input("a closing quote must be followed by a space"));
        }
        break;
    }
    Ok(word)
}

fn quoted(letters: &mut Chars, quote: char, word: &mut String) -> Option<()> {
    loop {
        word.push(match letters.next()? {
            letter if letter == quote => return Some(()),
            '\\' if quote == '"' => escaped(letters)?,
            '\\' if letters.as_str().starts_with('\'') => letters.next()?,
            letter => letter,
        });
    }
}

fn escaped(letters: &mut Chars) -> Option<char> {
    let letter = letters.next()?;
    let byte = letters.as_str().get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
    Some(match (letter, byte) {
        ('x', Some(byte)) => letters.nth(1).and(Some(byte.into()))?,
        ('n', _) => '\n',
        ('r', _) => '\r',
        ('t', _) => '\t',
        ('b', _) => '\x08',
        ('a', _) => '\x07',
        _ => letter,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_follow_the_server() {
        let (words, commented) = split(r#"a  "b \x41\"\n" 'c\'\n' "" d#e # note"#).unwrap();
        assert_eq!(words, ["a", "b A\"\n", "c'\\n", "", "d#e"]);
        assert!(commented);
        assert!(split("a \"b").is_err() && split("a 'b'c").is_err());
    }
}

//! Cuts names into tokens, and tells a programmer's word from an ID.

/// In a masked name, stands for each byte of an address or UUID.
pub(super) const ADDRESS: u8 = 1;
/// In a masked name, stands for each byte of a date.
pub(super) const DATE: u8 = 2;
/// In a masked name, stands for each byte from the first that is not text to the last.
pub(super) const BINARY: u8 = 3;
/// In a masked name, stands for each byte of base64 that holds separators.
pub(super) const BASE64: u8 = 4;

const LONGEST_WORD: usize = 40;
/// Of a word in one case, or of one part of a word in camel case.
const LONGEST_PART: usize = 24;

/// Whether the byte stands between tokens.
#[inline]
pub(super) fn is_separator(byte: u8) -> bool {
    byte.is_ascii_punctuation() || byte == b' '
}

/// Whether it is a separator that IDs seldom hold. Slugs, paths and base64 hold the others.
pub(super) fn separates_fields(byte: u8) -> bool {
    b":|#;, {}[]".contains(&byte)
}

/// All before the first separator.
#[inline]
pub(super) fn first_token(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(|&byte| is_separator(byte)).unwrap_or(text.len())]
}

pub(super) fn is_number(token: &[u8]) -> bool {
    !token.is_empty() && token.iter().all(u8::is_ascii_digit)
}

#[inline]
pub(super) fn is_hex(token: &[u8]) -> bool {
    token.iter().all(u8::is_ascii_hexdigit)
}

/// The letters that a token begins with.
#[inline]
pub(super) fn leading_letters(token: &[u8]) -> &[u8] {
    &token[..token.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()]
}

/// Whether a token reads as a word, such as `cart`, `RateLimiter`, `i18n` or `v2`.
pub(super) fn is_word(token: &[u8]) -> bool {
    if token.len() > LONGEST_WORD {
        return false;
    }
    let letters = leading_letters(token);
    let rest = &token[letters.len()..];
    if rest.is_empty() {
        return !token.is_empty() && is_pronounceable(token);
    }
    if !rest.is_ascii() {
        return str::from_utf8(token).is_ok_and(|text| text.chars().all(char::is_alphabetic));
    }
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match (letters, &rest[digits..]) {
        _ if !(1..=2).contains(&digits) => false,
        (b"v" | b"V", []) => true,
        ([first], [last]) => first.is_ascii_lowercase() && last.is_ascii_lowercase(),
        _ => false,
    }
}

/// Random letters change case more often than words do, and have fewer vowels.
fn is_pronounceable(letters: &[u8]) -> bool {
    const LONGEST_ABBREVIATION: usize = 7;
    if letters.len() <= 3 {
        return true;
    }
    let parts =
        || letters.chunk_by(|one, next| one.is_ascii_uppercase() || next.is_ascii_lowercase());
    if (letters.len() >= 6 && is_hex(letters)) || (parts().count() - 1) * 4 > letters.len() {
        return false;
    }
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    parts().filter(|part| part.len() > LONGEST_ABBREVIATION).all(|part| {
        let most_consonants = if part.len() > 12 { 4 } else { 5 };
        part.len() <= LONGEST_PART
            && part.iter().filter(|byte| is_vowel(byte)).count() * 5 >= part.len()
            && part.split(is_vowel).all(|consonants| consonants.len() <= most_consonants)
    })
}

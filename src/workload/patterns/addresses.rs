//! Masks the parts of a name that hold separators and yet are one value: URLs, e-mail and IP
//! addresses, host names, UUIDs, dates, base64 and binary data.

use super::tokens::{
    ADDRESS, BASE64, BINARY, DATE, first_token, is_hex, is_number, is_separator, is_word,
};

/// The endings that make dotted words a host name. Those that are common words in keys are left out.
const DOMAINS: [&str; 30] = [
    "com", "org", "net", "edu", "gov", "io", "co", "uk", "de", "fr", "nl", "ru", "cn", "jp", "br",
    "au", "ca", "ch", "eu", "us", "it", "es", "pl", "se", "ai", "biz", "xyz", "internal",
    "example", "corp",
];

const BASE64_SIGNS: &[u8] = b"-_+/";

/// The name with each such part overwritten, so that it is one token and no word.
pub(super) fn masked(name: &[u8]) -> Vec<u8> {
    let mut masked = name.to_vec();
    mask_binary(&mut masked);
    let mut at = 0;
    while at < masked.len() {
        let (before, rest) = masked.split_at_mut(at);
        let begins_field = before.last().is_none_or(|byte| b":|#= {[(_-.".contains(byte));
        let other = || url(rest, begins_field).or_else(|| uuid(rest)).or_else(|| ip_address(rest));
        let found = (date(rest).map(|length| (length, DATE)))
            .or_else(|| Some((other().or_else(|| email(rest)).or_else(|| host(rest))?, ADDRESS)));
        if let Some((length, mask)) = found {
            rest[..length].fill(mask);
        }
        at += first_token(rest).len() + 1;
    }
    masked
        .split_mut(|&byte| is_separator(byte) && !BASE64_SIGNS.contains(&byte))
        .for_each(mask_base64);
    masked
}

/// Masks all between the words at the ends of a field, if a part of it is random and has
/// capitals. Short parts of such a value may read as words by chance.
fn mask_base64(field: &mut [u8]) {
    const SHORTEST: usize = 16;
    let parts = || field.split(|byte| BASE64_SIGNS.contains(byte));
    let is_random = |part: &[u8]| {
        let capitals = part.iter().skip(1).filter(|byte| byte.is_ascii_uppercase()).count();
        capitals > 0 && !is_hex(part) && !is_word(part)
    };
    if field.len() < SHORTEST || parts().count() == 1 || !parts().any(is_random) {
        return;
    }
    let is_plain = |part: &&[u8]| {
        let shortest = if part.first().is_some_and(u8::is_ascii_lowercase) { 2 } else { 4 };
        part.len() >= shortest && part[1..].iter().all(u8::is_ascii_lowercase) && is_word(part)
    };
    let start: usize = parts().take_while(is_plain).map(|part| part.len() + 1).sum();
    let after: usize = parts().rev().take_while(is_plain).map(|part| part.len() + 1).sum();
    let end = field.len() - after;
    field[start..end].fill(BASE64);
}

fn mask_binary(name: &mut [u8]) {
    let (mut at, mut binary) = (0, None);
    let mut note = |from: usize, length: usize| {
        binary = Some((binary.map_or(from, |(first, _)| first), from + length));
    };
    for chunk in name.utf8_chunks() {
        for (offset, control) in chunk.valid().char_indices().filter(|(_, it)| it.is_control()) {
            note(at + offset, control.len_utf8());
        }
        at += chunk.valid().len();
        if !chunk.invalid().is_empty() {
            note(at, chunk.invalid().len());
        }
        at += chunk.invalid().len();
    }
    if let Some((first, end)) = binary {
        name[first..end].fill(BINARY);
    }
}

fn run(text: &[u8], holds: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| holds(byte)).count()
}

/// The length of a URL or a path from the root at the start of `text`.
fn url(text: &[u8], begins_field: bool) -> Option<usize> {
    let scheme = first_token(text).len();
    let mut end = match &text[scheme..] {
        [b':', b'/', b'/', ..] if scheme > 0 => scheme + 3,
        [b'/', ..] if scheme == 0 && begins_field => 0,
        _ => return None,
    };
    // A password or a port may follow a colon before the path.
    let authority = &text[end..][..run(&text[end..], |byte| !b"/| ".contains(&byte))];
    end += authority.iter().rposition(|&byte| byte == b'@').unwrap_or(0);
    Some(end + rest_of_url(&text[end..]))
}

fn rest_of_url(text: &[u8]) -> usize {
    let path = |text| run(text, |byte| !b":| }".contains(&byte));
    let end = path(text);
    match &text[end..] {
        [b':', port @ ..] if port.get(run(port, |byte| byte.is_ascii_digit())) == Some(&b'/') => {
            end + 1 + path(port)
        }
        _ => end,
    }
}

/// Whether `text` begins with this form, in which `9` is a digit, `f` a hexadecimal one, and any
/// other byte itself.
fn has_form(text: &[u8], form: &[u8]) -> bool {
    let fits = |(byte, form): (&u8, &u8)| match form {
        b'9' => byte.is_ascii_digit(),
        b'f' => byte.is_ascii_hexdigit(),
        _ => byte == form,
    };
    text.len() >= form.len() && text.iter().zip(form).all(fits)
}

fn uuid(text: &[u8]) -> Option<usize> {
    const FORM: &[u8] = b"ffffffff-ffff-ffff-ffff-ffffffffffff";
    has_form(text, FORM).then_some(FORM.len())
}

/// `2024-05-01`, with any of the hour, minute and second.
fn date(text: &[u8]) -> Option<usize> {
    let forms = [b"9999-99-99", b"9999/99/99", b"9999_99_99", b"9999.99.99"];
    if !text.starts_with(b"20") || !forms.iter().any(|form| has_form(text, *form)) {
        return None;
    }
    let mut end = forms[0].len();
    for joins in [&b"T _-/."[..], b":_-/.", b":_-/."] {
        match &text[end..] {
            [join, time @ ..] if joins.contains(join) => {
                let digits = run(time, |byte| byte.is_ascii_digit());
                if digits != 2 && (*join, digits) != (b'T', 4) {
                    break;
                }
                end += 1 + digits;
            }
            _ => break,
        }
    }
    Some(end)
}

fn ip_address(text: &[u8]) -> Option<usize> {
    let groups = |separator: u8, most: usize, fits: &dyn Fn(&[u8]) -> bool| {
        let (mut count, mut end, mut has_gap) = (0, 0, false);
        for group in text.split(|&byte| byte == separator).take(most) {
            let token = first_token(group);
            if !fits(token) || (token.is_empty() && !group.is_empty()) {
                break;
            }
            (count, end, has_gap) = (count + 1, end + token.len() + 1, has_gap || token.is_empty());
            if token.len() < group.len() {
                break;
            }
        }
        (count, end.saturating_sub(1), has_gap)
    };
    if let (4, end, _) = groups(b'.', 4, &|token| token.len() <= 3 && is_number(token)) {
        return Some(end);
    }
    // Global, unique local and link-local addresses; other hexadecimal groups may be IDs.
    let first = first_token(text);
    let is_prefix =
        first.len() == 4 && [&b"2"[..], b"fd", b"fe8"].iter().any(|it| first.starts_with(it));
    let (count, end, has_gap) = groups(b':', 8, &|token| token.len() <= 4 && is_hex(token));
    (is_prefix && (count == 8 || (count >= 3 && has_gap))).then_some(end)
}

fn is_in_host(byte: u8) -> bool {
    !is_separator(byte) || b".-".contains(&byte)
}

fn email(text: &[u8]) -> Option<usize> {
    let user = run(text, |byte| !is_separator(byte) || b"._-+'".contains(&byte));
    let at = [&b"@"[..], b"%40"].into_iter().find(|at| text[user..].starts_with(at))?;
    let domain = &text[user + at.len()..];
    let domain = &domain[..run(domain, is_in_host)];
    // `user@1234` and `queue@default` are a word and a value.
    (user > 0 && domain.contains(&b'.')).then_some(user + at.len() + domain.len())
}

/// A host name, with the path that follows it.
fn host(text: &[u8]) -> Option<usize> {
    let name = &text[..run(text, is_in_host)];
    let (last_dot, ending) =
        name.iter().rposition(|&it| it == b'.').map(|at| (at, &name[at + 1..]))?;
    let is_known = DOMAINS.iter().any(|domain| ending.eq_ignore_ascii_case(domain.as_bytes()));
    (last_dot > 0 && is_known).then(|| match &text[name.len()..] {
        path @ [b'/', ..] => name.len() + rest_of_url(path),
        _ => name.len(),
    })
}

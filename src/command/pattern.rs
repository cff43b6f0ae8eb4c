//! The patterns of MATCH (`stringmatchlen` in util.c).

/// Whether `name` matches. The time is at most the product of the two lengths.
pub(crate) fn matches_pattern(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // What follows the latest star, and the rest of the name from where that was last tried.
    let mut retry: Option<(&[u8], &[u8])> = None;
    while let [byte, rest @ ..] = name {
        if let [b'*', after @ ..] = pattern {
            (pattern, retry) = (after, Some((after, name)));
        } else if let Some(after) = after_matching(pattern, *byte) {
            (pattern, name) = (after, rest);
        } else if let Some((after, [_, later @ ..])) = retry {
            (pattern, name, retry) = (after, later, Some((after, later)));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The rest of the pattern, if its first item matches `byte`.
fn after_matching(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_negated, mut class) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => return Some(rest),
        [b'[', b'^', class @ ..] => (true, class),
        [b'[', class @ ..] => (false, class),
        [b'\\', plain, rest @ ..] | [plain, rest @ ..] => return (*plain == byte).then_some(rest),
    };
    let mut is_in = false;
    loop {
        let (one, other, rest) = match class {
            [b'\\', plain, rest @ ..] => (plain, plain, rest),
            [b']', rest @ ..] | rest @ [] => return (is_in != is_negated).then_some(rest),
            [one, b'-', other, rest @ ..] => (one, other, rest),
            [plain, rest @ ..] => (plain, plain, rest),
        };
        is_in |= (one.min(other)..=one.max(other)).contains(&&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_match_as_the_manual_of_keys_says() {
        for (pattern, matching, other) in [
            ("h?llo", "hallo", "hllo"),
            ("h*llo", "hllllo", "hellos"),
            ("h[ae]llo", "hello", "hillo"),
            ("h[^e]llo", "hallo", "hello"),
            ("h[a-b]llo", "hbllo", "hcllo"),
            (r"a\**", "a*", "ab"),
            ("*:*:x", "a:b:c:x", "a:x"),
        ] {
            let matches = |name: &str| super::matches_pattern(pattern.as_bytes(), name.as_bytes());
            assert!(matches(matching) && !matches(other), "{pattern}");
        }
    }
}

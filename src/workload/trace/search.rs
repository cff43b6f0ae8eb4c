//! Finds bytes in text eight at a time, where a call to `memchr` would take longer than the search.

/// The top bit of each of the eight bytes in `word` that equals `byte`.
#[inline]
pub(super) fn bytes_equal(word: u64, byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let difference = word ^ u64::from_ne_bytes([byte; 8]);
    !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS)
}

/// The position of the first byte that is `one` or `other`, which is likely to be near the start.
#[inline(always)]
pub(super) fn find_near(one: u8, other: u8, text: &[u8]) -> Option<usize> {
    const NEAR_WORDS: usize = 3;
    let (words, tail) = text.as_chunks();
    for (index, &word) in words.iter().take(NEAR_WORDS).enumerate() {
        let word = u64::from_le_bytes(word);
        let found = bytes_equal(word, one) | bytes_equal(word, other);
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    let searched = words.len().min(NEAR_WORDS) * 8;
    let found = if words.len() > NEAR_WORDS {
        memchr::memchr2(one, other, &text[searched..])
    } else {
        tail.iter().position(|&byte| byte == one || byte == other)
    };
    Some(searched + found?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_two_bytes_is_found_at_any_position_in_text_of_any_length() {
        for length in 0..50 {
            let mut text = vec![b'"' | 0x80; length];
            assert_eq!(find_near(b'"', b'\\', &text), None);
            for position in (0..length).rev() {
                text[position] = [b'"', b'\\'][position % 2];
                assert_eq!(find_near(b'"', b'\\', &text), Some(position));
            }
        }
    }
}

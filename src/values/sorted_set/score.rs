//! What a score takes in a listpack, where it is an integer or text (`d2string` in util.c).

use crate::memory::Sizer;
use crate::server::Releases;

/// The releases that write the fewest digits that tell a score from all others, rather than 17.
const SHORTEST_DIGITS: Releases = Releases::since_redis(7, 2);

pub(super) fn packed_score(score: f64, sizer: &Sizer) -> u64 {
    let is_shortest = SHORTEST_DIGITS.contains(sizer.settings.version);
    let largest_integer =
        if sizer.has_ziplists() { 1e17_f64.next_down() } else { (1_u64 << 62) as f64 };
    if score.abs() <= largest_integer && score as i64 as f64 == score {
        return sizer.packed_integer(score as i64);
    }
    let length = match score.abs() {
        f64::INFINITY => "inf".len() as i32,
        size if is_shortest => shortest_length(digits_and_exponent(&format!("{size:e}"))),
        size => general_length(digits_and_exponent(&format!("{size:.16e}"))),
    };
    sizer.packed_text(length as u64 + u64::from(score < 0.0))
}

/// The significant digits and the power of ten of a number in scientific notation.
fn digits_and_exponent(text: &str) -> (i32, i32) {
    let (mantissa, exponent) = text.split_once('e').expect("the notation has an exponent");
    let digits = mantissa.trim_end_matches('0').len() - usize::from(mantissa.contains('.'));
    (digits as i32, exponent.parse().expect("the exponent is a number"))
}

fn plain_length(digits: i32, exponent: i32) -> i32 {
    match exponent {
        ..0 => 1 - exponent + digits,
        _ if digits > exponent + 1 => digits + 1,
        _ => exponent + 1,
    }
}

fn scientific_length(digits: i32, exponent: i32, least_exponent_digits: i32) -> i32 {
    let exponent_digits = exponent.abs().max(1).ilog10() as i32 + 1;
    digits + i32::from(digits > 1) + 2 + exponent_digits.max(least_exponent_digits)
}

/// `fpconv_dtoa`.
fn shortest_length((digits, exponent): (i32, i32)) -> i32 {
    let decimals = digits - 1 - exponent;
    let is_plain =
        if decimals <= 0 { exponent < digits + 7 } else { decimals < 7 || exponent.abs() < 4 };
    if is_plain { plain_length(digits, exponent) } else { scientific_length(digits, exponent, 1) }
}

/// `%.17g`.
fn general_length((digits, exponent): (i32, i32)) -> i32 {
    let is_plain = (-4..17).contains(&exponent);
    if is_plain { plain_length(digits, exponent) } else { scientific_length(digits, exponent, 2) }
}

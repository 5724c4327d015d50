//! Decimal text to floats.

use std::ops::Range;

use super::tokens::{equal_to, load};

const POWERS_OF_TEN: [u64; 17] = {
    let mut powers = [1; 17];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Parses a field that is a finite number and nothing else. Reads into the padding.
#[inline(always)]
pub(super) fn parse(text: &[u8], field: Range<usize>) -> Option<f64> {
    short_decimal(text, field.clone()).or_else(|| any_number(&text[field]))
}

fn any_number(field: &[u8]) -> Option<f64> {
    fast_float2::parse(field).ok().filter(|number: &f64| number.is_finite())
}

/// Reads `2,5`, as a tracer under a French or German locale writes it.
pub(super) fn parse_with_comma(field: &[u8]) -> Option<f64> {
    any_number(String::from_utf8_lossy(field).replace(',', ".").as_bytes())
}

/// The number that a field starts with, or 0: what C's `strtod` makes of it.
pub(super) fn parse_prefix<T: fast_float2::FastFloat + Default>(field: &[u8]) -> T {
    fast_float2::parse_partial(field.trim_ascii_start()).map_or(T::default(), |(number, _)| number)
}

/// Nearly every time: up to 16 bytes of digits and a point. With a point there are at most 15
/// digits, so both operands of the division are exact and the result is correctly rounded.
#[inline(always)]
fn short_decimal(text: &[u8], field: Range<usize>) -> Option<f64> {
    let length = field.len();
    if length > 16 {
        return None;
    }
    let text = &text[field.start..field.start + 32];
    let point = (equal_to(load(text, 0), b'.') | 1 << length).trailing_zeros() as usize;
    let whole = digits(text, 0, point)?;
    if point == length {
        return Some(whole as i64 as f64);
    }
    let decimals = length - point - 1;
    let fraction = match decimals.checked_sub(8) {
        None | Some(0) => digits(text, point + 1, decimals)?,
        Some(first) => digits(text, point + 1, first)? * POWERS_OF_TEN[8] + digits(text, length - 8, 8)?,
    };
    let scale = POWERS_OF_TEN[decimals];
    Some((whole * scale + fraction) as i64 as f64 / scale as i64 as f64)
}

/// One to eight digits, combined in pairs, then fours, then all.
#[inline(always)]
fn digits(text: &[u8], at: usize, count: usize) -> Option<u64> {
    if !(1..=8).contains(&count) {
        return None;
    }
    let bytes = u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"));
    let ones = (bytes ^ 0x3030_3030_3030_3030) << (64 - 8 * count);
    if (ones | ones.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(4096))]
        #[test]
        fn parsing_agrees_with_the_standard_library(
            field in "[0-9]{0,10}\\.?[0-9]{0,15}|[0-9]{1,3}\\.[0-9]{1,12}|[-+0-9.e:/é]{0,8}"
        ) {
            let text = format!("{field}{}", "7.".repeat(32));
            let expected = field.parse().ok().filter(|number: &f64| number.is_finite());
            prop_assert_eq!(super::parse(text.as_bytes(), 0..field.len()), expected);
        }
    }
}

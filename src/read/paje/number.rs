//! Decimal text to floats.

use std::ops::Range;

use bytemuck::cast;
use wide::{i16x8, i32x4, i32x8, u8x16, u16x8};

use super::Rules;
use super::tokens::{equal_to, first_bytes, load};

const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
    1e19, 1e20, 1e21, 1e22,
];

/// Parses a field that is a finite number and nothing else.
#[inline(always)]
pub(super) fn parse(text: &[u8], field: Range<usize>) -> Option<f64> {
    short_decimal(text, field.clone()).or_else(|| any_number(&text[field]))
}

/// Parses a time, rounding as the rules say. Short decimals come out the same under both.
#[inline(always)]
pub(super) fn parse_time(text: &[u8], field: Range<usize>, rules: Rules) -> Option<f64> {
    short_decimal(text, field.clone()).or_else(|| {
        let field = &text[field];
        any_number(field)
            .map(|exact| if rules == Rules::PjDump { round_twice(field).unwrap_or(exact) } else { exact })
    })
}

/// What pj_dump makes of a long number, found by comparing outputs: it keeps the digits that fit
/// 64 bits, at most 17 of them before the point, rounds them, and then scales and rounds again.
fn round_twice(number: &[u8]) -> Option<f64> {
    let number = str::from_utf8(number).ok()?;
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let whole = whole.trim_start_matches(['+', '-', '0']);
    let (kept, dropped) = whole.split_at(whole.len().min(17));
    let mut exponent = i64::from(exponent.parse::<i16>().ok()?) + dropped.len() as i64;
    let mut mantissa: u64 = kept.parse().unwrap_or(0);
    for digit in fraction.bytes().take_while(|_| dropped.is_empty()) {
        let Some(longer) = mantissa.checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into()))
        else {
            break;
        };
        (mantissa, exponent) = (longer, exponent - 1);
    }
    let size = exponent.unsigned_abs() as usize;
    let scale = POWERS_OF_TEN.get(size).copied().or_else(|| any_number(format!("1e{size}").as_bytes()))?;
    let size = if exponent < 0 { mantissa as f64 / scale } else { mantissa as f64 * scale };
    Some(if number.starts_with('-') { -size } else { size }).filter(|time| time.is_finite())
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
    let length = field.end.wrapping_sub(field.start);
    if !(2..=16).contains(&length) {
        return None;
    }
    // The field is at the right of the vector. Digits before the point move over it.
    let text = text.get(field.end.checked_sub(17)?..field.end)?;
    let (bytes, moved) = (load(text, 1), load(text, 0));
    let points = equal_to(bytes, b'.') >> (16 - length) << (16 - length);
    let through_point = (u32::BITS - points.leading_zeros()) as usize;
    let (decimals, digits) = if points == 0 { (0, length) } else { (16 - through_point, length - 1) };
    let before = first_bytes(through_point);
    let ones = (((moved & before) | (bytes & !before)) ^ u8x16::splat(b'0')) & !first_bytes(16 - digits);
    if ones.min(u8x16::splat(9)).simd_eq(ones).to_bitmask() != 0xFFFF {
        return None;
    }
    let pairs: i16x8 = cast((cast::<_, u16x8>(ones) * u16x8::splat(10 << 8 | 1)) >> 8u32);
    let fours = pairs.dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(cast::<[i32x4; 2], i32x8>([fours, fours]));
    let [high, low, ..] = fours.dot(i16x8::from_array([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    Some((i64::from(high) * 100_000_000 + i64::from(low)) as f64 / POWERS_OF_TEN[decimals % 16])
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
            let text = format!("{0}{field}{0}", "7.".repeat(10));
            let expected = field.parse().ok().filter(|number: &f64| number.is_finite());
            prop_assert_eq!(super::parse(text.as_bytes(), 20..20 + field.len()), expected);
        }
    }
}

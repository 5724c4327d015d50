//! Numbers exactly as C's `printf` writes them.

use std::io::Write;

/// Appends the first `length` bytes. Copying them all and cutting is faster than a copy of
/// varying length.
#[inline(always)]
pub(super) fn append<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// `%.Nf`, followed by a comma and a space.
#[derive(Clone, Copy)]
pub(super) struct Fixed {
    decimals: usize,
    scale: f64,
    /// Scaling rounds. A result farther than this from its nearest integer may have crossed the half.
    safe_distance: f64,
}

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = 0x3030_3030_3030_3030;

impl Fixed {
    pub fn new(decimals: usize) -> Self {
        let scale = 10f64.powi(decimals.min(15) as i32);
        let safe_distance = if (1..=15).contains(&decimals) { 0.5 - scale * f64::EPSILON } else { 0.0 };
        Self { decimals, scale, safe_distance }
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, number: f64) {
        // The bits of negative numbers and of NaN compare above those of all others.
        if number.to_bits() >= (EIGHT_DIGITS as f64).to_bits() {
            return self.write_plainly(out, number);
        }
        let whole = number as i32;
        let scaled = (number - f64::from(whole)) * self.scale;
        // Adding 2^52 leaves the nearest integer in the low bits.
        const SHIFT: f64 = (1u64 << 52) as f64;
        let rounded = (scaled + SHIFT) - SHIFT;
        if (scaled - rounded).abs() >= self.safe_distance || rounded >= self.scale {
            return self.write_plainly(out, number);
        }
        let fraction = (scaled + SHIFT).to_bits() - SHIFT.to_bits();

        // Text that is built elsewhere and then copied would wait for its own small stores.
        let length = out.len();
        out.extend_from_slice(&[0; 32]);
        let text: &mut [u8; 32] = out.last_chunk_mut().expect("just added");
        let mut put = |at: usize, bytes: u64| text[at..at + 8].copy_from_slice(&bytes.to_le_bytes());
        // Nearly every duration has one digit.
        let (digits, point) = if whole < 10 {
            (whole as u64, 1)
        } else {
            let digits = eight_digits(whole as u64);
            let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
            (digits >> (8 * zeros), 8 - zeros)
        };
        put(0, digits | ZEROS);
        put(point, b'.'.into());
        let decimals = self.decimals.min(15);
        if decimals <= 8 {
            put(point + 1, (eight_digits(fraction) | ZEROS) >> (8 * (8 - decimals)));
        } else {
            put(point + 1, (eight_digits(fraction / EIGHT_DIGITS) | ZEROS) >> (8 * (16 - decimals)));
            put(point + decimals - 7, eight_digits(fraction % EIGHT_DIGITS) | ZEROS);
        }
        put(point + 1 + decimals, u16::from_le_bytes(*b", ").into());
        out.truncate(length + point + decimals + 3);
    }

    #[cold]
    fn write_plainly(&self, out: &mut Vec<u8>, number: f64) {
        let written = match not_finite(number) {
            Some(text) => write!(out, "{text}, "),
            None => write!(out, "{number:.*}, ", self.decimals),
        };
        written.expect("a vector takes all bytes");
    }
}

/// The digits of a number below 10^8, one in each byte and the first lowest.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let high_pairs = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let pairs = high_pairs | (fours - high_pairs * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

fn not_finite(number: f64) -> Option<&'static str> {
    let names = if number.is_nan() { ["nan", "-nan"] } else { ["inf", "-inf"] };
    (!number.is_finite()).then_some(names[usize::from(number.is_sign_negative())])
}

/// `%g`: six significant digits, and no zeros at the end.
pub(super) fn general(number: f64) -> String {
    if let Some(text) = not_finite(number) {
        return text.into();
    }
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{number:.5e}");
    let (mantissa, exponent) = scientific.split_once('e').expect("an exponent");
    match exponent.parse::<i32>().expect("an integer") {
        exponent @ -4..=5 => trim(&format!("{number:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_general_form_is_that_of_printf() {
        let numbers =
            [0.0, -1.0, 4.485_14, 100_000.0, 999_999.5, 1_234_567.891, 0.000_123_456_78, 0.000_012_5];
        let expected = ["0", "-1", "4.48514", "100000", "1e+06", "1.23457e+06", "0.000123457", "1.25e-05"];
        assert_eq!(numbers.map(general), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded(8192))]
        #[test]
        fn the_fast_fixed_form_agrees_with_the_plain_one(
            number in prop_oneof![
                any::<f64>(),
                -1e9..1e9,
                (0u64..1 << 34, 0..12).prop_map(|(digits, shift)| (digits * 5) as f64 / 10f64.powi(shift)),
                (0u32..100, 0..17).prop_map(|(whole, shift)| f64::from(whole) - 0.1f64.powi(shift)),
            ],
            decimals in 0usize..18,
        ) {
            let (mut fast, mut plain) = (Vec::new(), Vec::new());
            Fixed::new(decimals).write(&mut fast, number);
            Fixed::new(decimals).write_plainly(&mut plain, number);
            prop_assert_eq!(String::from_utf8(fast), String::from_utf8(plain));
        }
    }
}

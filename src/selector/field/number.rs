//! Numbers, compared by their digits. Floating point would make neighbouring ids equal.

use std::borrow::Cow;

/// Enough for any double.
const ZEROS_MAX: u64 = 400;

/// One spelling for each number of JSON: no exponent and no needless zero.
pub fn shortest(number: &str) -> Option<Cow<'_, str>> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    if is_digits(number) && !number.starts_with('0') {
        return Some(number.into());
    }
    let (sign, unsigned) = number.split_at(usize::from(number.starts_with('-')));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    // With a zero in front it is a code, such as a postal one, and no number.
    if !is_digits(whole) || !is_digits(fraction) || whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let all = format!("{whole}{fraction}");
    let from_first = all.trim_start_matches('0');
    let digits = from_first.trim_end_matches('0');
    // How many of the digits stand before the point.
    let point = from_first.len() as i64 - fraction.len() as i64 + exponent;
    let zeros = |count: i64| {
        (count.unsigned_abs() <= ZEROS_MAX).then(|| "0".repeat(count.unsigned_abs() as usize))
    };
    Some(Cow::Owned(if digits.is_empty() {
        "0".into()
    } else if point <= 0 {
        format!("{sign}0.{}{digits}", zeros(point)?)
    } else if point < digits.len() as i64 {
        let (whole, fraction) = digits.split_at(point as usize);
        format!("{sign}{whole}.{fraction}")
    } else {
        format!("{sign}{digits}{}", zeros(point - digits.len() as i64)?)
    }))
}

/// The unscaled value of an Avro decimal, if it has up to 38 digits.
pub fn from_twos_complement(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter()
        .try_fold(i128::from(first.cast_signed()), |number, &byte| {
            Some(number.checked_mul(256)? + i128::from(byte))
        })
}

//! Kubernetes quantities, parsed exactly.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A non-negative amount such as `500m`, `1.5Gi` or `1e3`, rounded up to thousandths as the API server rounds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    milli: i128,
}

/// Why text is not a [`Quantity`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    /// It does not follow the grammar.
    #[error("{0:?} is not a quantity such as 500m, 2 or 1.5Gi")]
    Malformed(String),
    /// It is below zero.
    #[error("{0:?} is negative")]
    Negative(String),
    /// It does not fit in 63 bits.
    #[error("{0:?} is too large")]
    TooLarge(String),
}

impl Quantity {
    /// So many whole units.
    pub const fn whole(units: i64) -> Self {
        Self { milli: units as i128 * 1000 }
    }

    /// So many thousandths.
    pub const fn milli(milli: i64) -> Self {
        Self { milli: milli as i128 }
    }

    /// The amount in whole units, rounded up.
    pub fn to_whole(self) -> i64 {
        i64::try_from((self.milli + 999).div_euclid(1000)).unwrap_or(i64::MAX)
    }

    /// The amount in thousandths, saturating.
    pub fn to_milli(self) -> i64 {
        i64::try_from(self.milli).unwrap_or(i64::MAX)
    }
}

/// The powers of 1024 and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    if let Some((power, _)) = (1..).zip(BINARY_SUFFIXES).find(|(_, binary)| *binary == suffix) {
        return Some((power, 0));
    }
    let exponent = match suffix {
        "n" => -9,
        "u" => -6,
        "m" => -3,
        "" => 0,
        "k" => 3,
        "M" => 6,
        "G" => 9,
        "T" => 12,
        "P" => 15,
        "E" => 18,
        _ => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
    };
    Some((0, exponent))
}

/// `digits × 1024^binary × 10^decimal`, rounded up, unless it overflows.
fn multiply_out(digits: &str, binary: u32, decimal: i64) -> Option<u128> {
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let decimal = decimal + i64::try_from(digits.len() - significant.len()).ok()?;
    let mantissa = significant.parse::<u128>().ok()?.checked_mul(1024_u128.pow(binary))?;
    let power = u32::try_from(decimal.unsigned_abs()).ok().and_then(|power| 10_u128.checked_pow(power));
    if decimal < 0 { Some(power.map_or(1, |power| mantissa.div_ceil(power))) } else { mantissa.checked_mul(power?) }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let malformed = || QuantityError::Malformed(text.into());
        let trimmed = text.trim();
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || fraction.contains('.') {
            return Err(malformed());
        }
        let (binary, decimal) = scale(suffix).ok_or_else(malformed)?;
        let milli = multiply_out(&digits, binary, decimal + 3 - fraction.len() as i64)
            .and_then(|milli| i128::try_from(milli).ok())
            .filter(|&milli| milli <= Self::whole(i64::MAX).milli)
            .ok_or_else(|| QuantityError::TooLarge(text.into()))?;
        if trimmed.starts_with('-') && milli != 0 {
            return Err(QuantityError::Negative(text.into()));
        }
        Ok(Self { milli })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.milli % 1000 != 0 {
            return write!(f, "{}m", self.milli);
        }
        let whole = self.milli / 1000;
        // Counts such as 2048 CPUs read better plain, so suffixes start at a mebibyte.
        let power = if whole.abs() < 1 << 20 { 0 } else { (whole.trailing_zeros() / 10).min(6) };
        match power.checked_sub(1) {
            Some(index) => write!(f, "{}{}", whole >> (10 * power), BINARY_SUFFIXES[index as usize]),
            None => write!(f, "{whole}"),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        text_or_number(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// A scalar that people write with or without quotes, as text.
pub(crate) fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number) => Ok(number.to_string()),
        other => Err(de::Error::custom(format_args!("expected text or a number, not {other}"))),
    }
}

impl JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read_exactly() {
        for (text, milli) in [
            ("0.1", 100),
            ("100m", 100),
            (".5", 500),
            ("+2.", 2000),
            ("1e3", 1_000_000),
            ("12E-1", 1200),
            ("129M", 129_000_000_000),
            ("1.5Gi", 1_610_612_736_000),
            ("7.3e9", 7_300_000_000_000),
            ("1n", 1),
            ("1e-999", 1),
            ("0e999", 0),
            ("-0", 0),
        ] {
            assert_eq!(text.parse(), Ok(Quantity::milli(milli)), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused_by_kind() {
        for text in ["", ".", "Gi", "1GB", "1.2.3", "1 Gi", "1e", "1K", "--1", "１"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::Malformed(text.into())));
        }
        assert_eq!("-1".parse::<Quantity>(), Err(QuantityError::Negative("-1".into())));
        for text in ["8Ei", "1e2147483647", "9223372036854775808"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::TooLarge(text.into())));
        }
    }

    #[test]
    fn display_uses_the_largest_exact_unit() {
        for text in ["0", "250m", "2048", "17Gi", "6903Mi", "1000000001"] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), text);
        }
    }
}

//! Lengths of time, as people write them in manifests.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Ten years: adding a period to a timestamp can then never overflow.
const LONGEST: SignedDuration = SignedDuration::from_hours(87_600);
const PATTERN: &str = r"([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+";

/// A length of time such as `90s`, `1h30m` or `7d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub SignedDuration);

/// A [`Period`], or `Never`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PeriodOrNever(pub Option<SignedDuration>);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        match duration {
            Ok(duration) if duration.is_negative() => Err(format!("{text:?} is negative")),
            Ok(duration) if duration > LONGEST => Err(format!("{text:?} is more than ten years")),
            Ok(duration) => Ok(Self(duration)),
            Err(_) => Err(format!("{text:?} is not a length of time such as 90s, 15m or 24h")),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#}", self.0).replace(' ', ""))
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

impl TryFrom<String> for PeriodOrNever {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "Never" {
            return Ok(Self(None));
        }
        text.parse().map(|Period(duration)| Self(Some(duration))).map_err(|error| format!("{error}, nor Never"))
    }
}

impl From<PeriodOrNever> for String {
    fn from(period: PeriodOrNever) -> Self {
        period.0.map_or_else(|| "Never".into(), |duration| Period(duration).into())
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": format!("^{PATTERN}$")})
    }
}

impl JsonSchema for PeriodOrNever {
    fn schema_name() -> Cow<'static, str> {
        "PeriodOrNever".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": format!("^({PATTERN}|Never)$")})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_written_as_they_are_read() {
        for text in ["0s", "15m", "1h30m", "720h"] {
            assert_eq!(text.parse::<Period>().unwrap().to_string(), text);
        }
        assert_eq!("7d".parse(), Ok(Period(SignedDuration::from_hours(168))));
    }

    #[test]
    fn what_is_no_length_of_time_is_refused() {
        for text in ["", "15", "-1m", "1mo", "soon", "99999h"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }
}

//! Rules for lengths of time.

use itertools::Itertools;
use serde_json::{Value, json};

use super::schema::{FieldKeywords, cel};

const TEN_YEARS_IN_SECONDS: u32 = 3650 * 86_400;
const TOO_LONG: &str = "must be at most ten years (3650d)";

pub(super) fn rules() -> Vec<FieldKeywords> {
    let period = pattern();
    let or_never = format!("{period}|Never");
    let above_zero = cel("self.matches('[1-9]|Never')", "must be longer than 0s");
    let budgets = format!("self.all(b, !has(b.duration) || {})", is_at_most_ten_years("b.duration"));
    let mut rules = vec![
        ("registrationTimeout", above_zero.clone()),
        ("disruption.maxAge", above_zero.clone()),
        ("disruption.budgets", cel(budgets, format!("a duration {TOO_LONG}"))),
        ("disruption.budgets.[].duration", matching(&period)),
        ("disruption.budgets.[].duration", above_zero),
        ("disruption.budgets.[].per", matching(&period)),
        ("kubelet.evictionSoftGracePeriod.*", matching(&period)),
    ];
    for (path, pattern) in [
        ("registrationTimeout", &period),
        ("disruption.consolidateAfter", &or_never),
        ("disruption.waitToEmpty", &period),
        ("disruption.terminationGracePeriod", &period),
        ("disruption.maxAge", &or_never),
        ("disruption.repairAfter", &or_never),
    ] {
        rules.extend([(path, matching(pattern)), (path, cel(is_at_most_ten_years("self"), TOO_LONG))]);
    }
    rules
}

/// The API server estimates the cost of a rule from the longest text that it could be given.
fn matching(pattern: &str) -> Value {
    json!({"pattern": format!("^({pattern})$"), "maxLength": 64})
}

/// Units from the largest to the smallest, each at most once. Only the last can have a fraction, and days cannot.
fn pattern() -> String {
    let (whole, last) = ("[0-9]+", r"[0-9]+(\.[0-9]{1,9})?");
    let below_days = ["s", "m", "h"]
        .into_iter()
        .fold(format!("{last}ms"), |smaller, unit| format!("({last}{unit}|({whole}{unit})?{smaller})"));
    format!("{whole}d|({whole}d)?{below_days}")
}

/// CEL's own `duration` knows no days, and fails on a long one, so this adds the units up. Milliseconds are left out.
fn is_at_most_ten_years(period: &str) -> String {
    let seconds = |(unit, seconds): (char, u32)| {
        format!("double('0' + {period}.replace('ms', '').find('[0-9.]+{unit}').find('[0-9.]+')) * {seconds}.0")
    };
    let sum = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)].into_iter().map(seconds).join(" + ");
    format!("{sum} <= {TEN_YEARS_IN_SECONDS}.0")
}

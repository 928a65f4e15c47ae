//! Rules for disruption budgets.

use serde_json::json;

use super::schema::{FieldKeywords, cel};

pub(super) fn rules() -> Vec<FieldKeywords> {
    let fits_32_bits = cel(
        format!("self.all(b, type(b.nodes) == string && b.nodes.endsWith('%') || double(b.nodes) <= {}.0)", u32::MAX),
        "a number of nodes is too large",
    );
    vec![
        ("disruption.budgets", json!({"maxItems": 100})),
        ("disruption.budgets", fits_32_bits),
        (
            "disruption.budgets.[]",
            cel("has(self.schedule) == has(self.duration)", "give both schedule and duration, or neither"),
        ),
        ("disruption.budgets.[]", cel("has(self.schedule) || !has(self.timeZone)", "timeZone needs a schedule")),
        ("disruption.budgets.[].nodes", json!({"minimum": 0})),
        ("disruption.budgets.[].schedule", json!({"pattern": cron_pattern()})),
        // Which zones exist is left to the daemon, since the API server's list of them can differ from its own.
        ("disruption.budgets.[].timeZone", json!({"pattern": "^[A-Za-z][-+_/A-Za-z0-9]*$"})),
    ]
}

/// A nickname, or five to seven fields with the values that each may have. Whether a range runs backwards, and whether
/// a date exists, is left to the daemon.
fn cron_pattern() -> String {
    let nickname = "@(yearly|annually|monthly|weekly|daily|midnight|hourly)";
    let sixtieths = list(&entry("[*]", "0*[1-5]?[0-9]"));
    let hours = list(&entry("[*]", "0*(1?[0-9]|2[0-3])"));
    let day = "0*([1-9]|[12][0-9]|3[01])";
    let days = list(&format!("({}|{day}W|LW?)", entry("[*?]", day)));
    let months = list(&entry("[*]", "(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"));
    let weekday = entry("[*?]", "(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)");
    let weekdays = list(&format!("[+]?{weekday}(#0*[1-5]|#?L)?"));
    let years = list(&entry("[*]", "0*([1-9][0-9]{0,2}|[1-4][0-9]{3}|5000)"));
    // Text that was pasted from a page can have no-break spaces, which the daemon takes for spaces.
    let space = r"[\s\pZ]";
    let five = [&sixtieths, &hours, &days, &months, &weekdays].map(String::as_str).join(&format!("{space}+"));
    // Six fields start with seconds, so a year comes only with those.
    format!("(?i)^{space}*({nickname}|{five}|{sixtieths}{space}+{five}({space}+{years})?){space}*$")
}

/// One `value`, or a range or `any` with an optional step.
fn entry(any: &str, value: &str) -> String {
    format!("({value}|({any}|{value}-{value})(/0*[1-9][0-9]*)?)")
}

fn list(entry: &str) -> String {
    format!("{entry}(,{entry})*")
}

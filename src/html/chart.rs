//! Charts over one axis of time, as inline SVG. A chart's size does not grow with the length of its series.

use itertools::Itertools;
use jiff::SignedDuration;
use maud::{Markup, html};
use tenon_model::Period;

use crate::output::clock;

/// A chart's own units, which the browser stretches to the page.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
const MOST_TICKS: i64 = 10;
/// The seconds between ticks that read well.
const TICK_STEPS: [i64; 12] = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY: i64 = 86_400;

/// The time from zero to `end`.
#[derive(Clone, Copy)]
pub(crate) struct TimeAxis {
    pub(crate) end: SignedDuration,
}

impl TimeAxis {
    /// A value that holds from each of `points` to the next. `tone` is the class that colours it.
    pub(crate) fn steps(
        self,
        title: &str,
        tone: &str,
        points: &[(SignedDuration, f64)],
        show: fn(f64) -> String,
    ) -> Markup {
        let peak = points.iter().map(|&(_, value)| value).fold(0.0, f64::max);
        let line = self.outline(points, peak);
        let last = points.last().map_or(0.0, |&(_, value)| value);
        let caption = html! { b { (title) } span { "peak " (show(peak)) } span { "at the end " (show(last)) } };
        let content = html! {
            path.grid d=([peak, peak / 2.0].map(|value| format!("M0 {}H{WIDTH}", height(value, peak))).concat()) {}
            path.area d={ (line) "V" (HEIGHT) "Z" } {}
            path.line d=(line) {}
        };
        // The labels stand outside the SVG, which would stretch them.
        let y_axis = html! {
            @for value in [peak, peak / 2.0, 0.0].into_iter().dedup() {
                span.tick style={ "top:" (height(value, peak)) "%" } { (show(value)) }
            }
        };
        self.row("chart", tone, &caption, &content, &y_axis)
    }

    /// A mark for each of `moments`, which are in order. Pointing at one shows its text.
    pub(crate) fn marks(self, title: &str, tone: &str, moments: &[(SignedDuration, &str)]) -> Markup {
        let columns = moments.iter().dedup_by_with_count(|one, other| self.x(one.0) == self.x(other.0));
        self.row(
            "marks",
            tone,
            &html! { b { (title) } span { (moments.len()) } },
            &html! {
                @for (count, (at, text)) in columns {
                    path.mark d={ "M" (self.x(*at)) " 15V85" } {
                        title { (clock(*at)) " " (text) @if count > 1 { " (and " (count - 1) " more)" } }
                    }
                }
            },
            &html! {},
        )
    }

    /// The labels of the ticks.
    pub(crate) fn scale(self) -> Markup {
        html! { div.track.scale { div {} div {
            @for tick in self.ticks() { span style={ "left:" (self.x(tick) / WIDTH * 100.0) "%" } { (Period(tick)) } }
        } } }
    }

    fn row(self, kind: &str, tone: &str, caption: &Markup, content: &Markup, y_axis: &Markup) -> Markup {
        html! {
            div class={ "track " (kind) " " (tone) } {
                div { (caption) }
                figure {
                    svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" {
                        path.grid d=(self.ticks().map(|tick| format!("M{} 0V{HEIGHT}", self.x(tick))).join("")) {}
                        (content)
                    }
                    (y_axis)
                }
            }
        }
    }

    /// The points of one column become its extremes and its last value, so that no spike is lost.
    fn outline(self, points: &[(SignedDuration, f64)], peak: f64) -> String {
        let columns = points.chunk_by(|one, other| self.x(one.0) == self.x(other.0)).map(|column| {
            let mut heights = column.iter().map(|&(_, value)| height(value, peak));
            let (top, bottom) = (heights.clone().fold(HEIGHT, f64::min), heights.clone().fold(0.0, f64::max));
            let strokes = [top, bottom].into_iter().chain(heights.next_back()).dedup();
            format!("H{}V{}", self.x(column[0].0), strokes.format("V"))
        });
        format!("M0 {HEIGHT}{}H{WIDTH}", columns.format(""))
    }

    fn ticks(self) -> impl Iterator<Item = SignedDuration> {
        let least = self.end.as_secs() / MOST_TICKS;
        let step = TICK_STEPS.into_iter().find(|&step| step >= least).unwrap_or((least / DAY + 1) * DAY);
        (0..=self.end.as_secs() / step).map(move |index| SignedDuration::from_secs(index * step))
    }

    fn x(self, time: SignedDuration) -> f64 {
        (time.as_secs_f64() / self.end.as_secs_f64().max(1.0) * WIDTH).round()
    }
}

/// How far from the top of a chart `value` is drawn.
fn height(value: f64, peak: f64) -> f64 {
    (HEIGHT * (1.0 - 0.92 * value / peak.max(f64::MIN_POSITIVE))).round()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_stays_small_and_keeps_its_one_spike() {
        let value = |second| if second == 54_321 { 100.0 } else { (second % 2) as f64 };
        let points = (0..100_000).map(|second| (SignedDuration::from_secs(second), value(second))).collect_vec();
        let outline = TimeAxis { end: SignedDuration::from_secs(100_000) }.outline(&points, 100.0);
        assert!(outline.len() < 20_000 && outline.contains("H543V8V100"), "{outline}");
    }

    #[test]
    fn a_run_of_any_length_has_a_few_ticks() {
        for seconds in [0, 45, 700, 18_000, 93_600, 400 * DAY] {
            let ticks = TimeAxis { end: SignedDuration::from_secs(seconds) }.ticks().count();
            assert!((1..=11).contains(&ticks) && (seconds == 0 || ticks >= 4), "{ticks} ticks in {seconds} s");
        }
    }
}

//! A run as lines of text: the Scenario's steps and the daemon's events, with repeats folded.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{Event, Reason, SubjectKind};
use tenon_sim::Outcome;

use crate::output::printable;

/// Events of one sort that come within this long of the first are one line.
const BURST: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Timeline<'a>(pub(super) &'a Outcome);

struct Line {
    at: SignedDuration,
    text: String,
    repeats: usize,
}

/// What makes events repeats of each other. Different warnings are each worth a line, and a workload's pods share one.
fn sort_of(event: &Event) -> (Reason, SubjectKind, Option<&str>) {
    let apart = event.reason.is_warning() && event.subject.kind != SubjectKind::Machine;
    (event.reason, event.subject.kind, apart.then_some(&event.message))
}

impl Timeline<'_> {
    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::<Line>::new();
        let mut latest = HashMap::new();
        for (at, event) in &self.0.events {
            match latest.get(&sort_of(event)).and_then(|&index| lines.get_mut(index)) {
                Some(Line { at: first, repeats, .. }) if *at < *first + BURST => *repeats += 1,
                _ => {
                    latest.insert(sort_of(event), lines.len());
                    let Event { subject, reason, message } = event;
                    lines.push(Line { at: *at, text: format!("{reason} {subject}: {message}"), repeats: 0 });
                }
            }
        }
        let steps = self.0.steps.iter().map(|(at, text)| Line { at: *at, text: format!("> {text}"), repeats: 0 });
        steps.merge_by(lines, |step, event| step.at <= event.at).collect()
    }
}

impl Display for Timeline<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = self.0.series(|state| (state.nodes.len(), state.pending().count()));
        writeln!(f, "    TIME  NODES  PENDING    $/HOUR  EVENT")?;
        for Line { at, text, repeats } in self.lines() {
            let (nodes, pending) =
                counts[..counts.partition_point(|(since, _)| *since <= at)].last().map_or((0, 0), |it| it.1);
            let (hours, minutes, seconds) = (at.as_hours(), at.as_mins() % 60, at.as_secs() % 60);
            let price = self.0.price(at).dollars();
            write!(
                f,
                "{hours:>2}:{minutes:02}:{seconds:02}  {nodes:>5}  {pending:>7}  {price:>8.3}  {}",
                printable(text)
            )?;
            if repeats > 0 { writeln!(f, " (and {repeats} more)") } else { writeln!(f) }?;
        }
        Ok(())
    }
}

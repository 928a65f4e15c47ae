//! A run as lines of text: the Scenario's steps and the daemon's events, with repeats folded.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{Event, Reason, SubjectKind};
use tenon_sim::Outcome;

use crate::html::chart::clock;
use crate::output::printable;

/// Events of one sort that come within this long of the first are one line.
const BURST: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Timeline<'a>(pub(super) &'a Outcome);

pub(super) struct Line {
    pub(super) at: SignedDuration,
    /// `None` for a step of the Scenario.
    pub(super) reason: Option<Reason>,
    pub(super) text: String,
    pub(super) repeats: usize,
}

/// What makes events repeats of each other. Different warnings are each worth a line, and a workload's pods share one.
fn sort_of(event: &Event) -> (Reason, SubjectKind, Option<&str>) {
    let apart = event.reason.is_warning() && event.subject.kind != SubjectKind::Machine;
    (event.reason, event.subject.kind, apart.then_some(&event.message))
}

impl Timeline<'_> {
    pub(super) fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::<Line>::new();
        let mut latest = HashMap::new();
        for (at, event) in &self.0.events {
            match latest.get(&sort_of(event)).and_then(|&index| lines.get_mut(index)) {
                Some(Line { at: first, repeats, .. }) if *at < *first + BURST => *repeats += 1,
                _ => {
                    latest.insert(sort_of(event), lines.len());
                    let Event { subject, reason, message } = event;
                    lines.push(Line {
                        at: *at,
                        reason: Some(*reason),
                        text: format!("{subject}: {message}"),
                        repeats: 0,
                    });
                }
            }
        }
        let steps =
            self.0.steps.iter().map(|(at, text)| Line { at: *at, reason: None, text: text.clone(), repeats: 0 });
        steps.merge_by(lines, |step, event| step.at <= event.at).collect()
    }
}

impl Display for Timeline<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = self.0.series(|state| (state.nodes.len(), state.pending().count()));
        writeln!(f, "    TIME  NODES  PENDING    $/HOUR  EVENT")?;
        for Line { at, reason, text, repeats } in self.lines() {
            let (nodes, pending) =
                counts[..counts.partition_point(|(since, _)| *since <= at)].last().map_or((0, 0), |it| it.1);
            let (time, price) = (clock(at), self.0.price(at).dollars());
            let lead = reason.map_or(">", <&str>::from);
            write!(f, "{time:>8}  {nodes:>5}  {pending:>7}  {price:>8.3}  {lead} {}", printable(text))?;
            if repeats > 0 { writeln!(f, " (and {repeats} more)") } else { writeln!(f) }?;
        }
        Ok(())
    }
}

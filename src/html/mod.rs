//! What the pages of `--report` are made of. A page is one file that runs no script and fetches nothing.

pub(crate) mod chart;

use std::path::Path;

use anyhow::Context;
use comfy_table::Table;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// How many entries of a long list a browser has to lay out at once.
const FOLD: usize = 100;

/// Writes a page to `path`.
pub(crate) fn write(path: &Path, page: Markup) -> anyhow::Result<()> {
    std::fs::write(path, page.into_string()).with_context(|| format!("cannot write {}", path.display()))
}

/// The page of `command`, with the `notes` that its figures should be read with.
pub(crate) fn page(command: &str, headline: &str, notes: &[String], body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "tenon " (command) ": " (headline) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p.brand { b { "tenon" } " " (command) }
                    h1 { (headline) }
                    @for note in notes { p.note { "Note: " (prose(note)) "." } }
                }
                main { (body) }
                footer { "tenon " (env!("CARGO_PKG_VERSION")) }
            }
        }
    }
}

/// A message, with what it has in backticks shown as code.
pub(crate) fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 0 { (part) } @else { code { (part) } } } }
}

/// One headline figure.
pub(crate) fn tile(label: &str, figure: &str, aside: &str) -> Markup {
    html! { div.tile { span { (label) } strong { (figure) } span { (aside) } } }
}

/// The table that a terminal is shown, so that the two cannot disagree.
pub(crate) fn table(table: &Table, text_columns: usize) -> Markup {
    let is_figure = |index| index >= text_columns;
    html! {
        div.scroll { table {
            @if let Some(header) = table.header() {
                tr { @for (index, cell) in header.cell_iter().enumerate() {
                    th.figure[is_figure(index)] { (cell.content()) }
                } }
            }
            @for row in table.row_iter() {
                tr { @for (index, cell) in row.cell_iter().enumerate() {
                    td.figure[is_figure(index)] { (cell.content()) }
                } }
            }
        } }
    }
}

/// A list of any length: its first entries, and the rest in folds that cost nothing until they are opened.
pub(crate) fn folded<T>(entries: &[T], render: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @for (index, fold) in entries.chunks(FOLD).enumerate() {
            @let rows = html! { @for entry in fold { (render(entry)) } };
            @if index == 0 { (rows) } @else {
                details.fold {
                    summary { (index * FOLD + 1) " to " (index * FOLD + fold.len()) " of " (entries.len()) }
                    (rows)
                }
            }
        }
    }
}

/// Such as `$1,234` or `$12.30`: cents matter only in small sums.
pub(crate) fn dollars(amount: f64) -> String {
    if amount < 1000.0 { format!("${amount:.2}") } else { format!("${}", indicatif::HumanCount(amount.round() as u64)) }
}

//! Results go to standard output, and the rest to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

/// The form of a result.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    Table,
    /// For programs
    Json,
}

/// Prints a result. It is no failure that the reader has seen enough, as `head` soon has.
pub(crate) fn print(result: impl Display) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write!(out, "{result}").and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Prints a result as JSON.
pub(crate) fn print_json(result: &impl Serialize) -> io::Result<()> {
    print(format_args!("{}\n", serde_json::to_string_pretty(result)?))
}

/// Says something beside the result, such as a `note` or an `error`.
pub(crate) fn remark(kind: &str, text: impl Display) {
    // If standard error is closed too, nobody is left to tell.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(text));
}

/// `text` with its control characters spelt out, since a name from a file must not steer the terminal.
pub(crate) fn printable(text: impl Display) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().collect() } else { String::from(c) };
    text.to_string().chars().map(spell).collect()
}

/// Such as "1 pod" or "3 pods".
pub(crate) fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

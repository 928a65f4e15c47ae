//! Showing that long work is under way, on a terminal and nowhere else.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// Runs `work` under a spinner on standard error, which leaves no trace. `work` may set a message beside `label`.
pub(crate) fn showing<T>(label: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {prefix}{msg} ({elapsed})").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_prefix(label).with_finish(ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.tick();
        spinner.enable_steady_tick(TICK);
    }
    let result = work(&spinner);
    spinner.finish_using_style();
    result
}

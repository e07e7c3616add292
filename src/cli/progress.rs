//! The progress bars. They are drawn on a terminal only, and only once there is enough to wait for.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::source::Progress;

const MANY_REQUESTS: usize = 512;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        Self(hidden("asking the API server"))
    }
}

impl Progress for Bar {
    fn expect(&self, requests: usize) {
        self.0.inc_length(requests as u64);
        if requests > MANY_REQUESTS && self.0.is_hidden() {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    fn advance(&self) {
        self.0.inc(1);
    }

    fn finish(&self) {
        self.0.finish_and_clear();
        self.0.set_draw_target(ProgressDrawTarget::hidden());
        self.0.reset();
        self.0.set_length(0);
    }
}

/// Counts slow steps, whose number grows as they go. It is cleared when it is dropped.
pub struct Tally(ProgressBar);

impl Tally {
    pub fn new(work: &'static str) -> Self {
        Self(hidden(work).with_finish(ProgressFinish::AndClear))
    }

    pub fn expect(&self, steps: usize) {
        if steps > 0 && self.0.is_hidden() {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc_length(steps as u64);
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }
}

fn hidden(work: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
    let bar = ProgressBar::hidden().with_style(style.expect("the template is well-formed"));
    bar.set_length(0);
    bar.with_message(work)
}

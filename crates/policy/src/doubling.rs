//! A wait that grows with each failure.

use jiff::SignedDuration;

/// A wait that doubles with each failure in a row, up to a cap.
#[derive(Clone, Copy, Debug)]
pub struct Doubling {
    /// The wait after one failure.
    pub first: SignedDuration,
    /// The cap.
    pub longest: SignedDuration,
}

impl Doubling {
    /// The wait after so many failures in a row.
    pub fn after(self, failures: u32) -> SignedDuration {
        self.first.saturating_mul(2_i32.saturating_pow(failures.saturating_sub(1))).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use crate::BACKOFF;

    #[test]
    fn a_backoff_doubles_from_five_minutes_to_thirty() {
        let minutes = [1, 2, 3, 4, 5, u32::MAX].map(|failures| BACKOFF.after(failures).as_mins());
        assert_eq!(minutes, [5, 10, 20, 30, 30, 30]);
    }
}

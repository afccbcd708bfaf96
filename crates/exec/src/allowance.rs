//! How much time checking may take.
//!
//! The allowance is a credit of time. Checking draws on it, and a share of the time that the
//! program takes for itself is paid in. So a program that spends little on dispatches is checked
//! for ever, and any other is slowed only by that share once the credit is gone.

use std::time::{Duration, Instant};

/// Of the program's own time.
const SHARE: f64 = 0.25;

/// The part of the allowance by which a dispatch unlike any checked one may overdraw it.
const OVERDRAFT: f64 = 0.1;

pub(crate) struct Allowance {
    seconds: f64,
    credit: f64,
    /// The time up to which the credit is counted.
    counted: Instant,
}

impl Allowance {
    pub fn new(time: Duration, now: Instant) -> Self {
        Self { seconds: time.as_secs_f64(), credit: time.as_secs_f64(), counted: now }
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    pub fn shorten(&mut self, time: Duration) {
        self.seconds = self.seconds.min(time.as_secs_f64());
        self.credit = self.credit.min(self.seconds);
    }

    pub fn renew(&mut self) {
        self.credit = self.credit.max(self.seconds);
    }

    /// `novelty` is from 0 to 1. A more novel dispatch is affordable at a lower credit, so when
    /// time is short it takes the credit before the others can.
    pub fn affords(&mut self, novelty: f64, now: Instant) -> bool {
        let own_time = now.saturating_duration_since(self.counted).as_secs_f64();
        (self.credit, self.counted) = (self.credit + SHARE * own_time, now);
        self.seconds > 0.0 && self.credit + novelty * OVERDRAFT * self.seconds > 0.0
    }

    /// Pays for the time since the last call of this or of `affords`.
    pub fn charge(&mut self, now: Instant) {
        let spent = now.saturating_duration_since(self.counted).as_secs_f64();
        (self.credit, self.counted) = (self.credit - spent, now);
    }

    /// Pays for time that was spent on other commands than dispatches. That cannot be put off, so
    /// it leaves the most novel dispatches their part of the overdraft.
    pub fn charge_tracking(&mut self, time: Duration) {
        let floor = self.credit.min(-OVERDRAFT * self.seconds / 2.0);
        self.credit = floor.max(self.credit - time.as_secs_f64());
        self.counted += time;
    }

    pub fn is_spent(&self, now: Instant) -> bool {
        let own_time = now.saturating_duration_since(self.counted).as_secs_f64();
        self.seconds == 0.0 || self.credit + SHARE * own_time <= 0.0
    }

    pub fn is_running_out(&self) -> bool {
        self.seconds == 0.0 || self.credit < self.seconds / 2.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 10,000 frames of 16 ms with these dispatches: how often each is checked in the last 1,000.
    fn checks<const N: usize>(milliseconds: u64, novelties: [f64; N]) -> [u32; N] {
        let mut now = Instant::now();
        let (mut allowance, mut checks) = (Allowance::new(Duration::from_secs(10), now), [0; N]);
        for frame in 0..10_000 {
            now += Duration::from_millis(16);
            for (count, novelty) in checks.iter_mut().zip(novelties) {
                if allowance.affords(novelty, now) {
                    now += Duration::from_millis(milliseconds);
                    allowance.charge(now);
                    *count += u32::from(frame >= 9000);
                }
            }
        }
        checks
    }

    #[test]
    fn cheap_checks_never_stop() {
        assert_eq!(checks(1, [0.0; 3]), [1000; 3]);
    }

    #[test]
    fn costly_checks_take_their_share_of_the_time() {
        assert!((99..=101).contains(&checks(40, [0.0])[0]));
    }

    #[test]
    fn the_more_novel_dispatch_gets_the_time() {
        let [known, novel] = checks(40, [0.0, 0.5]);
        assert!(known == 0 && novel >= 99, "{known} {novel}");
    }
}

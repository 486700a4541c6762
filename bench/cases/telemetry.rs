// An early exit keeps a range check of readings scalar, though none fails. Fix: check them all.
use std::hint::black_box;
use std::ops::RangeInclusive;

struct Channel {
    allowed: RangeInclusive<i32>,
    readings: Vec<i32>,
}

impl Channel {
    #[inline(never)]
    fn is_healthy(&self) -> bool {
        let (low, high) = (*self.allowed.start(), *self.allowed.end());
        let is_allowed = |&reading: &i32| (reading >= low) & (reading <= high);
        #[cfg(fixed)]
        return self.readings.iter().fold(true, |so_far, reading| so_far & is_allowed(reading));
        #[cfg(not(fixed))]
        self.readings.iter().all(is_allowed)
    }
}

fn main() {
    let open = |number: i32| Channel {
        allowed: -600..=600 + number,
        readings: (0..2000).map(|tick| (tick * 37 + number) % 1000 - 500).collect(),
    };
    let mut channels: Vec<Channel> = (0..3).map(open).collect();
    let mut healthy = 0;
    for tick in 0..400_000 {
        for channel in &mut channels {
            channel.readings[tick % 2000] = (tick % 500) as i32;
            healthy += usize::from(black_box(&channel).is_healthy());
        }
    }
    println!("{healthy}");
}

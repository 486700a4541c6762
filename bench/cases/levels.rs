// Nothing to fix: iterators that compile to full-width vectors, over data in the first cache.
use std::hint::black_box;

#[inline(never)]
fn count_clipped(samples: &[i32], limit: i32) -> u32 {
    samples.iter().map(|sample| u32::from(sample.abs() > limit)).sum()
}

fn main() {
    let samples: Vec<i32> = (0..4096).map(|i| (i * 37) % 2001 - 1000).collect();
    let clipped = |round| u64::from(count_clipped(black_box(&samples), round % 1000));
    println!("{}", (0..3_500_000).map(clipped).sum::<u64>());
}

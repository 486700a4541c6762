// Two threads count in neighbouring atomics. Fix: a cache line for each.
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
#[cfg_attr(fixed, repr(align(128)))]
struct Counter(AtomicU64);

#[inline(never)]
fn count_hits(counter: &Counter) {
    for i in 0..100_000_000 {
        counter.0.fetch_add(i & 1, Ordering::Relaxed);
    }
}

fn main() {
    let counters: Box<[Counter; 2]> = Box::default();
    std::thread::scope(|scope| {
        for counter in counters.iter() {
            scope.spawn(move || count_hits(counter));
        }
    });
    println!("{}", counters[1].0.load(Ordering::Relaxed));
}

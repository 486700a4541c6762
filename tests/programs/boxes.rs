// Spends its time allocating, below several layers of the standard library.

#[inline(never)]
fn collect(count: usize) -> u64 {
    let mut items: Vec<u64> = Vec::with_capacity(count); // the vector
    items.push(7);
    unsafe { std::ptr::read_volatile(items.as_ptr()) }
}

fn main() {
    let count = std::env::args().count();
    let rounds = if cfg!(debug_assertions) { 5_000_000 } else { 40_000_000 };
    let mut sum = 0;
    for _ in 0..rounds {
        sum += collect(count);
    }
    assert_eq!(sum, 7 * rounds);
}

// A debug build of iterator code. Fix: -O.
fn checksum(values: &[u32]) -> u64 {
    let mut total = 0u64;
    for (i, value) in values.iter().enumerate() {
        total = total.wrapping_add(u64::from(value ^ i as u32));
    }
    total
}

fn main() {
    let values: Vec<u32> = (0..5000).collect();
    println!("{}", (0..12_000).map(|_| checksum(std::hint::black_box(&values))).sum::<u64>());
}

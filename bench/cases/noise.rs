// Nothing to fix: independent generators step in full-width vectors, inside the first cache.
use std::hint::black_box;

const STREAMS: usize = 4096;

#[repr(align(64))]
struct Generators([u32; STREAMS]);

fn xorshift(mut state: u32) -> u32 {
    state ^= state << 13;
    state ^= state >> 17;
    state ^ (state << 5)
}

#[inline(never)]
fn step_all(generators: &mut Generators) {
    for state in &mut generators.0 {
        *state = xorshift(*state);
    }
}

fn main() {
    let mut generators = Generators(std::array::from_fn(|stream| stream as u32 + 1));
    for _ in 0..4_000_000 {
        step_all(black_box(&mut generators));
    }
    let checksum: u64 = generators.0.iter().map(|&state| u64::from(state)).sum();
    println!("{checksum}");
}

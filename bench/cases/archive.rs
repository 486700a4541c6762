// Blocks are scrambled on two threads, but digested on one. Fix: digest them on both too.
use std::thread;

const BLOCK: usize = 4096;
const BLOCKS: usize = 256;

#[inline(never)]
fn scramble(words: &mut [u64], key: u64) {
    for word in words {
        *word = (*word ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    }
}

fn absorb(state: u64, word: u64) -> u64 {
    let stir = |mixed: u64| (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (0..12).fold(state ^ word, |mixed, _| stir(mixed))
}

#[inline(never)]
fn digest_blocks(words: &[u64]) -> u64 {
    let digest_of = |block: &[u64]| block.iter().copied().fold(1, absorb);
    words.chunks(BLOCK).map(digest_of).fold(0, u64::wrapping_add)
}

fn main() {
    let mut words: Vec<u64> = (0..(BLOCK * BLOCKS) as u64).collect();
    let mut total = 0;
    for key in 0..64 {
        let (front, back) = words.split_at_mut(BLOCK * BLOCKS / 2);
        thread::scope(|scope| {
            scope.spawn(|| scramble(front, key));
            scramble(back, key);
        });
        #[cfg(not(fixed))]
        let digest = digest_blocks(&words);
        #[cfg(fixed)]
        let digest = thread::scope(|scope| {
            let helper = scope.spawn(|| digest_blocks(front));
            digest_blocks(back).wrapping_add(helper.join().unwrap())
        });
        total ^= digest;
    }
    println!("{}", total);
}

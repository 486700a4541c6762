// Nothing to fix: MinHash takes full-width vectors of hashes, whose state stays in the first cache.
use std::array;
use std::hint::black_box;

const HASHES: usize = 64;

struct Family {
    factors: [u32; HASHES],
    offsets: [u32; HASHES],
}

impl Family {
    #[inline(never)]
    fn signature(&self, shingles: &[u32]) -> [u32; HASHES] {
        let mut least = [u32::MAX; HASHES];
        for shingle in shingles {
            for ((least, factor), offset) in least.iter_mut().zip(self.factors).zip(self.offsets) {
                *least = (*least).min(shingle.wrapping_mul(factor).wrapping_add(offset));
            }
        }
        least
    }
}

fn main() {
    let family = Family {
        factors: array::from_fn(|i| (2 * i as u32 + 1).wrapping_mul(0x9e37_79b1)),
        offsets: array::from_fn(|i| (i as u32).wrapping_mul(0x7f4a_7c15)),
    };
    let mut shingles: Vec<u32> = (1..=3000).map(|i| i * i).collect();
    let mut total = 0;
    for edit in 0..150_000 {
        shingles[edit % 3000] = edit as u32;
        total += u64::from(black_box(&family).signature(&shingles)[edit % HASHES]);
    }
    println!("{total}");
}

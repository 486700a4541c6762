// Intersects two sorted lists with a branch on which is behind. Fix: advance by the comparisons.
use std::hint::black_box;

#[inline(never)]
fn count_common(left: &[u32], right: &[u32]) -> usize {
    let (mut i, mut j, mut common) = (0, 0, 0);
    while let (Some(a), Some(b)) = (left.get(i), right.get(j)) {
        #[cfg(fixed)]
        {
            common += usize::from(a == b);
            i += usize::from(a <= b);
            j += usize::from(b <= a);
        }
        #[cfg(not(fixed))]
        if a < b {
            i += 1;
        } else if a > b {
            j += 1;
        } else {
            common += 1;
            i += 1;
            j += 1;
        }
    }
    common
}

fn documents_with(term: u64) -> Vec<u32> {
    let mut state = term;
    let mut mentions = |_: &u32| {
        state = state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
        state >> 63 == 1
    };
    (0..100_000).filter(&mut mentions).collect()
}

fn main() {
    let index: Vec<Vec<u32>> = (1..=54).map(documents_with).collect();
    let mut total = 0;
    for left in &index {
        for right in &index {
            total += count_common(black_box(left), right);
        }
    }
    println!("{total}");
}

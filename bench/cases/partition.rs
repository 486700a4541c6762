// Deals random values to two lists with a branch. Fix: write to both, and advance one.
#[inline(never)]
fn deal(values: &[u32], pivot: u32, low: &mut [u32], high: &mut [u32]) -> usize {
    let (mut lows, mut highs) = (0, 0);
    for &value in values {
        #[cfg(fixed)]
        {
            low[lows] = value;
            high[highs] = value;
            lows += usize::from(value < pivot);
            highs += usize::from(value >= pivot);
        }
        #[cfg(not(fixed))]
        if value < pivot {
            low[lows] = value;
            lows += 1;
        } else {
            high[highs] = value;
            highs += 1;
        }
    }
    lows
}

fn main() {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 32) as u32
    };
    let values: Vec<u32> = (0..200_000).map(|_| random()).collect();
    let (mut low, mut high) = (vec![0; values.len()], vec![0; values.len()]);
    let lows: usize = (0..1000).map(|i| deal(&values, (1 << 31) + i, &mut low, &mut high)).sum();
    println!("{lows} {} {}", low[5], high[5]);
}

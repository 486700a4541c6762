// An iterator's sum of floats waits for each addition. Fix: eight partial sums.
use std::hint::black_box;

#[inline(never)]
fn squared_error(values: &[f64], mean: f64) -> f64 {
    #[cfg(fixed)]
    {
        let mut sums = [0.0; 8];
        for chunk in values.chunks_exact(8) {
            for (sum, value) in sums.iter_mut().zip(chunk) {
                *sum += (value - mean) * (value - mean);
            }
        }
        sums.iter().sum()
    }
    #[cfg(not(fixed))]
    values.iter().map(|value| (value - mean) * (value - mean)).sum()
}

fn main() {
    let values: Vec<f64> = (0..2400).map(|i| f64::from(i % 50)).collect();
    let total: f64 = (0..350_000).map(|_| squared_error(black_box(&values), 24.5)).sum();
    println!("{total:.1}");
}

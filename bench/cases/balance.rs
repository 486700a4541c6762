// The inner loop runs over three colour channels, counted at run time. Fix: a constant count.
use std::hint::black_box;

#[cfg(fixed)]
type Gains = [f32; 3];
#[cfg(not(fixed))]
type Gains = [f32];

#[inline(never)]
fn white_balance(raw: &[f32], gains: &Gains, balanced: &mut [f32]) {
    let channels = gains.len();
    let pixels = raw.chunks_exact(channels).zip(balanced.chunks_exact_mut(channels));
    for (pixel, result) in pixels {
        for channel in 0..channels {
            result[channel] = pixel[channel] * gains[channel];
        }
    }
}

fn main() {
    let raw: Vec<f32> = (0..3000).map(|i| (i % 251) as f32).collect();
    let mut balanced = vec![0.0; raw.len()];
    let mut total = 0.0;
    for row in 0..600_000 {
        let gains: &Gains = &[1.25, 1.0, 0.75];
        white_balance(&raw, black_box(gains), &mut balanced);
        total += f64::from(balanced[row % raw.len()]);
    }
    println!("{total}");
}

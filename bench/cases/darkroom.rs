// Each of 24 adjustments sweeps a scan that no cache holds. Fix: all of them on a strip at a time.
use std::hint::black_box;

const PIXELS: usize = 40_000_000;
const STRIP: usize = if cfg!(fixed) { 4096 } else { PIXELS };

struct Adjustment {
    contrast: f32,
    lift: f32,
}

impl Adjustment {
    #[inline(never)]
    fn adjust(&self, pixels: &mut [f32]) {
        for pixel in pixels {
            *pixel = pixel.mul_add(self.contrast, self.lift);
        }
    }
}

#[inline(never)]
fn replay(history: &[Adjustment], scan: &mut [f32]) {
    for strip in scan.chunks_mut(STRIP) {
        history.iter().for_each(|adjustment| adjustment.adjust(strip));
    }
}

fn main() {
    let mut scan: Vec<f32> = (0..PIXELS).map(|i| (i % 1024) as f32 / 1024.0).collect();
    let history: Vec<Adjustment> = (0..24)
        .map(|step| Adjustment { contrast: 0.99 + 0.001 * step as f32, lift: 0.002 })
        .collect();
    for _ in 0..4 {
        replay(black_box(&history), &mut scan);
    }
    println!("{:.5}", scan[PIXELS / 3]);
}

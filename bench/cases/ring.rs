// A ring buffer that wraps its index with %. Fix: compare and subtract.
#[inline(never)]
fn delay(ring: &mut [i32], samples: &mut [i32]) {
    let mut at = 0;
    for sample in samples {
        std::mem::swap(sample, &mut ring[at]);
        #[cfg(fixed)]
        {
            at = if at + 3 >= ring.len() { at + 3 - ring.len() } else { at + 3 };
        }
        #[cfg(not(fixed))]
        {
            at = (at + 3) % ring.len();
        }
    }
}

fn main() {
    let mut ring = std::hint::black_box(vec![0; 441]);
    let mut samples: Vec<i32> = (0..4000).collect();
    for _ in 0..40_000 {
        delay(&mut ring, &mut samples);
    }
    println!("{}", samples[100]);
}

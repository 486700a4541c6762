// Stalls on Particle::hits, in a vector.
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
#[allow(dead_code)]
struct Particle {
    mass: f64,
    hits: AtomicU64,
    charge: f64,
}

#[inline(never)]
fn strike(particles: &[Particle]) {
    for each in particles {
        each.hits.fetch_add(1, Ordering::SeqCst);
    }
}

fn main() {
    let dust: Vec<Particle> = (0..10000).map(|_| Particle::default()).collect(); // the site
    for _ in 0..5000 {
        strike(&dust);
    }
}

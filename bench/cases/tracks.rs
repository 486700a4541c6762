// Measures a track with the careful hypot(), though no leg can overflow. Fix: a plain square root.
use std::hint::black_box;

#[derive(Clone, Copy)]
struct Point {
    east: f64,
    north: f64,
}

impl Point {
    fn distance_to(self, other: Point) -> f64 {
        let (east, north) = (other.east - self.east, other.north - self.north);
        #[cfg(fixed)]
        return (east * east + north * north).sqrt();
        #[cfg(not(fixed))]
        east.hypot(north)
    }
}

#[inline(never)]
fn track_length(track: &[Point]) -> f64 {
    track.windows(2).map(|leg| leg[0].distance_to(leg[1])).sum()
}

fn main() {
    let on_spiral = |step: u32| {
        let angle = f64::from(step) * 0.01;
        Point { east: angle * angle.cos(), north: angle * angle.sin() }
    };
    let track: Vec<Point> = (0..1500).map(on_spiral).collect();
    let total: f64 = (0..120_000).map(|lap| track_length(black_box(&track[lap % 10..]))).sum();
    println!("{total:.2}");
}

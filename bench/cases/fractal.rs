// One thread gets the half of a picture that holds nearly all the work. Fix: alternate the rows.
use std::thread;

const SIDE: usize = 800;
const LIMIT: u32 = 2500;

fn escape_time(re: f64, im: f64) -> u32 {
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < LIMIT && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        steps += 1;
    }
    steps
}

#[inline(never)]
fn draw_rows(rows: Vec<(usize, &mut [u32])>) {
    for (row, pixels) in rows {
        let im = 1.6 * row as f64 / SIDE as f64;
        for (column, pixel) in pixels.iter_mut().enumerate() {
            *pixel = escape_time(2.0 * column as f64 / SIDE as f64 - 1.5, im);
        }
    }
}

fn is_for_first_thread(row: usize) -> bool {
    #[cfg(fixed)]
    return row % 2 == 0;
    #[cfg(not(fixed))]
    return row < SIDE / 2;
}

fn main() {
    let mut picture = vec![0; SIDE * SIDE];
    let rows = picture.chunks_mut(SIDE).enumerate();
    let (first, second) = rows.partition(|(row, _)| is_for_first_thread(*row));
    thread::scope(|scope| {
        scope.spawn(|| draw_rows(first));
        scope.spawn(|| draw_rows(second));
    });
    println!("{}", picture.iter().map(|&steps| u64::from(steps)).sum::<u64>());
}

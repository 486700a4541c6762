// A tiled transpose whose rows lie 4 KiB apart, all in one cache set. Fix: pad each row by a line.
use std::hint::black_box;

const SIDE: usize = 1024;
const TILE: usize = 32;
#[cfg(fixed)]
const PITCH: usize = SIDE + 16;
#[cfg(not(fixed))]
const PITCH: usize = SIDE;

type Row = [u32; PITCH];

#[inline(never)]
fn transpose_tile(source: &[Row], target: &mut [Row], top: usize, left: usize) {
    for (y, row) in source.iter().enumerate().skip(top).take(TILE) {
        for x in left..left + TILE {
            target[x][y] = row[x];
        }
    }
}

fn main() {
    let mut image: Vec<Row> = vec![[0; PITCH]; SIDE];
    let mut turned = image.clone();
    for (y, row) in image.iter_mut().enumerate() {
        for (x, pixel) in row.iter_mut().enumerate() {
            *pixel = (3 * x + 7 * y) as u32;
        }
    }
    let mut checksum = 0;
    for frame in 0..300 {
        for top in (0..SIDE).step_by(TILE) {
            for left in (0..SIDE).step_by(TILE) {
                transpose_tile(black_box(&image), &mut turned, top, left);
            }
        }
        checksum += turned[frame][5];
    }
    println!("{checksum}");
}

// Sums a flat grid down its columns, with a bounds check on each cell. Fix: go along the rows.
#[inline(never)]
fn column_sums(grid: &[u32], width: usize, sums: &mut [u32]) {
    let height = grid.len() / width;
    #[cfg(fixed)]
    for y in 0..height {
        for x in 0..width {
            sums[x] += grid[y * width + x];
        }
    }
    #[cfg(not(fixed))]
    for x in 0..width {
        for y in 0..height {
            sums[x] += grid[y * width + x];
        }
    }
}

fn main() {
    let width = std::hint::black_box(3000);
    let (grid, mut sums) = (vec![3; width * width], vec![0; width]);
    for _ in 0..25 {
        column_sums(&grid, width, &mut sums);
    }
    println!("{}", sums[9]);
}

// A matrix product over vectors of rows, in the order i, j, k. Fix: i, k, j.
const N: usize = 700;

#[inline(never)]
fn product(a: &[Vec<f64>], b: &[Vec<f64>], c: &mut [Vec<f64>]) {
    for i in 0..N {
        #[cfg(fixed)]
        for k in 0..N {
            for j in 0..N {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
        #[cfg(not(fixed))]
        for j in 0..N {
            for k in 0..N {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

fn main() {
    let matrix = |value| std::hint::black_box(vec![vec![value; N]; N]);
    let mut c = matrix(0.0);
    product(&matrix(1.5), &matrix(2.0), &mut c);
    println!("{}", c[3][4]);
}

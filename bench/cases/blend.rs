// Blends two images through accessors whose checks keep the loop scalar. Fix: zip the rows.
use std::hint::black_box;

struct Image {
    width: usize,
    pixels: Vec<u16>,
}

#[inline(never)]
fn blend_row(out: &mut Image, over: &Image, y: usize) {
    #[cfg(fixed)]
    {
        let row = y * out.width..(y + 1) * out.width;
        for (pixel, top) in out.pixels[row.clone()].iter_mut().zip(&over.pixels[row]) {
            *pixel = (*pixel * 3 + top) >> 2;
        }
    }
    #[cfg(not(fixed))]
    for x in 0..out.width {
        let top = over.pixels[y * over.width + x];
        assert!(top < 1024, "more than ten bits");
        let pixel = &mut out.pixels[y * out.width + x];
        *pixel = (*pixel * 3 + top) >> 2;
    }
}

fn main() {
    let image = |value| black_box(Image { width: 1000, pixels: vec![value; 6000] });
    let (mut out, over) = (image(3), image(900));
    for round in 0..900_000 {
        blend_row(&mut out, &over, round % 6);
    }
    println!("{}", out.pixels[17]);
}

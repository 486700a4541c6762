// Writes each number straight to a file. Fix: a BufWriter.
use std::io::{Result, Write};

#[inline(never)]
fn export(out: &mut impl Write) -> Result<()> {
    for i in 0..1_500_000u64 {
        let mixed = (0..8).fold(i, |x, _| (x ^ x >> 9).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        out.write_all(&mixed.to_le_bytes())?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let file = std::fs::File::create("/dev/null")?;
    #[cfg(fixed)]
    let file = std::io::BufWriter::new(file);
    export(&mut { file })
}

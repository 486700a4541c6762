// Calls powf() for each byte of a photograph, though a byte has 256 values. Fix: a table.
struct Curve {
    exposure: f32,
    gamma: f32,
}

impl Curve {
    fn level_of(&self, byte: u8) -> u8 {
        let light = f32::from(byte) / 255.0 * self.exposure;
        (light.powf(self.gamma) * 255.0 + 0.5) as u8
    }

    #[inline(never)]
    fn develop(&self, raw: &[u8], print: &mut [u8]) {
        #[cfg(fixed)]
        let levels: [u8; 256] = std::array::from_fn(|byte| self.level_of(byte as u8));
        for (out, &byte) in print.iter_mut().zip(raw) {
            #[cfg(fixed)]
            let level = levels[usize::from(byte)];
            #[cfg(not(fixed))]
            let level = self.level_of(byte);
            *out = level;
        }
    }
}

fn main() {
    let raw: Vec<u8> = (0..640 * 480).map(|i| (1 + i * 7 % 251) as u8).collect();
    let mut print = vec![0; raw.len()];
    let mut total = 0;
    for frame in 0..360 {
        let curve = Curve { exposure: 0.9, gamma: 0.4 + frame as f32 / 1000.0 };
        curve.develop(&raw, &mut print);
        total += u64::from(print[frame * 13]);
    }
    println!("{}", total);
}

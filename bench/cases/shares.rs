// Arithmetic modulo a prime that is kept in a field, and so divides. Fix: make it a constant.
const PRIME: u64 = 998_244_353;

struct Field {
    #[cfg_attr(fixed, allow(dead_code))]
    prime: u64,
}

impl Field {
    fn multiply_add(&self, a: u32, b: u32, c: u32) -> u32 {
        let wide = u64::from(a) * u64::from(b) + u64::from(c);
        #[cfg(fixed)]
        return (wide % PRIME) as u32;
        #[cfg(not(fixed))]
        return (wide % self.prime) as u32;
    }
}

struct Dealer {
    field: Field,
    shares: Vec<u32>,
}

impl Dealer {
    // One step of Horner's rule for every holder of a share of the secret.
    #[inline(never)]
    fn add_coefficient(&mut self, holders: &[u32], coefficient: u32) {
        for (share, &holder) in self.shares.iter_mut().zip(holders) {
            *share = self.field.multiply_add(*share, holder, coefficient);
        }
    }
}

fn main() {
    let holders: Vec<u32> = (1..=2000).map(|i| i * 400_009).collect();
    let mut dealer = Dealer { field: Field { prime: PRIME }, shares: vec![0; holders.len()] };
    for degree in 0..280_000 {
        dealer.add_coefficient(&holders, degree * 4001 + 7);
    }
    println!("{}", dealer.shares.iter().map(|&share| u64::from(share)).sum::<u64>());
}

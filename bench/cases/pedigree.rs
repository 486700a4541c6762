// Climbs a large family tree for one animal at a time, a miss at each step. Fix: sixteen in step.
use std::convert::TryInto;
use std::hint::black_box;

const HERD: usize = 16_000_000;
const GENERATIONS: usize = 400;
const TOGETHER: usize = if cfg!(fixed) { 16 } else { 1 };

struct Animal {
    dam: u32,
    yield_litres: u32,
}

#[inline(never)]
fn maternal_yield(herd: &[Animal], calves: &[u32]) -> u64 {
    let mut total = 0;
    for group in calves.chunks_exact(TOGETHER) {
        let mut ancestors: [u32; TOGETHER] = group.try_into().unwrap();
        for _ in 0..GENERATIONS {
            for ancestor in &mut ancestors {
                let animal = &herd[*ancestor as usize];
                total += u64::from(animal.yield_litres);
                *ancestor = animal.dam;
            }
        }
    }
    total
}

fn main() {
    // The factor is coprime to the size of the herd, so lines of descent never merge.
    let register = |tag: usize| Animal {
        dam: ((tag * 7_654_321 + 12_347) % HERD) as u32,
        yield_litres: 5000 + (tag % 3001) as u32,
    };
    let herd: Vec<Animal> = (0..HERD).map(register).collect();
    let calves: Vec<u32> = (0..19_200).map(|calf| calf * 601).collect();
    println!("{}", maternal_yield(black_box(&herd), &calves));
}

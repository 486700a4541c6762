// Each query marks a few spots in a new zeroed table of 64 MB. Fix: keep it, and undo the marks.
const USERS: usize = 16_000_000;

fn audience(campaign: u64) -> Vec<usize> {
    let user_of = |i: u64| (i * i + campaign).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33;
    (0..12_000).map(|i| user_of(i % 9_000) as usize % USERS).collect()
}

#[inline(never)]
fn count_repeats(views: &mut [u32], users: &[usize]) -> usize {
    let mut repeats = 0;
    for &user in users {
        views[user] += 1;
        repeats += usize::from(views[user] > 1);
    }
    repeats
}

fn main() {
    #[cfg(fixed)]
    let mut views = vec![0; USERS];
    let mut total = 0;
    for campaign in 0..36 {
        let users = audience(campaign);
        #[cfg(not(fixed))]
        let mut views = vec![0; USERS];
        total += count_repeats(&mut views, &users);
        #[cfg(fixed)]
        users.iter().for_each(|&user| views[user] = 0);
    }
    println!("{}", total);
}

// Starts a thread for each small daily update of accounts. Fix: start it once, for all days.
use std::ops::Range;
use std::thread;

const ACCOUNTS: usize = 8000;
const DAYS: u32 = 19_000;

#[inline(never)]
fn add_interest(balances: &mut [f64], days: Range<u32>) {
    for day in days {
        let growth = 1.0 + f64::from(day % 7) * 1e-5;
        for balance in balances.iter_mut() {
            *balance = *balance * growth + 0.25;
        }
    }
}

#[inline(never)]
fn update_accounts(balances: &mut [f64], days: Range<u32>) {
    let (mine, theirs) = balances.split_at_mut(ACCOUNTS / 2);
    thread::scope(|scope| {
        scope.spawn(|| add_interest(theirs, days.clone()));
        add_interest(mine, days.clone());
    });
}

fn main() {
    let mut balances: Vec<f64> = (0..ACCOUNTS).map(|account| account as f64).collect();
    #[cfg(fixed)]
    update_accounts(&mut balances, 0..DAYS);
    #[cfg(not(fixed))]
    for day in 0..DAYS {
        update_accounts(&mut balances, day..day + 1);
    }
    println!("{:.2}", balances.iter().sum::<f64>());
}

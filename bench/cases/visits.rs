// Two threads lock one table of totals for every request. Fix: count apart, and merge at the end.
use std::sync::Mutex;
use std::thread;

const PAGES: usize = 512;

struct Request {
    page: usize,
    bytes: u64,
}

fn requests(mut seed: u64) -> impl Iterator<Item = Request> {
    (0..18_000_000).map(move |_| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        Request { page: (seed >> 40) as usize % PAGES, bytes: seed >> 52 }
    })
}

#[cfg(not(fixed))]
#[inline(never)]
fn record_traffic(seed: u64, traffic: &Mutex<Vec<u64>>) {
    for request in requests(seed) {
        traffic.lock().unwrap()[request.page] += request.bytes;
    }
}

#[cfg(fixed)]
#[inline(never)]
fn record_traffic(seed: u64, traffic: &Mutex<Vec<u64>>) {
    let mut own = vec![0; PAGES];
    for request in requests(seed) {
        own[request.page] += request.bytes;
    }
    for (total, bytes) in traffic.lock().unwrap().iter_mut().zip(own) {
        *total += bytes;
    }
}

fn main() {
    let traffic = Mutex::new(vec![0; PAGES]);
    thread::scope(|scope| {
        scope.spawn(|| record_traffic(1, &traffic));
        scope.spawn(|| record_traffic(2, &traffic));
    });
    println!("{}", traffic.into_inner().unwrap().iter().max().unwrap());
}

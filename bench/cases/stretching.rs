// A guard in a `while let` keeps the queue locked while each job runs. Fix: drop it before the job.
use std::collections::VecDeque;
use std::sync::Mutex;
use std::thread;

type Queue = Mutex<VecDeque<u64>>;

#[inline(never)]
fn stretch(password: u64) -> u64 {
    (0..60_000).fold(password, |key, round| {
        (key ^ (key >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(round)
    })
}

#[cfg(fixed)]
fn next_job(queue: &Queue) -> Option<u64> {
    queue.lock().unwrap().pop_front()
}

#[inline(never)]
fn drain_queue(queue: &Queue) -> u64 {
    let mut digest = 0;
    #[cfg(fixed)]
    while let Some(password) = next_job(queue) {
        digest ^= stretch(password);
    }
    #[cfg(not(fixed))]
    while let Some(password) = queue.lock().unwrap().pop_front() {
        digest ^= stretch(password);
    }
    digest
}

fn main() {
    let queue = Mutex::new((1..=12_000).collect());
    let digest = thread::scope(|scope| {
        let other = scope.spawn(|| drain_queue(&queue));
        drain_queue(&queue) ^ other.join().unwrap()
    });
    println!("{digest:x}");
}

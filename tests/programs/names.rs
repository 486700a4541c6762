// Spends its time on one line of an inlined method.
use std::arch::asm;

extern "C" {
    fn clock() -> i64; // microseconds of CPU time
}

struct Counter(u64);

impl Counter {
    #[inline(always)]
    fn run_down(mut self) -> u64 {
        unsafe { asm!("2: dec {0}", "jnz 2b", inout(reg) self.0) }; // the hot line
        self.0
    }
}

mod engine {
    #[inline(never)]
    pub fn work() {
        while unsafe { super::clock() } < 150_000 {
            super::Counter(1_000_000).run_down();
        }
    }
}

fn main() {
    engine::work();
}

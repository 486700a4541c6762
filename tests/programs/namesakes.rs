// Two instances of a generic function, and the body of an async function.
use std::future::Future;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

#[inline(always)]
fn burn(seed: usize) {
    for i in 0..60_000_000 {
        unsafe { std::ptr::read_volatile(&(i + seed)) };
    }
}

#[inline(never)]
fn weigh<T>() {
    burn(std::mem::size_of::<T>());
}

async fn produce() {
    burn(2);
}

struct Nobody;

impl Wake for Nobody {
    fn wake(self: Arc<Self>) {}
}

fn main() {
    weigh::<u8>();
    weigh::<f64>();
    let waker = Waker::from(Arc::new(Nobody));
    let _ = Box::pin(produce()).as_mut().poll(&mut Context::from_waker(&waker));
}

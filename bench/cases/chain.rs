// A list whose nodes link by index, in no order. Fix: store them in the order of the links.
#[derive(Clone, Default)]
struct Node {
    next: usize,
    weight: u64,
}

#[inline(never)]
fn weigh(nodes: &[Node]) -> u64 {
    let (mut at, mut total) = (0, 0);
    for _ in nodes {
        total += nodes[at].weight;
        at = nodes[at].next;
    }
    total
}

fn main() {
    const COUNT: usize = 1 << 19;
    let link = |i| if cfg!(fixed) { i + 1 } else { i * 1_664_525 + 1_013_904_223 };
    let nodes: Vec<_> = (0..COUNT).map(|i| Node { next: link(i) % COUNT, weight: 3 }).collect();
    println!("{}", (0..50).map(|_| weigh(std::hint::black_box(&nodes))).sum::<u64>());
}

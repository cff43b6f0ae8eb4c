//! Five timing wheels of doubly linked lists, whose links lie in the keys' own objects.

use crate::timed;

pub const FIGURES: [&str; 4] = ["wheel_link_ns", "wheel_unlink_ns", "wheel_turn_ns", "wheel_bytes"];

const SPAN_BITS: [u32; 5] = [30, 36, 42, 47, 49];
const BUCKETS: [u64; 5] = [64, 64, 32, 4, 1];
const FIRST_BUCKET: [u64; 5] = [0, 64, 128, 160, 164];
/// The first nodes are the heads of the buckets' circular lists.
const HEADS: usize = 165;

#[derive(Clone, Copy)]
struct Links {
    deadline_ns: u64,
    previous: usize,
    next: usize,
}

/// Each key has a cache line of its own.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node(Links);

struct Wheels {
    nodes: Vec<Node>,
    now: u64,
}

fn head_of(wheel: usize, position: u64) -> usize {
    (FIRST_BUCKET[wheel] + position % BUCKETS[wheel]) as usize
}

impl Wheels {
    fn link(&mut self, node: usize, deadline_ns: u64) {
        let left = deadline_ns.saturating_sub(self.now);
        let wheel = SPAN_BITS[1..].iter().take_while(|&&bits| left >> bits > 0).count();
        let head = head_of(wheel, deadline_ns >> SPAN_BITS[wheel]);
        let previous = std::mem::replace(&mut self.nodes[head].0.previous, node);
        self.nodes[previous].0.next = node;
        self.nodes[node].0 = Links { deadline_ns, previous, next: head };
    }

    fn unlink(&mut self, node: usize) {
        let Links { previous, next, .. } = self.nodes[node].0;
        self.nodes[previous].0.next = next;
        self.nodes[next].0.previous = previous;
    }

    /// Moves on by one bucket of the finest wheel. Gives the keys that it took, and that expired.
    fn turn(&mut self) -> (usize, usize) {
        let (before, mut taken, mut expired) = (self.now, 0, 0);
        self.now += 1 << SPAN_BITS[0];
        for (wheel, bits) in SPAN_BITS.into_iter().enumerate() {
            if before >> bits == self.now >> bits {
                break;
            }
            let head = head_of(wheel, (before >> bits) + u64::from(wheel > 0));
            let mut node = self.nodes[head].0.next;
            (self.nodes[head].0.previous, self.nodes[head].0.next) = (head, head);
            while node != head {
                let Links { deadline_ns, next, .. } = self.nodes[node].0;
                if deadline_ns < self.now {
                    assert!(deadline_ns >= before);
                    expired += 1;
                } else {
                    self.link(node, deadline_ns);
                }
                (node, taken) = (next, taken + 1);
            }
        }
        (taken, expired)
    }
}

/// The key written `i`th lies at `places[i]`, as on a heap that has been in use for a while.
pub fn trial(deadlines: &[u64], places: &[usize]) -> [f64; 4] {
    let alone = |node| Node(Links { deadline_ns: 0, previous: node, next: node });
    let mut wheels = Wheels { nodes: (0..HEADS + places.len()).map(alone).collect(), now: 0 };
    let link = timed(|| {
        let keys = places.iter().zip(deadlines);
        keys.for_each(|(place, millis)| wheels.link(HEADS + place, millis * 1_000_000));
    });
    let cancelled = &places[..places.len() / 2];
    let unlink = timed(|| cancelled.iter().for_each(|&key| wheels.unlink(HEADS + places[key])));
    let (mut taken, mut left) = (0, places.len() - cancelled.len());
    let turn = timed(|| {
        while left > 0 {
            let (keys, expired) = wheels.turn();
            (taken, left) = (taken + keys, left - expired);
        }
    });
    let bytes = size_of::<Links>() as f64;
    [link / places.len() as f64, unlink / cancelled.len() as f64, turn / taken as f64, bytes]
}

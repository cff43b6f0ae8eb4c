//! The policies as their papers give them, on plain lists from oldest to newest, for keys of one
//! size. Each says which reads hit.

type List = Vec<u64>;

fn take(list: &mut List, id: u64) -> bool {
    list.iter().position(|&other| other == id).map(|at| list.remove(at)).is_some()
}

/// Makes `id` the newest, if it is there.
fn renew(list: &mut List, id: u64) -> bool {
    take(list, id).then(|| list.push(id)).is_some()
}

fn push_within(list: &mut List, id: u64, most: usize) {
    list.push(id);
    list.drain(..list.len().saturating_sub(most));
}

/// Raises the count of `id` up to `most`, if it is there.
fn count(list: &mut [(u64, u8)], id: u64, most: u8) -> bool {
    list.iter_mut().find(|it| it.0 == id).map(|it| it.1 = most.min(it.1 + 1)).is_some()
}

fn evict_by_clock(list: &mut Vec<(u64, u8)>) {
    while let (id, count @ 1..) = list.remove(0) {
        list.push((id, count - 1));
    }
}

pub fn clock(reads: &[u64], capacity: usize, highest_count: u8) -> Vec<bool> {
    let mut list = Vec::new();
    let hits = reads.iter().map(|&id| {
        let hit = count(&mut list, id, highest_count);
        if !hit {
            if list.len() == capacity {
                evict_by_clock(&mut list);
            }
            list.push((id, 0));
        }
        hit
    });
    hits.collect()
}

pub fn sieve(reads: &[u64], capacity: usize) -> Vec<bool> {
    let (mut list, mut hand) = (Vec::new(), 0);
    let hits = reads.iter().map(|&id| {
        if count(&mut list, id, 1) {
            return true;
        }
        if list.len() == capacity {
            while std::mem::take(&mut list[hand].1) > 0 {
                hand = (hand + 1) % capacity;
            }
            list.remove(hand);
            hand = if hand < list.len() { hand } else { 0 };
        }
        list.push((id, 0));
        false
    });
    hits.collect()
}

pub fn s3_fifo(reads: &[u64], capacity: usize) -> Vec<bool> {
    let (mut small, mut main, mut ghosts, mut has_evicted) = (vec![], vec![], vec![], false);
    let hits = reads.iter().map(|&id| {
        if count(&mut small, id, 3) || count(&mut main, id, 3) {
            return true;
        }
        let had_ghost = take(&mut ghosts, id);
        while small.len() + main.len() == capacity {
            has_evicted = true;
            if main.len() > capacity - capacity / 10 || small.is_empty() {
                evict_by_clock(&mut main);
                break;
            }
            while !small.is_empty() && small.len() + main.len() == capacity {
                match small.remove(0) {
                    (id, 2..) => main.push((id, 0)),
                    (id, _) => push_within(&mut ghosts, id, capacity * 9 / 10),
                }
            }
        }
        let enters_main = had_ghost || (!has_evicted && small.len() >= capacity / 10);
        if enters_main { &mut main } else { &mut small }.push((id, 0));
        false
    });
    hits.collect()
}

pub fn two_q(reads: &[u64], capacity: usize) -> Vec<bool> {
    let (mut a1_in, mut a1_out, mut am) = (List::new(), List::new(), List::new());
    let hits = reads.iter().map(|&id| {
        if a1_in.contains(&id) || renew(&mut am, id) {
            return true;
        }
        let had_ghost = take(&mut a1_out, id);
        if a1_in.len() + am.len() == capacity {
            if am.is_empty() || a1_in.len() > capacity / 4 {
                push_within(&mut a1_out, a1_in.remove(0), capacity / 2);
            } else {
                am.remove(0);
            }
        }
        if had_ghost { &mut am } else { &mut a1_in }.push(id);
        false
    });
    hits.collect()
}

pub fn arc(reads: &[u64], capacity: usize) -> Vec<bool> {
    let ([mut t1, mut t2, mut b1, mut b2], mut p) = (<[List; 4]>::default(), 0.0_f64);
    let hits = reads.iter().map(|&id| {
        if take(&mut t1, id) || take(&mut t2, id) {
            t2.push(id);
            return true;
        }
        let ratio = b2.len() as f64 / b1.len() as f64;
        let inverse = b1.len() as f64 / b2.len() as f64;
        let (in_b1, in_b2) = (take(&mut b1, id), take(&mut b2, id));
        if in_b1 {
            p = (p + ratio.max(1.0)).min(capacity as f64);
        } else if in_b2 {
            p = (p - inverse.max(1.0)).max(0.0);
        } else if t1.len() + b1.len() == capacity {
            if b1.is_empty() { &mut t1 } else { &mut b1 }.remove(0);
        } else if t1.len() + t2.len() + b1.len() + b2.len() == 2 * capacity {
            b2.remove(0);
        }
        if t1.len() + t2.len() == capacity {
            let is_over = t1.len() as f64 > p || (in_b2 && t1.len() as f64 == p);
            if t2.is_empty() || (is_over && !t1.is_empty()) {
                b1.push(t1.remove(0));
            } else {
                b2.push(t2.remove(0));
            }
        }
        if in_b1 || in_b2 { &mut t2 } else { &mut t1 }.push(id);
        false
    });
    hits.collect()
}

/// With a stack that is pruned, and room for one HIR key.
pub fn lirs(reads: &[u64], capacity: usize) -> Vec<bool> {
    let [mut stack, mut lir, mut queue] = <[List; 3]>::default();
    let hits = reads.iter().map(|&id| {
        let (was_lir, was_queued) = (lir.contains(&id), take(&mut queue, id));
        let was_in_stack = take(&mut stack, id);
        if !was_lir && !was_queued && lir.len() + queue.len() == capacity {
            queue.remove(0);
            let is_ghost = |id: &u64| !lir.contains(id) && !queue.contains(id);
            if stack.iter().filter(|id| is_ghost(id)).count() > capacity {
                stack.remove(stack.iter().position(is_ghost).unwrap());
            }
        }
        stack.push(id);
        if !was_lir {
            if was_in_stack || lir.len() < capacity - 1 { &mut lir } else { &mut queue }.push(id);
        }
        if lir.len() == capacity {
            take(&mut lir, stack[0]);
            queue.push(stack[0]);
        }
        stack.drain(..stack.iter().position(|id| lir.contains(id)).unwrap());
        was_lir || was_queued
    });
    hits.collect()
}

pub fn gdsf(reads: &[u64], capacity: usize) -> Vec<bool> {
    let (mut list, mut floor) = (Vec::<(u64, u64, u64)>::new(), 0);
    let hits = reads.iter().map(|&id| {
        let old = list.iter().position(|it| it.0 == id).map(|at| list.remove(at));
        let uses = old.map_or(1, |(_, uses, _)| uses + 1);
        list.push((id, uses, floor + uses));
        if list.len() > capacity {
            floor = list.remove((0..list.len()).min_by_key(|&at| list[at].2).unwrap()).2;
        }
        old.is_some()
    });
    hits.collect()
}

pub fn belady(reads: &[u64], capacity: usize) -> Vec<bool> {
    let mut list = List::new();
    let hits = reads.iter().enumerate().map(|(now, &id)| {
        let hit = take(&mut list, id);
        if list.len() == capacity {
            let wait = |id| reads[now..].iter().position(|&it| it == id).unwrap_or(usize::MAX);
            list.remove((0..capacity).max_by_key(|&at| wait(list[at])).unwrap());
        }
        list.push(id);
        hit
    });
    hits.collect()
}

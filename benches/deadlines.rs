//! Measures the costs of `timer` and `indexed`, which no real server has, on small real
//! implementations of each. Run it with `cargo bench --bench deadlines`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use sim::random::{Purpose, Random};

const KEYS: usize = 1_000_000;
const TRIALS: usize = 5;

struct CountingAllocator(AtomicUsize);

// SAFETY: every call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.store(self.0.load(Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.store(self.0.load(Relaxed) - layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATED: CountingAllocator = CountingAllocator(AtomicUsize::new(0));

/// Keeps keys in order of deadline.
trait Deadlines: Default {
    /// What a key holds, to find its entry again.
    type Handle;
    fn add(&mut self, deadline: u64, key: usize) -> Self::Handle;
    fn cancel(&mut self, handle: &Self::Handle);
    /// Removes the earliest deadline and gives its key.
    fn fire(&mut self) -> Option<usize>;
}

struct Timer {
    deadline: u64,
    key: usize,
    place: Cell<usize>,
}

/// An event loop's timers: an object each, in a binary heap where each knows its place.
#[derive(Default)]
struct Timers(Vec<Rc<Timer>>);

impl Timers {
    fn swap(&mut self, a: usize, b: usize) {
        self.0.swap(a, b);
        self.0[a].place.set(a);
        self.0[b].place.set(b);
    }

    fn restore_order(&mut self, mut place: usize) {
        while place > 0 && self.0[place].deadline < self.0[(place - 1) / 2].deadline {
            self.swap(place, (place - 1) / 2);
            place = (place - 1) / 2;
        }
        while let Some(child) =
            (2 * place + 1..self.0.len().min(2 * place + 3)).min_by_key(|&it| self.0[it].deadline)
            && self.0[child].deadline < self.0[place].deadline
        {
            self.swap(place, child);
            place = child;
        }
    }

    fn remove(&mut self, place: usize) -> usize {
        let removed = self.0.swap_remove(place);
        if let Some(moved) = self.0.get(place) {
            moved.place.set(place);
            self.restore_order(place);
        }
        removed.key
    }
}

impl Deadlines for Timers {
    type Handle = Rc<Timer>;

    fn add(&mut self, deadline: u64, key: usize) -> Rc<Timer> {
        let timer = Rc::new(Timer { deadline, key, place: Cell::new(self.0.len()) });
        self.0.push(Rc::clone(&timer));
        self.restore_order(self.0.len() - 1);
        timer
    }

    fn cancel(&mut self, timer: &Rc<Timer>) {
        self.remove(timer.place.get());
    }

    fn fire(&mut self) -> Option<usize> {
        (!self.0.is_empty()).then(|| self.remove(0))
    }
}

/// An ordered index: a B-tree of deadline and key. A key finds its entry by its own deadline.
#[derive(Default)]
struct Index(BTreeSet<(u64, usize)>);

impl Deadlines for Index {
    type Handle = (u64, usize);

    fn add(&mut self, deadline: u64, key: usize) -> (u64, usize) {
        self.0.insert((deadline, key));
        (deadline, key)
    }

    fn cancel(&mut self, entry: &(u64, usize)) {
        self.0.remove(entry);
    }

    fn fire(&mut self) -> Option<usize> {
        self.0.pop_first().map(|(_, key)| key)
    }
}

/// Nanoseconds to add, cancel and fire one deadline, and its bytes.
fn trial<D: Deadlines>(deadlines: &[u64], cancelled: &[usize]) -> [f64; 4] {
    let each = |since: Instant, count: usize| since.elapsed().as_nanos() as f64 / count as f64;
    let (mut structure, mut handles) = (D::default(), Vec::with_capacity(KEYS));
    let (began, empty) = (Instant::now(), ALLOCATED.0.load(Relaxed));
    handles.extend(deadlines.iter().zip(0..).map(|(&at, key)| Some(structure.add(at, key))));
    let (add, bytes) = (each(began, KEYS), ALLOCATED.0.load(Relaxed) - empty);

    let began = Instant::now();
    for handle in cancelled.iter().filter_map(|&key| handles[key].take()) {
        structure.cancel(&handle);
    }
    let cancel = each(began, cancelled.len());

    let (began, mut fired) = (Instant::now(), Vec::with_capacity(KEYS));
    while let Some(key) = structure.fire() {
        black_box(handles[key].take());
        fired.push(key);
    }
    let fire = each(began, fired.len());
    assert_eq!(fired.len() + cancelled.len(), KEYS);
    assert!(fired.is_sorted_by_key(|&key| deadlines[key]));
    [add, cancel, fire, bytes as f64 / KEYS as f64]
}

fn median_trial<D: Deadlines>(deadlines: &[u64], cancelled: &[usize]) -> [f64; 4] {
    let trials = [(); TRIALS].map(|()| trial::<D>(deadlines, cancelled));
    [0, 1, 2, 3].map(|figure| {
        let mut values = trials.map(|trial| trial[figure]);
        values.sort_by(f64::total_cmp);
        values[TRIALS / 2]
    })
}

fn main() {
    let mut random = Random::new(1, Purpose::Traffic, 0);
    let mut cancelled: Vec<usize> = (0..KEYS).collect();
    cancelled.sort_by_cached_key(|_| random.bits());
    cancelled.truncate(KEYS / 2);
    // Ten writes a millisecond, with one TTL or with up to an hour of jitter.
    let in_order: Vec<u64> = (0..KEYS as u64).map(|key| key / 10).collect();
    let jittered: Vec<u64> = in_order.iter().map(|at| at + random.below(3_600_000)).collect();

    println!("{KEYS} keys         add ns  cancel ns    fire ns      bytes");
    let print = |name: &str, [add, cancel, fire, bytes]: [f64; 4]| {
        println!("{name:17}{add:10.0} {cancel:10.0} {fire:10.0} {bytes:10.1}");
    };
    for (ttls, deadlines) in [("one TTL", in_order), ("jitter", jittered)] {
        print(&format!("timer, {ttls}"), median_trial::<Timers>(&deadlines, &cancelled));
        print(&format!("indexed, {ttls}"), median_trial::<Index>(&deadlines, &cancelled));
    }
}

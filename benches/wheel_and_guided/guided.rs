//! An array of buckets, and times of three bytes for its runs under a tree of minima.
//!
//! Reading and deleting keys is left out, since the servers' own costs cover that.

use std::hint::black_box;

use crate::timed;

pub const FIGURES: [&str; 5] =
    ["guided_note_ns", "guided_visit_ns", "guided_line_ns", "guided_copy_ns", "bytes a key"];

const TIMES_PER_LINE: usize = 21;
const NONE: u32 = (1 << 24) - 1;
const RESOLUTION_MS: u64 = 64;
const BUCKETS: usize = 1 << 20;
const BUCKETS_PER_RUN: usize = 4;
const BUCKETS_PER_LINE: usize = 8;
const RUNS: usize = BUCKETS / BUCKETS_PER_RUN;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([[u8; 3]; TIMES_PER_LINE]);

impl Line {
    fn get(&self, position: usize) -> u32 {
        let [low, middle, high] = self.0[position];
        u32::from_le_bytes([low, middle, high, 0])
    }

    fn put(&mut self, position: usize, time: u32) {
        self.0[position].copy_from_slice(&time.to_le_bytes()[..3]);
    }

    fn min(&self) -> u32 {
        (0..TIMES_PER_LINE).map(|position| self.get(position)).fold(NONE, u32::min)
    }
}

/// The leaves first. Each line has its minimum in the level above, up to a level of one line.
struct Tree(Vec<Vec<Line>>);

impl Tree {
    fn new(runs: usize, time_of: impl Fn(usize) -> u32) -> Self {
        fn packed(count: usize, time_of: impl Fn(usize) -> u32) -> Vec<Line> {
            let mut lines =
                vec![Line([[u8::MAX; 3]; TIMES_PER_LINE]); count.div_ceil(TIMES_PER_LINE)];
            (0..count)
                .for_each(|it| lines[it / TIMES_PER_LINE].put(it % TIMES_PER_LINE, time_of(it)));
            lines
        }
        let above =
            |row: &Vec<Line>| (row.len() > 1).then(|| packed(row.len(), |it| row[it].min()));
        Self(std::iter::successors(Some(packed(runs, time_of)), above).collect())
    }

    fn get(&self, run: usize) -> u32 {
        self.0[0][run / TIMES_PER_LINE].get(run % TIMES_PER_LINE)
    }

    fn lower(&mut self, mut index: usize, time: u32) {
        for row in &mut self.0 {
            let line = &mut row[index / TIMES_PER_LINE];
            if line.get(index % TIMES_PER_LINE) <= time {
                return;
            }
            line.put(index % TIMES_PER_LINE, time);
            index /= TIMES_PER_LINE;
        }
    }

    /// Gives each run under a line that is before `now` the time that `visit` finds for it. Returns
    /// the line's new minimum.
    fn visit_due(
        &mut self,
        (level, line): (usize, usize),
        now: u32,
        visit: &mut impl FnMut(usize) -> u32,
    ) -> u32 {
        let mut least = NONE;
        for position in 0..TIMES_PER_LINE {
            let mut time = self.0[level][line].get(position);
            if time < now {
                let child = line * TIMES_PER_LINE + position;
                time = match level {
                    0 => visit(child),
                    _ => self.visit_due((level - 1, child), now, visit),
                };
                self.0[level][line].put(position, time);
            }
            least = least.min(time);
        }
        least
    }
}

pub fn trial(deadlines: &[u64], hashes: &[u64]) -> [f64; 5] {
    let time_of = |deadline: u64| (deadline / RESOLUTION_MS) as u32;
    let keys = || hashes.iter().map(|&hash| hash as usize % BUCKETS).zip(deadlines);
    // In place of a pointer, a bucket holds the time of the last key to be put in it.
    let mut buckets = vec![u64::from(NONE); BUCKETS];
    keys().for_each(|(bucket, &deadline)| buckets[bucket] = time_of(deadline).into());

    let mut tree = Tree::new(RUNS, |_| NONE);
    let note = timed(|| keys().for_each(|(it, &at)| tree.lower(it / BUCKETS_PER_RUN, time_of(at))));
    let copy = timed(|| _ = black_box(Tree::new(2 * RUNS, |run| tree.get(run / 2))));
    let bytes = tree.0.iter().map(|row| size_of_val(&row[..])).sum::<usize>();

    let (mut visits, mut now, mut earliest) = (0, 0, 0);
    let visit = timed(|| {
        while earliest < NONE {
            now += 100;
            earliest = tree.visit_due((tree.0.len() - 1, 0), time_of(now), &mut |run| {
                visits += 1;
                let times = buckets[run * BUCKETS_PER_RUN..][..BUCKETS_PER_RUN].iter();
                times.map(|&it| it as u32).filter(|&it| it >= time_of(now)).fold(NONE, u32::min)
            });
        }
    });
    assert!(deadlines.iter().all(|&deadline| deadline < now + 1000));

    // Runs of 64 buckets, in no order.
    let long_runs =
        hashes.iter().map(|&hash| &buckets[hash as usize % (BUCKETS / 64) * 64..][..64]);
    let filled = |run: &[u64]| run.iter().filter(|&&it| black_box(it) != u64::from(NONE)).count();
    let lines = timed(|| _ = black_box(long_runs.map(filled).sum::<usize>()));
    let count = hashes.len() as f64;
    let line = lines / count / (64 / BUCKETS_PER_LINE) as f64;
    [note / count, visit / visits as f64, line, copy / (2 * RUNS) as f64, bytes as f64 / count]
}

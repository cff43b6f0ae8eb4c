//! A logarithmic histogram, accurate to 1%. Recording takes a few instructions, since every
//! request does it, and a finished interval is kept as only the bins that it used.

/// Each doubling is split into 2⁶ bins.
const PRECISION_BITS: u32 = 6;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - PRECISION_BITS;
const ONE: u64 = 1f64.to_bits();
const FEW: usize = 128;

/// Counts of values by size.
#[derive(Debug, Clone, Default)]
pub(crate) struct Histogram {
    bins: Vec<u64>,
    /// The bins of the first few values. Each group has histograms on each node, and most stay small.
    few: Vec<u16>,
    max: u64,
}

/// The bins of a histogram that hold anything, in rising order.
#[derive(Debug, Clone, Default)]
pub(crate) struct SparseHistogram {
    bins: Vec<(usize, u64)>,
    max: u64,
}

/// The bits of a float are its exponent, then its fraction, so their top is a logarithmic bin. Values
/// are taken plus 1, since 0 has no logarithm.
#[inline(always)]
fn bin_of(value: u64) -> usize {
    (((value as i64).wrapping_add(1) as f64).to_bits().wrapping_sub(ONE) >> DROPPED_BITS) as usize
}

fn middle_of(bin: usize) -> u64 {
    let middle = f64::from_bits(ONE + ((2 * bin as u64 + 1) << (DROPPED_BITS - 1)));
    middle as u64 - 1
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, value: u64) {
        let bin = bin_of(value);
        match self.bins.get_mut(bin) {
            Some(count) => *count += 1,
            None => self.record_in_new_bin(bin),
        }
        if value > self.max {
            self.max = value;
        }
    }

    #[cold]
    fn record_in_new_bin(&mut self, bin: usize) {
        self.few.push(bin as u16);
        if self.few.len() > FEW || !self.bins.is_empty() {
            self.fill_bins();
        }
    }

    fn fill_bins(&mut self) {
        for bin in self.few.drain(..).map(usize::from) {
            self.bins.resize(self.bins.len().max(bin + 1), 0);
            self.bins[bin] += 1;
        }
    }

    /// Replaces a recorded value by a higher one, and gives that. None if it has been taken since.
    pub fn raise(&mut self, old: u64, new: u64) -> Option<u64> {
        self.fill_bins();
        let count = self.bins.get_mut(bin_of(old))?;
        *count = count.checked_sub(1)?;
        self.record(new);
        Some(new)
    }

    /// Records every `step`th value of `other`, from the highest down.
    pub fn add_one_in(&mut self, step: u64, other: &SparseHistogram) {
        let mut passed: u64 = 0;
        for &(bin, count) in other.bins.iter().rev() {
            let value = if bin == bin_of(other.max) { other.max } else { middle_of(bin) };
            (passed.div_ceil(step)..(passed + count).div_ceil(step))
                .for_each(|_| self.record(value));
            passed += count;
        }
    }

    /// Hands over what was recorded and starts again.
    pub fn take(&mut self) -> SparseHistogram {
        self.fill_bins();
        let used = self.bins.iter_mut().enumerate().filter(|(_, count)| **count > 0);
        let bins = used.map(|(bin, count)| (bin, std::mem::take(count))).collect();
        SparseHistogram { bins, max: std::mem::take(&mut self.max) }
    }
}

impl SparseHistogram {
    pub fn merge(&mut self, other: &Self) {
        self.bins.extend(&other.bins);
        self.bins.sort_by_key(|&(bin, _)| bin);
        self.bins.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        self.max = self.max.max(other.max);
    }

    pub fn len(&self) -> u64 {
        self.bins.iter().map(|&(_, count)| count).sum()
    }

    /// The value that `share` of those recorded do not exceed; none if there are none.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = (share * self.len() as f64).ceil() as u64;
        let mut passed = 0;
        let &(bin, _) = self.bins.iter().find(|&&(_, count)| {
            passed += count;
            passed >= rank
        })?;
        Some(if bin == bin_of(self.max) { self.max } else { middle_of(bin) } as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_a_percent_and_the_maximum_is_exact() {
        let (mut odd, mut even) = (Histogram::default(), Histogram::default());
        for value in 1..=100_000 {
            if value % 2 == 1 { &mut odd } else { &mut even }.record(value * 7);
        }
        let mut all = odd.take();
        all.merge(&even.take());
        for (share, exact) in [(0.00001, 7.0), (0.5, 350_000.0), (0.99, 693_000.0)] {
            assert!((all.quantile(share).unwrap() / exact - 1.0).abs() <= 0.011, "{share}");
        }
        assert_eq!(all.quantile(1.0), Some(700_000.0));
        assert_eq!(odd.take().quantile(0.5), None);
    }
}

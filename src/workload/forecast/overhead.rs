//! Infers the memory that real servers use beside their keys.

/// What the real primaries had allocated beyond their keys and an idle server's needs.
pub(super) struct Overhead {
    /// For each, what the model does not explain.
    pub other_memory: Vec<u64>,
    /// What one had allocated already for the commands of the capture.
    pub histogram_memory: u64,
}

impl Overhead {
    /// `reported` is each primary's `used_memory`. The others are the model's `used_memory` and
    /// data, once the dump is loaded and once the capture has been played. One modelled server may
    /// hold the keys of all primaries.
    pub fn infer(reported: &[u64], loaded: &[(u64, u64)], played: &[(u64, u64)]) -> Self {
        let shares = (reported.len() / played.len()).max(1) as u64;
        let mean = reported.iter().map(|bytes| bytes / shares).fold(0, u64::saturating_add);
        let of_primary = |(&bytes, (&(idle, dumped), &(used, data))): (&u64, (_, _))| {
            let beside_keys = if shares > 1 { mean } else { bytes }.saturating_sub(dumped / shares);
            // By its end the capture has also allocated what each kind of command needs once.
            let (idle, busy): (u64, u64) = (idle - dumped, used - data);
            (beside_keys.saturating_sub(busy), busy.min(beside_keys).saturating_sub(idle))
        };
        let each = reported.iter().zip(loaded.iter().zip(played).cycle()).map(of_primary);
        let (other_memory, histograms): (Vec<u64>, Vec<u64>) = each.unzip();
        Self { other_memory, histogram_memory: histograms.into_iter().min().unwrap_or(0) }
    }
}

//! LZF, which servers compress long strings with.

/// Unpacks `packed` into `output`. None unless that gives exactly `length` bytes.
pub(super) fn unpack(mut packed: &[u8], length: usize, output: &mut Vec<u8>) -> Option<()> {
    output.clear();
    while let Some(&control) = packed.split_off_first() {
        let (kind, low_bits) = (usize::from(control >> 5), usize::from(control & 31));
        if kind == 0 {
            output.extend_from_slice(packed.split_off(..low_bits + 1)?);
        } else {
            let more = if kind == 7 { *packed.split_off_first()? } else { 0 };
            let distance = (low_bits << 8 | usize::from(*packed.split_off_first()?)) + 1;
            let start = output.len().checked_sub(distance)?;
            let end = output.len() + kind + usize::from(more) + 2;
            // A copy may overlap its own output, and then repeats it.
            while output.len() < end {
                output.extend_from_within(start..output.len().min(start + end - output.len()));
            }
        }
        if output.len() > length {
            return None;
        }
    }
    (output.len() == length).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_may_overlap_its_output() {
        let mut output = Vec::new();
        // Two literal bytes, then seven from two back.
        assert_eq!(unpack(&[1, b'a', b'b', 5 << 5, 1], 9, &mut output), Some(()));
        assert_eq!(output, b"ababababa");
        assert_eq!(unpack(&[1, b'a', b'b', 5 << 5, 2], 9, &mut output), None);
    }
}

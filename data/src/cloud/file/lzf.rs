//! LZF, the compression of PCD files.

/// Three bytes stand for at most 264.
const MAX_RATIO: usize = 88;

/// The bytes that `packed` stands for, if they are exactly `size`.
pub(super) fn unpack(mut packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size.min(packed.len().saturating_mul(MAX_RATIO)));
    while let Some(&control) = packed.split_off_first() {
        let (mut length, low) = (usize::from(control >> 5), usize::from(control & 31));
        if length == 0 {
            bytes.extend_from_slice(packed.split_off(..=low)?);
        } else {
            if length == 7 {
                length += usize::from(*packed.split_off_first()?);
            }
            let start = bytes.len().checked_sub((low << 8) + usize::from(*packed.split_off_first()?) + 1)?;
            let end = bytes.len() + length + 2;
            // A copy may reach into its own result.
            while bytes.len() < end {
                bytes.extend_from_within(start..bytes.len().min(start + end - bytes.len()));
            }
        }
        if bytes.len() > size {
            return None;
        }
    }
    (bytes.len() == size).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_may_overlap_but_not_start_before_the_data() {
        assert_eq!(unpack(&[2, b'a', b'b', b'c', 0x20, 2], 6).unwrap(), b"abcabc");
        assert_eq!(unpack(&[1, b'a', b'b', 0xe0, 2, 1], 13).unwrap(), b"ababababababa");
        assert_eq!(unpack(&[0, b'a', 0x20, 1], 4), None);
        assert_eq!(unpack(&[1, b'a'], 2), None);
        assert_eq!(unpack(&[0, b'a'], usize::MAX), None);
    }
}

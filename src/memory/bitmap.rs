//! The bits of one word of a bitmap.

/// A word with its lowest `count` bits set, or all of them.
#[inline(always)]
pub fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

/// Writes `item` of each of those positions to the front of `out`, and gives their number. It writes
/// four at a time, needed or not, so that the length of its loop is easy to predict.
#[inline(always)]
pub fn list_set_bits<T>(mut word: u64, out: &mut [T], item: impl Fn(u32) -> T) -> usize {
    let count = word.count_ones() as usize;
    for four in out[..count.next_multiple_of(4).max(4)].as_chunks_mut::<4>().0 {
        for slot in four {
            *slot = item(word.trailing_zeros() % 64);
            word &= word.wrapping_sub(1);
        }
    }
    count
}

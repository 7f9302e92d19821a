//! Extra inhabitants: the bit patterns that a type never holds. An enum keeps its
//! empty cases in those of its payload.

use std::sync::Arc;

/// Swift's `MaxNumExtraInhabitants`.
const MAX_COUNT: u64 = (1 << 31) - 1;

/// Those of one type, numbered from 0.
#[derive(Clone, Debug)]
pub(super) struct ExtraInhabitants {
    pub count: u64,
    /// Where they are kept in a value.
    offset: u64,
    /// How many the enums inside the type have taken for themselves.
    taken: u64,
    code: Code,
}

#[derive(Clone, Debug)]
enum Code {
    /// A number of `size` bytes that counts up from `first` in steps of `step`.
    Rising { size: u64, first: u64, step: u64 },
    /// A number in these bits, that counts down from all ones.
    Falling(Arc<[u64]>),
}

impl ExtraInhabitants {
    pub const NONE: Self = Self::new(0, Code::Rising { size: 0, first: 0, step: 1 });
    /// Only the null pointer.
    pub const NULL: Self = Self::new(1, Code::Rising { size: 8, first: 0, step: 1 });

    const fn new(count: u64, code: Code) -> Self {
        Self { count: if count < MAX_COUNT { count } else { MAX_COUNT }, offset: 0, taken: 0, code }
    }

    /// Every `step`th address in the first 4 GiB, where nothing is mapped.
    pub fn low_addresses(step: u64) -> Self {
        Self::new(MAX_COUNT, Code::Rising { size: 8, first: 0, step })
    }

    /// The numbers from `first` on that fit in `size` bytes, which are at most 4.
    pub fn numbers_from(first: u64, size: u64) -> Self {
        let count = if size == 0 { 0 } else { (1_u64 << (8 * size)).saturating_sub(first) };
        Self::new(count, Code::Rising { size, first, step: 1 })
    }

    /// What `tags` leave over of a number in `bits`, which are at most 32.
    pub fn above_tags(tags: u64, bits: Vec<u64>) -> Self {
        Self::new((1_u64 << bits.len()).saturating_sub(tags), Code::Falling(bits.into()))
    }

    /// The same, in something that holds the type at `offset`.
    pub fn at(&self, offset: u64) -> Self {
        Self { offset: self.offset + offset, ..self.clone() }
    }

    /// What is left once an enum has taken `cases` of them.
    pub fn without(&self, cases: u64) -> Self {
        Self { count: self.count.saturating_sub(cases), taken: self.taken + cases, ..self.clone() }
    }

    /// Which of them `value` is. `None` if it is a real value.
    #[inline]
    pub fn index(&self, value: &[u8]) -> Option<u64> {
        let index = match self.code {
            Code::Rising { size, first, step } => {
                let above = number(value, self.offset, size)?.checked_sub(first)?;
                (above & (step - 1) == 0).then_some(above >> step.trailing_zeros())?
            }
            Code::Falling(ref bits) => {
                (1 << bits.len()) - 1 - gather(value.get(self.offset as usize..)?, bits)?
            }
        };
        index.checked_sub(self.taken).filter(|&index| index < self.count)
    }
}

/// The little-endian number of `size` bytes, at most 8, at `offset`.
#[inline]
pub(super) fn number(bytes: &[u8], offset: u64, size: u64) -> Option<u64> {
    let bytes = bytes.get(offset as usize..)?.get(..size as usize)?;
    Some(match bytes.try_into() {
        Ok(word) => u64::from_le_bytes(word),
        Err(_) => bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
    })
}

/// The number that these bits of `bytes` make, lowest first.
pub(super) fn gather(bytes: &[u8], bits: &[u64]) -> Option<u64> {
    bits.iter().try_rfold(0, |number, bit| {
        Some(number << 1 | u64::from(bytes.get((bit / 8) as usize)? >> (bit % 8) & 1))
    })
}

//! How an enum records which case it holds. Cases with a payload are numbered first.

use std::borrow::Cow;

use super::extra_inhabitants::{ExtraInhabitants, gather, number};

/// No tag, and no number of an empty case, takes more bits.
const MAX_BITS: usize = 32;

#[derive(Debug)]
pub(super) struct Tagging {
    /// The size of the whole enum.
    pub size: u64,
    pub extra: ExtraInhabitants,
    method: Method,
}

#[derive(Debug)]
enum Method {
    /// No case has a payload, so the value is the number of its case.
    Number,
    /// Empty cases take the payload's extra inhabitants, and then a tag after the payload.
    OnePayload { payload_size: u64, payload_extra: ExtraInhabitants, empty: u64 },
    /// Each payload has a tag. The tags after those share out the empty cases.
    Tags { payloads: u64, tag_bits: Vec<u64>, empty_case_bits: Vec<u64>, mask: Vec<u8> },
}

impl Tagging {
    pub fn without_payload(cases: u64) -> Self {
        let size = bytes_for(bits_for(cases));
        Self { size, extra: ExtraInhabitants::numbers_from(cases, size), method: Method::Number }
    }

    pub fn one_payload(payload_size: u64, payload_extra: ExtraInhabitants, empty: u64) -> Self {
        let left_over = empty.saturating_sub(payload_extra.count);
        let tags = 1 + left_over.div_ceil(1 << (8 * payload_size.min(4)));
        Self {
            size: payload_size + bytes_for(bits_for(tags)),
            extra: payload_extra.without(empty),
            method: Method::OnePayload { payload_size, payload_extra, empty },
        }
    }

    /// `mask` has the bits that no payload uses. It is empty if the tag is wholly after them.
    pub fn several_payloads(payload_size: u64, payloads: u64, empty: u64, mask: &[u8]) -> Self {
        let is_spare = |bit: &u64| gather(mask, &[*bit]) == Some(1);
        let spare_bits =
            Vec::from_iter((0..8 * payload_size.min(mask.len() as u64)).filter(is_spare));
        let empty_case_bits =
            Vec::from_iter((0..8 * payload_size).filter(|bit| !is_spare(bit)).take(MAX_BITS));
        let tags = payloads + empty.div_ceil(1 << empty_case_bits.len());

        // The tag takes the highest spare bits, and whole bytes after the payload if it needs more.
        let needed = bits_for(tags) as usize;
        let size = payload_size + bytes_for(needed.saturating_sub(spare_bits.len()) as u64);
        let unused = spare_bits.len().saturating_sub(needed);
        let tag_bits = spare_bits[unused..].iter().copied().chain(8 * payload_size..8 * size);

        // Extra inhabitants use the lowest 32 spare bits, with those of the tag as the low digits.
        let mut digits = spare_bits[..spare_bits.len().min(MAX_BITS)].to_vec();
        let rotation = unused.min(digits.len());
        digits.rotate_left(rotation);
        let digits = digits.into_iter().chain(8 * payload_size..8 * size).take(MAX_BITS);
        Self {
            size,
            extra: ExtraInhabitants::above_tags(tags, digits.collect()),
            method: Method::Tags {
                payloads,
                tag_bits: tag_bits.take(MAX_BITS).collect(),
                empty_case_bits,
                mask: mask.to_vec(),
            },
        }
    }

    /// The number of the case in `value`. Damaged memory may give one that does not exist.
    #[inline]
    pub fn case(&self, value: &[u8]) -> Option<u64> {
        match &self.method {
            Method::Number => number(value, 0, self.size),
            &Method::OnePayload { payload_size, ref payload_extra, empty } => {
                let low_bytes = payload_size.min(4);
                Some(match number(value, payload_size, self.size - payload_size)? {
                    0 => payload_extra
                        .index(value)
                        .filter(|_| empty > 0)
                        .map_or(0, |index| 1 + index),
                    tag => {
                        let index = (tag - 1) << (8 * low_bytes) | number(value, 0, low_bytes)?;
                        index.checked_add(1 + payload_extra.count)?
                    }
                })
            }
            Method::Tags { payloads, tag_bits, empty_case_bits, .. } => {
                let tag = gather(value, tag_bits)?;
                let Some(high) = tag.checked_sub(*payloads) else { return Some(tag) };
                payloads
                    .checked_add(high << empty_case_bits.len() | gather(value, empty_case_bits)?)
            }
        }
    }

    /// The payload in `value`, with no bits of the tag in it.
    #[inline]
    pub fn payload<'v>(&self, value: &'v [u8]) -> Cow<'v, [u8]> {
        match &self.method {
            Method::Tags { mask, .. } if !mask.is_empty() => {
                let mask = mask.iter().chain(std::iter::repeat(&0));
                let bytes = value.iter().zip(mask).take(self.size as usize);
                bytes.map(|(byte, mask)| byte & !mask).collect()
            }
            _ => value.into(),
        }
    }
}

fn bits_for(count: u64) -> u64 {
    count.next_power_of_two().trailing_zeros().into()
}

fn bytes_for(bits: u64) -> u64 {
    if bits == 0 { 0 } else { bits.div_ceil(8).next_power_of_two() }
}

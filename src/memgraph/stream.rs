//! The serialised form of most small tables: a run of 32-bit integers, and the strings that they name.

use std::ops::Range;

use plist::Dictionary;

use super::container::Inflater;
use crate::memory::{Cause, search, text, u32_at};

pub struct Stream<'a> {
    integers: &'a [[u8; 4]],
    strings: &'a [u8],
    /// Many integers may name one long string, so each copy counts as inflated.
    inflater: &'a Inflater,
}

impl<'a> Stream<'a> {
    /// What `parse` makes of the stream in the archive under `key`, or the default if there is none.
    pub fn read<T: Default>(
        inflater: &Inflater,
        holder: &Dictionary,
        key: &str,
        parse: impl FnOnce(&mut Stream, &Dictionary) -> Option<T>,
    ) -> Result<T, Cause> {
        let Some(archive) = inflater.archive(holder, key)? else { return Ok(T::default()) };
        let read = || {
            let data = archive.get("simpleSerializerData")?.as_data()?;
            let [integers, strings, end] = [4, 8, 12].map(|at| Some(u32_at(data, at)? as usize));
            let integers = data.get(integers?..strings?)?.as_chunks().0;
            parse(&mut Stream { integers, strings: data.get(strings?..end?)?, inflater }, &archive)
        };
        read().ok_or_else(|| Cause::damaged(format!("its {key} is not in the form that is known")))
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.integers.split_off_first().copied().map(u32::from_le_bytes)
    }

    pub fn u32s<const N: usize>(&mut self) -> Option<[u32; N]> {
        Some(self.integers.split_off(..N)?.first_chunk()?.map(u32::from_le_bytes))
    }

    /// Its high half comes first.
    pub fn u64(&mut self) -> Option<u64> {
        Some(u64::from(self.u32()?) << 32 | u64::from(self.u32()?))
    }

    /// An absent string is empty.
    pub fn string(&mut self) -> Option<String> {
        let offset = self.u32()?;
        self.string_at(offset)
    }

    pub fn string_at(&self, offset: u32) -> Option<String> {
        let string = if offset == u32::MAX {
            String::new()
        } else {
            text(self.strings.get(offset as usize..)?)
        };
        self.inflater.spend((size_of::<String>() + string.len()) as u64).ok()?;
        Some(string)
    }

    /// So many items. Nothing is reserved, so a false count costs no more than the stream has.
    pub fn several<T>(
        &mut self,
        count: u32,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    /// A count, and so many items.
    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count = self.u32()?;
        self.several(count, item)
    }

    /// `value`, if every integer was used.
    pub fn ends_with<T>(&self, value: T) -> Option<T> {
        self.integers.is_empty().then_some(value)
    }
}

/// Names for ranges of addresses.
#[derive(Debug, Default)]
pub struct RangeMap {
    /// Sorted, each with the index of its string.
    ranges: Vec<(Range<u64>, u32)>,
    pub strings: Vec<String>,
}

impl RangeMap {
    pub fn read(inflater: &Inflater, holder: &Dictionary, key: &str) -> Result<Self, Cause> {
        Stream::read(inflater, holder, key, |stream, _| {
            let mut ranges = stream.list(|stream| {
                let start = stream.u64()?;
                Some((start..start.saturating_add(stream.u64()?), stream.u32()?))
            })?;
            ranges.sort_unstable_by_key(|(range, _)| (range.start, range.end));
            let strings = stream.list(Stream::string)?;
            stream.ends_with(Self { ranges, strings })
        })
    }

    /// The name of the range that holds `address`, and how far into it that is.
    pub fn at(&self, address: u64) -> Option<(&str, u64)> {
        let found = search(&self.ranges, address, |(range, _)| range.clone());
        let (range, index) = &self.ranges[found.ok()?];
        Some((self.strings.get(*index as usize)?, address - range.start))
    }
}

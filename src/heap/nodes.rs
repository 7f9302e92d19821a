//! Numbering objects by address, in about one byte for every hundred of the heap.

use super::kernel::{Chunk, STRIDE};

const WORDS: usize = Chunk::SIZE / STRIDE / 64;

/// The numbered objects of one chunk.
pub struct Marks<'h> {
    pub chunk: Chunk<'h>,
    /// One bit for each place where an object can start.
    bits: Box<[u64; WORDS]>,
    /// The number of the first object in each word of `bits`.
    numbers: Box<[u32; WORDS]>,
}

impl<'h> Marks<'h> {
    pub fn new(chunk: Chunk<'h>) -> Self {
        Self { chunk, bits: Box::new([0; _]), numbers: Box::new([0; _]) }
    }

    pub fn mark(&mut self, address: u64) {
        let place = (address - self.chunk.address) as usize / STRIDE;
        self.bits[place / 64] |= 1 << (place % 64);
    }

    pub fn is_empty(&self) -> bool {
        self.bits.iter().all(|&word| word == 0)
    }

    #[inline]
    fn number(&self, address: u64) -> Option<u32> {
        let offset = Some(address.wrapping_sub(self.chunk.address) as usize)
            .filter(|offset| offset.is_multiple_of(STRIDE))?;
        let (word, bit) = (offset / STRIDE / 64, 1 << (offset / STRIDE % 64));
        let bits = self.bits.get(word).filter(|&bits| bits & bit != 0)?;
        Some(self.numbers[word] + (bits & (bit - 1)).count_ones())
    }
}

pub struct Nodes<'h> {
    pub chunks: Vec<Marks<'h>>,
    /// The chunks' addresses, close together for searching.
    starts: Vec<u64>,
    pub count: u32,
}

impl<'h> Nodes<'h> {
    /// `chunks` are in address order.
    pub fn new(mut chunks: Vec<Marks<'h>>) -> Self {
        let mut count = 0;
        for Marks { bits, numbers, .. } in &mut chunks {
            for (word, number) in bits.iter().zip(numbers.iter_mut()) {
                (*number, count) = (count, count + word.count_ones());
            }
        }
        Self { starts: chunks.iter().map(|marks| marks.chunk.address).collect(), chunks, count }
    }

    /// The number of the object at `address`, which is often in `near`.
    #[inline]
    pub fn number(&self, address: u64, near: &Marks) -> Option<u32> {
        let search = || {
            self.chunks
                .get(self.starts.partition_point(|&start| start <= address).checked_sub(1)?)?
                .number(address)
        };
        near.number(address).or_else(search)
    }

    pub fn address(&self, node: u32) -> u64 {
        let marks = &self.chunks[self.chunks.partition_point(|marks| marks.numbers[0] <= node) - 1];
        let word = marks.numbers.partition_point(|&number| number <= node) - 1;
        let later = (marks.numbers[word]..node).fold(marks.bits[word], |bits, _| bits & (bits - 1));
        marks.chunk.address + ((word * 64 + later.trailing_zeros() as usize) * STRIDE) as u64
    }
}

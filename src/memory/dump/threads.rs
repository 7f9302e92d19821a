//! A core's threads: their registers, and how far their stacks reach.

use std::ops::Range;

use foldhash::HashSet;

use crate::memory::bytes::{u32_at, u64_at};
use crate::memory::{Header, Region, search};

/// A thread's state.
#[derive(Clone, Debug)]
pub struct Thread {
    /// Its general registers, by name.
    pub registers: Vec<(&'static str, u64)>,
    /// Its stack pointer, without a signature.
    pub sp: u64,
    /// As much of its stack as the dump has. Empty if the stack pointer leads out of the dump.
    pub stack: Range<u64>,
}

const X86_64_REGISTERS: [&str; 17] = [
    "rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip",
];
const ARM64_REGISTERS: [&str; 33] = [
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27",
    "x28", "fp", "lr", "sp", "pc",
];

/// The bits of an address on a Mac and on a phone. arm64e signs a saved state above them.
const ADDRESS_MASKS: [u64; 2] = [(1 << 47) - 1, (1 << 36) - 1];
/// How many frames are walked, in all threads together: eight full main stacks of empty frames.
const MAX_FRAMES: usize = 1 << 22;
/// How many segments a stack may have on each side of its pointer. It keeps the time for a
/// thread apart from the number of segments.
const MAX_STACK_SEGMENTS: usize = 256;

pub struct ThreadReader {
    is_intel: bool,
    /// One for each segment, sorted.
    regions: Vec<Region>,
    /// Where the segments that allow no access end. Such a guard lies under every stack.
    guard_ends: HashSet<u64>,
    frames_left: usize,
}

impl ThreadReader {
    pub fn new(core: &Header, regions: Vec<Region>) -> Self {
        let guards = core.segments.iter().filter(|segment| !segment.readable);
        Self {
            is_intel: core.cpu.is_intel(),
            regions,
            guard_ends: guards.map(|segment| segment.range.end).collect(),
            frames_left: MAX_FRAMES,
        }
    }

    /// Reads the body of an `LC_THREAD`.
    pub fn read(&mut self, states: &[u8]) -> Option<Thread> {
        let registers = general_registers(states, self.is_intel)?;
        let value = |names: [&str; 2]| {
            registers.iter().find(|(name, _)| names.contains(name)).map(|&(_, value)| value)
        };
        let (sp, fp) = (value(["sp", "rsp"])?, value(["fp", "rbp"])?);
        let found =
            ADDRESS_MASKS.into_iter().find_map(|mask| Some((mask, self.index_of(sp & mask)?)));
        let (sp, stack) = match found {
            Some((mask, index)) => {
                (sp & mask, self.stack_start(index)..self.stack_end(index, fp, mask))
            }
            None => (sp & ADDRESS_MASKS[0], 0..0),
        };
        Some(Thread { registers, sp, stack })
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        search(&self.regions, address, Region::range).ok()
    }

    /// The segments under the one at `index` are stack too if they lead down to a guard.
    fn stack_start(&self, index: usize) -> u64 {
        let below = self.regions[..=index].windows(2).rev().take_while(|pair| touch(pair));
        let own = self.regions[index].address;
        let mut starts =
            [own].into_iter().chain(below.map(|pair| pair[0].address)).take(MAX_STACK_SEGMENTS);
        starts.find(|start| self.guard_ends.contains(start)).unwrap_or(own)
    }

    /// The segments over the one at `index` are stack as far as the chain of frames goes. Lying
    /// next to a stack is not enough, because the heap may do so.
    fn stack_end(&mut self, index: usize, fp: u64, mask: u64) -> u64 {
        let above = self.regions[index..].windows(2).take_while(|pair| touch(pair));
        let reach = index..=index + above.take(MAX_STACK_SEGMENTS).count();
        let (mut last, mut frame) = (index, fp & mask);
        while let Some(holder) = self.index_of(frame).filter(|holder| reach.contains(holder))
            && self.frames_left > 0
        {
            self.frames_left -= 1;
            let region = &self.regions[holder];
            // A frame starts with its caller's frame pointer, and the first has none.
            match u64_at(&region.bytes, frame - region.address).map(|saved| saved & mask) {
                Some(caller) if caller == 0 || caller > frame => (last, frame) = (holder, caller),
                _ => break,
            }
        }
        self.regions[last].range().end
    }
}

fn touch(pair: &[Region]) -> bool {
    pair[0].range().end == pair[1].address
}

fn general_registers(mut states: &[u8], is_intel: bool) -> Option<Vec<(&'static str, u64)>> {
    let (names, body): (&[&str], _) = loop {
        let (flavour, count) = (u32_at(states, 0)?, u32_at(states, 4)?);
        let (body, rest) = states[8..].split_at_checked((count as usize).checked_mul(4)?)?;
        match (is_intel, flavour) {
            (true, 4) => break (&X86_64_REGISTERS, body),
            (false, 6) => break (&ARM64_REGISTERS, body),
            // The kernel's wrapper around one more flavour and count.
            (true, 7) | (false, 1) => states = body,
            _ => states = rest,
        }
    };
    let values = body.as_chunks().0.iter().map(|&value| u64::from_le_bytes(value));
    Some(names.iter().copied().zip(values).collect())
}

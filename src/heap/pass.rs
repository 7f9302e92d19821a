//! One pass over a dump: getting at each chunk the faster way, and reporting progress.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::Instant;

use super::Heap;
use super::kernel::Chunk;
use super::per_thread::PerThread;
use crate::memory::Memory;

pub type Progress = dyn Fn(u64, u64) + Send + Sync;

pub struct Pass<'h> {
    heap: &'h Heap,
    copiers: PerThread<Copier>,
    /// Locked while reporting, so that reports come in order.
    done: Mutex<u64>,
    total: u64,
}

/// Mapping a file is nearly free while the system caches it in large pages. In small ones, it
/// takes twice as long as copying. Nothing says which it is, so this times it now and then.
#[derive(Default)]
struct Copier {
    buffer: Vec<u8>,
    /// Chunks to go before the mapping is timed again.
    turns: u32,
    /// How many timings in a row were slow.
    slow: u32,
}

/// Large pages map at over twice this rate, and small ones at under half.
const BYTES_PER_NANOSECOND: u128 = 64;
/// The least that one page fault maps.
const FAULT: usize = 64 << 10;

impl Copier {
    fn copy(&mut self, memory: &Memory, chunk: Chunk) -> Option<&[u8]> {
        if self.turns == 0 {
            let start = Instant::now();
            black_box(chunk.bytes.iter().step_by(FAULT).fold(0, |all, byte| all ^ byte));
            let is_slow =
                start.elapsed().as_nanos() * BYTES_PER_NANOSECOND > chunk.bytes.len() as u128;
            self.slow = if is_slow { self.slow + 1 } else { 0 };
            // A slow timing may be the fault that maps a large page, so it is taken twice more.
            self.turns = if matches!(self.slow, 1 | 2) { 0 } else { 32 };
            return None;
        }
        self.turns -= 1;
        (self.slow > 0).then(|| {
            self.buffer.resize(Chunk::SIZE, 0);
            memory.copy_from_file(chunk.address, &mut self.buffer[..chunk.bytes.len()])
        })?
    }
}

impl Heap {
    pub(super) fn pass<'c>(&self, chunks: impl IntoIterator<Item = &'c Chunk<'c>>) -> Pass<'_> {
        let total = chunks.into_iter().map(|chunk| chunk.bytes.len() as u64).sum();
        self.progress.iter().for_each(|report| report(0, total));
        Pass { heap: self, copiers: PerThread::new(Copier::default), done: Mutex::new(0), total }
    }
}

impl Pass<'_> {
    /// Gives `work` the chunk, or a copy of it.
    pub fn run<T>(&self, chunk: Chunk, work: impl FnOnce(Chunk) -> T) -> T {
        let mut copier = self.copiers.mine();
        let copy = copier.copy(&self.heap.dump.memory, chunk);
        let result = work(Chunk { bytes: copy.unwrap_or(chunk.bytes), ..chunk });
        if let Some(report) = &self.heap.progress {
            let mut done = self.done.lock().expect("no thread panics");
            *done += chunk.bytes.len() as u64;
            report(*done, self.total);
        }
        result
    }
}

//! One pass over a dump: reporting progress.

use std::sync::Mutex;

use super::Heap;
use super::kernel::Chunk;

pub type Progress = dyn Fn(u64, u64) + Send + Sync;

pub struct Pass<'h> {
    heap: &'h Heap,
    /// Locked while reporting, so that reports come in order.
    done: Mutex<u64>,
    total: u64,
}

impl Heap {
    pub(super) fn pass<'c>(&self, chunks: impl IntoIterator<Item = &'c Chunk<'c>>) -> Pass<'_> {
        let total = chunks.into_iter().map(|chunk| chunk.bytes.len() as u64).sum();
        self.progress.iter().for_each(|report| report(0, total));
        Pass { heap: self, done: Mutex::new(0), total }
    }
}

impl Pass<'_> {
    /// Gives `work` the chunk.
    pub fn run<T>(&self, chunk: Chunk, work: impl FnOnce(Chunk) -> T) -> T {
        let result = work(chunk);
        if let Some(report) = &self.heap.progress {
            let mut done = self.done.lock().expect("no thread panics");
            *done += chunk.bytes.len() as u64;
            report(*done, self.total);
        }
        result
    }
}

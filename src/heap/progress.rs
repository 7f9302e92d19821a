//! Telling the caller how far a pass over the dump has come.

use std::sync::Mutex;

use super::Heap;
use super::kernel::Chunk;

pub type Progress = dyn Fn(u64, u64) + Send + Sync;

pub struct Pass<'h> {
    report: Option<&'h Progress>,
    /// Locked while reporting, so that reports come in order.
    done: Mutex<u64>,
    total: u64,
}

impl Heap {
    pub(super) fn pass<'c>(&self, chunks: impl IntoIterator<Item = &'c Chunk<'c>>) -> Pass<'_> {
        let total = chunks.into_iter().map(|chunk| chunk.bytes.len() as u64).sum();
        let report = self.progress.as_deref().inspect(|report| report(0, total));
        Pass { report, done: Mutex::new(0), total }
    }
}

impl Pass<'_> {
    pub fn finished(&self, chunk: Chunk) {
        if let Some(report) = self.report {
            let mut done = self.done.lock().expect("no thread panics");
            *done += chunk.bytes.len() as u64;
            report(*done, self.total);
        }
    }
}

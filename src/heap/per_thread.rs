//! State that a thread keeps from one of rayon's jobs to the next.

use std::ops::DerefMut;
use std::sync::Mutex;

/// Apart in memory, so that threads do not share a cache line.
#[repr(align(128))]
struct Slot<T>(Mutex<T>);

pub struct PerThread<T>(Vec<Slot<T>>);

impl<T> PerThread<T> {
    pub fn new(make: impl Fn() -> T) -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Slot(Mutex::new(make()))).collect())
    }

    pub fn mine(&self) -> impl DerefMut<Target = T> {
        let index = rayon::current_thread_index().unwrap_or(0) % self.0.len();
        self.0[index].0.lock().expect("no thread panics")
    }

    pub fn into_all(self) -> impl Iterator<Item = T> {
        self.0.into_iter().map(|slot| slot.0.into_inner().expect("no thread panics"))
    }
}

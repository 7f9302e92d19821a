//! What one thread has learnt about pointers during a scan.

use foldhash::HashMap;

use super::classes::{ClassId, Entry};

#[derive(Default)]
pub struct Memo {
    /// By the hash of a packed isa's class and magic bits: the class that it probably is.
    guesses: Vec<ClassId>,
    /// By class: those bits. A guess that they confirm needs no other look.
    keys: Vec<u64>,
    entries: HashMap<u64, Entry>,
    /// Recent pointers that lead to no class, by their hash.
    rejected: Vec<u64>,
    rejections: usize,
}

const GUESSES: usize = 1 << 15;
const MOST_REJECTED: usize = 1 << 19;
/// No mask keeps bit 1.
const NO_KEY: u64 = 2;

/// Classes lie at even steps, which a plain multiplication can send to a few slots.
#[inline]
pub fn hash(key: u64) -> usize {
    let product = u128::from(key) * 0x9e37_79b9_7f4a_7c15;
    (((product >> 64) as u64 ^ product as u64) >> 24) as usize
}

impl Memo {
    /// Made when first needed, because a thread may get no work.
    pub fn start(&mut self, keys: impl Iterator<Item = (ClassId, u64)>) {
        if self.guesses.is_empty() {
            (self.guesses, self.rejected) = (vec![0; GUESSES], vec![0; 256]);
            keys.for_each(|(class, key)| self.remember(class, key));
        }
    }

    pub fn remember(&mut self, class: ClassId, key: u64) {
        self.keys.resize(self.keys.len().max(class as usize + 1), NO_KEY);
        self.keys[class as usize] = key;
        self.guesses[hash(key) % GUESSES] = class;
    }

    /// The class of a key, if it is remembered. The function calls nothing and has one branch.
    #[inline]
    pub fn recall(&self) -> impl Fn(u64) -> Option<ClassId> + Copy {
        let (guesses, keys) = (&self.guesses[..GUESSES], &self.keys[..]);
        move |key| {
            Some(guesses[hash(key) % GUESSES])
                .filter(|&class| keys.get(class as usize) == Some(&key))
        }
    }

    /// What `pointer` leads to, asking `validate` as seldom as bounded memory allows.
    pub fn entry(
        &mut self,
        pointer: u64,
        validate: impl FnOnce() -> Option<Entry>,
    ) -> Option<Entry> {
        let slot = hash(pointer) & (self.rejected.len() - 1);
        if self.rejected[slot] == pointer {
            return None;
        }
        if let Some(&entry) = self.entries.get(&pointer) {
            return Some(entry);
        }
        let entry = validate();
        match entry {
            Some(entry) => _ = self.entries.insert(pointer, entry),
            None if self.rejections > self.rejected.len()
                && self.rejected.len() < MOST_REJECTED =>
            {
                self.rejected = vec![0; self.rejected.len() * 2];
            }
            None => (self.rejected[slot], self.rejections) = (pointer, self.rejections + 1),
        }
        entry
    }
}

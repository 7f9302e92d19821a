//! An input's file, which exists only while rows need it.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// It is made on first use, and deleted when dropped.
pub struct Input<'a> {
    make: Box<dyn Fn(&Path) + 'a>,
    folder: OnceCell<TempDir>,
}

impl<'a> Input<'a> {
    pub fn new(make: impl Fn(&Path) + 'a) -> Self {
        Self { make: Box::new(make), folder: OnceCell::new() }
    }

    pub fn path(&self) -> PathBuf {
        let folder = self.folder.get_or_init(|| {
            fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            (self.make)(&folder.path().join("input"));
            folder
        });
        folder.path().join("input")
    }
}

/// Linux caches a file in pages as large as the writes that made it.
pub fn create(path: &Path) -> BufWriter<File> {
    BufWriter::with_capacity(32 << 20, File::create(path).unwrap())
}

pub fn write_words(out: &mut impl Write, words: &[u64]) {
    for part in words.chunks(1 << 16) {
        let bytes = Vec::from_iter(part.iter().map(|word| word.to_le_bytes()));
        out.write_all(bytes.as_flattened()).unwrap();
    }
}

/// Waits for the disk, so that it is idle while rows are timed.
pub fn finish(out: BufWriter<File>) {
    out.into_inner().unwrap().sync_all().unwrap();
}

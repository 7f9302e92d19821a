//! Foundation's classes, and the runtime's records that have no class.

use super::{APP, Class, FOUNDATION, Own, Process, record};

impl Process {
    /// A class of Foundation's. Each ivar is a name, a type encoding and a size.
    pub fn system_class(&mut self, name: &str, ivars: &[(&str, &str, u32)]) -> u64 {
        let ivars =
            ivars.iter().map(|&(name, encoding, size)| (name, encoding, size, Own::Neither));
        let ivars = &Vec::from_iter(ivars);
        self.define(Class { name, ivars, image: FOUNDATION, lacks_arc: true, ..Class::default() })
    }

    /// One that has a size and lists no ivars.
    pub fn unlisted_class(&mut self, name: &str, size: u32) -> u64 {
        let superclass = Some(self.system_class("Padding", &[("_bytes", "?", size - 8)]));
        self.define(Class { name, superclass, image: FOUNDATION, ..Class::default() })
    }

    /// A bridged CF type.
    pub fn cf_class(&mut self, name: &str) -> u64 {
        self.define(Class { name, image: FOUNDATION, counts_itself: true, ..Class::default() })
    }

    /// Loads Core Foundation. Like every image here, it is from iOS 8 or OS X 10.11.
    pub fn add_core_foundation(&mut self) -> usize {
        self.add_image("/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation", true)
    }

    pub fn add_export(&mut self, image: usize, symbol: &str, address: u64) {
        self.images[image].symbols.push((symbol.into(), address));
    }

    /// A heap block that holds `words`.
    pub fn buffer(&mut self, words: &[u64]) -> u64 {
        let buffer = self.malloc(8 * words.len() as u64);
        self.set_bytes(buffer, &record().u64s(words).0);
        buffer
    }

    /// Words in an image's data.
    pub fn static_words(&mut self, image: usize, words: &[u64]) -> u64 {
        let address = self.allocate(self.images[image].segments[2], 8 * words.len() as u64);
        self.set_bytes(address, &record().u64s(words).0);
        address
    }

    /// A `__block` variable with one owner. `words` follow its helpers.
    pub fn byref(&mut self, layout_kind: u64, words: &[u64]) -> u64 {
        let (size, code) = (40 + 8 * words.len() as u64, self.images[APP].segments[0] + 0x800);
        let (byref, flags) = (self.malloc(size), size << 32 | layout_kind << 28 | 0x0300_0002);
        self.set_bytes(byref, &record().u64s(&[0, byref, flags, code, code]).u64s(words).0);
        byref
    }

    /// A block as Swift, C and C++ make them: with helpers and no layout.
    pub fn plain_block(&mut self, class: u64, captures: &[u64]) -> u64 {
        let block = self.block(class, 0, false, captures);
        self.set(block + 8, 0x4300_0002);
        block
    }
}

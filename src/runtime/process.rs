//! The one value that describes a process's runtime.

use super::{Class, Reader};
use crate::memory::Memory;
use crate::word::tagged::{Knowledge, Scheme};
use crate::word::{Format, Os};

/// How a process's runtime packs, signs and tags its words, and how that is known.
#[derive(Clone, Debug)]
pub struct Runtime {
    /// The isa layout, with its retain-count rule, and the class mask.
    pub format: Format,
    /// False when every isa in the process is a raw pointer.
    pub packs_isa: bool,
    /// How the layout is known.
    pub layout_reason: Reason,
    /// How the retain-count rule is known.
    pub rule_reason: Reason,
    /// The scheme of its tagged pointers, and their key if the dump has it.
    pub tagged: Knowledge,
    pub(crate) pointer_mask: u64,
    /// Bits that could hold a signature, in a process that was seen not to sign.
    pub(crate) unsigned_bits: u64,
    /// The basic and extended tables of tagged-pointer classes.
    pub(super) tagged_classes: [Option<u64>; 2],
    pub(crate) side_tables: Option<u64>,
}

/// How something about a runtime is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The user said so.
    Given,
    /// libobjc's debug symbols say so.
    Symbols,
    /// The CPU has no other.
    Cpu,
    /// The images need this system, or a later one.
    Images(Os),
    /// The form of the classes shows it.
    Classes,
    /// So many of the sampled objects show it.
    Objects {
        /// How many show it.
        agreeing: usize,
        /// How many were sampled.
        sampled: usize,
    },
    /// Nothing in the dump shows it.
    Assumed,
}

impl Runtime {
    pub(crate) fn reader<'m>(&self, memory: &'m Memory) -> Reader<'m> {
        Reader { memory, class_mask: self.format.class_mask, pointer_mask: self.pointer_mask }
    }

    /// The address in a reference, or `None` if it is nil or a tagged pointer.
    #[inline]
    pub(crate) fn address_in(&self, word: u64) -> Option<u64> {
        (word != 0 && !self.scheme().marks(word)).then_some(word & self.pointer_mask)
    }

    #[inline]
    pub(crate) fn scheme(&self) -> Scheme {
        self.tagged.scheme.unwrap_or(Scheme::Split)
    }

    /// The tables take the stored bits, so this needs no key.
    pub(crate) fn tagged_class(&self, memory: &Memory, word: u64) -> Option<Class> {
        let (reader, (basic, extended)) = (self.reader(memory), self.scheme().slots(word));
        let entry = |table: Option<u64>, slot: u64| {
            reader.read(reader.follow(table?.wrapping_add(slot * 8))?).ok()
        };
        let is_placeholder =
            |class: &Class| class.name.as_deref() == Some("__NSUnrecognizedTaggedPointer");
        entry(self.tagged_classes[0], basic)
            .filter(|class| !is_placeholder(class))
            .or_else(|| entry(self.tagged_classes[1], extended))
    }
}

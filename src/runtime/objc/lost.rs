//! A class whose `class_rw_t` is on a page that the dump lacks, as compressed pages are.

use super::class::Data;
use super::flags::{BITS, FAST_IS_RW_POINTER, META, RW_REALIZED};
use crate::memory::{Memory, Pointer};
use crate::runtime::{Class, MemoryReader};
use crate::word::{is_nonpointer, is_usual_address};

impl MemoryReader<'_> {
    /// What is left of such a class, and what the binaries in `on_disk` add.
    pub(in crate::runtime) fn read_lost(
        &self,
        address: u64,
        on_disk: Option<&Memory>,
    ) -> Option<Class> {
        let bits = self.memory.u64(address.checked_add(BITS)?)?;
        let rw = bits & self.pointer_mask & !7;
        let lacks_rw = self.memory.rest(rw).is_empty();
        // Its `class_rw_ext_t`, or a copy of its `class_ro_t`, may be what is missing instead.
        let lacks_ro = || self.ro_of(rw).is_none_or(|ro| self.memory.rest(ro).is_empty());
        if !is_usual_address(rw) || !(lacks_rw || lacks_ro()) {
            return None;
        }
        let isa = self.isa_of(address)?;
        let compiled = on_disk.and_then(|memory| self.compiled_class(memory, address));
        let class = compiled.or_else(|| {
            let is_sound = lacks_rw && self.has_chain_of_isas(isa, bits);
            is_sound.then(|| Class::absent(address))
        })?;
        let superclass = self.superclass_of(address).map_or(Pointer::Null, Pointer::Address);
        // Of the classes whose isa is the root metaclass, only the root has no superclass.
        let is_meta = match class.name {
            Some(_) => class.is_meta(),
            None => superclass != Pointer::Null && self.isa_of(isa).is_none_or(|root| root == isa),
        };
        Some(Class {
            isa: Pointer::Address(isa),
            superclass,
            bits,
            rw: Some(Data { address: rw, flags: RW_REALIZED | if is_meta { META } else { 0 } }),
            is_lost: true,
            ..class
        })
    }

    /// The metaclass of the class at this address.
    pub fn isa_of(&self, class: u64) -> Option<u64> {
        let word = self.memory.u64(class)?;
        let isa = word & if is_nonpointer(word) { self.class_mask } else { self.pointer_mask };
        Some(isa).filter(|&isa| is_usual_address(isa) && isa.is_multiple_of(8))
    }

    /// Whether `isa` leads to a root metaclass, or out of sight from a class that `bits` marks.
    fn has_chain_of_isas(&self, isa: u64, bits: u64) -> bool {
        let Some(root) = self.isa_of(isa) else { return false };
        self.isa_of(root) == Some(root)
            || (bits & FAST_IS_RW_POINTER != 0 && self.memory.rest(root).is_empty())
    }

    fn compiled_class(&self, on_disk: &Memory, address: u64) -> Option<Class> {
        let file = MemoryReader { memory: on_disk, ..*self };
        let mut class = file.read(address).ok().filter(|class| class.name.is_some())?;
        // When a superclass has grown, the file's layouts no longer fit the moved ivars.
        if let Some(slot) = file.first_ivar_offset_slot(&class)
            && self.memory.u32(slot) != on_disk.u32(slot)
        {
            (class.ro, class.instance_size) = (None, None);
        }
        Some(class)
    }
}

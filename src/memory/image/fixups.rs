//! A linked image's pointers: chained fixups, or rebase and bind opcodes.

use std::cell::OnceCell;

use foldhash::HashMap;
use object::LittleEndian as LE;
use object::macho::{self, BindDylib, DyldInfoCommand};
use object::read::macho::{DyldChainedFixups, Fixup, LoadCommandVariant as Command};

use super::loader::{Loader, import};
use crate::memory::header::commands;
use crate::memory::symbols::Symbols;
use crate::memory::{Bytes, Cause, Header, Memory, Pointer};

/// Loads an executable, library or bundle `slide` bytes above its own addresses.
pub fn load(header: &Header, file: &Bytes, slide: u64) -> Result<Memory, Cause> {
    let segments = header.segments.iter().map(|segment| {
        let is_noise = header.encrypted && segment.name == "__TEXT";
        let size = if is_noise {
            0
        } else {
            segment.file_size.min(segment.range.end - segment.range.start)
        };
        (segment.range.start.wrapping_add(slide), file.slice(segment.file_offset, size))
    });
    let loader = Loader::new(segments, header.pointer_size, file.len());
    let mut linker = Linker { header, file, slide, loader, own_symbols: OnceCell::new() };
    for command in commands(file)? {
        let command = command?;
        if let Some(chains) = command.dyld_chained_fixups()? {
            linker.follow_chains(chains.chained_fixups(LE, &**file)?)?;
        } else if let Some(info) = command.dyld_info()? {
            linker.run_opcodes(info)?;
        } else if matches!(command.variant()?, Command::Dysymtab(table) if table.nextrel.get(LE) != 0)
        {
            return Err(Cause::NothingToRead(
                "it is bound by relocations, as before OS X 10.6, which are not read",
            ));
        }
    }
    Ok(linker.loader.finish())
}

struct Linker<'data> {
    header: &'data Header,
    file: &'data [u8],
    slide: u64,
    loader: Loader,
    own_symbols: OnceCell<HashMap<&'data [u8], u64>>,
}

impl Linker<'_> {
    fn follow_chains(&mut self, chains: DyldChainedFixups<LE>) -> Result<(), Cause> {
        let imports = chains.imports(LE)?.map(|entry| {
            entry.map(|entry| offset(self.resolve(entry.name, entry.dylib), entry.addend))
        });
        let imports: Vec<_> = imports.collect::<Result<_, _>>()?;
        let base = self.header.base();
        for starts in chains.segments(LE)? {
            let starts = starts?;
            let index = starts.index() as usize;
            let segment = self.loader.original(index)?.clone();
            let last_pointer = u64::from(starts.header().max_valid_pointer.get(LE));
            for fixup in starts.fixups(LE, base, &segment) {
                let (at, fixup) = fixup?;
                let pointer = match fixup {
                    Fixup::Rebase(rebase) => {
                        Pointer::Address(match base.wrapping_add(rebase.target_offset) {
                            // A 32-bit chain steps over long gaps by borrowing a word that is no pointer.
                            word if last_pointer != 0 && word > last_pointer => {
                                word.wrapping_sub((0x400_0000 + last_pointer) / 2)
                            }
                            target => target.wrapping_add(self.slide),
                        })
                    }
                    Fixup::Bind(bind) => {
                        let target = imports.get(bind.ordinal as usize);
                        let target =
                            target.ok_or_else(|| Cause::damaged("a fixup names no import"))?;
                        offset(target.clone(), bind.addend.into())
                    }
                    _ => return Err(Cause::NothingToRead("it is a kernel or firmware image")),
                };
                self.loader.write((index, at), pointer)?;
            }
        }
        Ok(())
    }

    /// Weak and lazy binds are left out: their slots already point into this image.
    fn run_opcodes(&mut self, info: &DyldInfoCommand<LE>) -> Result<(), Cause> {
        let pointer_size = self.header.pointer_size as u8;
        if self.slide != 0 {
            for rebase in info.rebases(LE, self.file, pointer_size)? {
                let rebase = rebase?;
                let slot = (rebase.segment_index.into(), rebase.segment_offset);
                let target = self.loader.stored(slot)?.wrapping_add(self.slide);
                self.loader.write(slot, Pointer::Address(target))?;
            }
        }
        let mut last = (None, Pointer::Null);
        for bind in info.binds(LE, self.file, pointer_size)? {
            let bind = bind?;
            if last.0 != Some((bind.symbol, bind.dylib)) {
                last = (Some((bind.symbol, bind.dylib)), self.resolve(bind.symbol, bind.dylib));
            }
            if bind.kind == macho::BIND_TYPE_POINTER {
                let slot = (bind.segment_index.into(), bind.segment_offset);
                self.loader.write(slot, offset(last.1.clone(), bind.addend))?;
            }
        }
        Ok(())
    }

    /// A weak or flat-namespace bind may name a symbol of this very image.
    fn resolve(&self, symbol: &[u8], dylib: BindDylib) -> Pointer {
        if let Some(index) = dylib.index() {
            return import(
                symbol,
                self.header.libraries.get((index as usize).wrapping_sub(1)).cloned(),
            );
        }
        let own = self
            .own_symbols
            .get_or_init(|| Symbols::in_file(self.header, self.file).starting_with("").collect());
        own.get(symbol).map_or_else(
            || import(symbol, None),
            |address| Pointer::Address(address.wrapping_add(self.slide)),
        )
    }
}

fn offset(pointer: Pointer, addend: i64) -> Pointer {
    pointer
        .address()
        .map_or(pointer, |address| Pointer::Address(address.wrapping_add_signed(addend)))
}

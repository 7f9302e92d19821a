//! The process as each writer saves it.

use std::io::{self, Write};
use std::path::Path;

use super::macho::{SEGMENT_NAMES, command, segment};
use super::{Layout, Process, STACK_SIZE, record};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// lldb's, with everything.
    Full,
    /// lldb's default: no headers, no names and no class_ro_t.
    Modified,
    /// lldb's, with no heap.
    Stack,
    /// The kernel's and gcore's: everything, with no list of images.
    Kernel,
}

impl Process {
    pub fn core(&self, style: Style) -> Vec<u8> {
        self.core_with(style, &[])
    }

    /// With more load commands.
    pub fn core_with(&self, style: Style, extra: &[Vec<u8>]) -> Vec<u8> {
        let mut core = Vec::new();
        self.write_core(style, extra, &[], &mut core).unwrap();
        core
    }

    /// The caller appends the bytes of the `more` segments, each an address and a size.
    pub fn write_core(
        &self,
        style: Style,
        extra: &[Vec<u8>],
        more: &[(u64, u64)],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let process = self.linked();
        let is_stack = |address: u64| process.threads.iter().any(|(stack, _)| *stack == address);
        let mut saved = Vec::from_iter(process.areas.iter().filter_map(|(&address, area)| {
            // lldb cuts each stack near its pointer, which leaves later segments unaligned in the file.
            let skip = if is_stack(address) && style != Style::Kernel { 0x2f88 } else { 0 };
            let is_kept = match style {
                Style::Stack => is_stack(address),
                Style::Modified => area.is_dirty,
                _ => true,
            };
            is_kept.then(|| (address + skip, &area.live[skip as usize..], area.is_dirty))
        }));
        for hole in &self.holes {
            saved = Vec::from_iter(saved.into_iter().flat_map(|(address, bytes, is_dirty)| {
                let [start, end] = [hole.start, hole.end]
                    .map(|edge| edge.saturating_sub(address).min(bytes.len() as u64) as usize);
                [
                    (address, &bytes[..start], is_dirty),
                    (address + end as u64, &bytes[end..], is_dirty),
                ]
            }));
            saved.retain(|(_, bytes, _)| !bytes.is_empty());
        }
        saved.sort_by_key(|&(address, ..)| style != Style::Kernel && address % 0x1000 == 0);

        let mut commands: Vec<_> = process
            .threads
            .iter()
            .map(|(stack, registers)| process.thread(*stack, registers, style))
            .collect();
        commands.extend_from_slice(extra);
        let start = 32 + (commands.concat().len() + 40 + 72 * (saved.len() + more.len())) as u64;
        let note = if style == Style::Kernel { Vec::new() } else { process.image_infos(start) };
        let owner = if note.is_empty() { "padding" } else { "all image infos" };
        commands.push(self::note(owner, start, note.len() as u64));
        let first = (start + note.len() as u64).next_multiple_of(0x1000);
        let sizes =
            saved.iter().map(|&(address, bytes, is_dirty)| (address, bytes.len() as u64, is_dirty));
        let mut offset = first;
        for (address, size, is_dirty) in
            sizes.chain(more.iter().map(|&(address, size)| (address, size, true)))
        {
            commands.push(segment("", [address, size, offset], if is_dirty { 3 } else { 5 }, &[]));
            offset += size;
        }
        out.write_all(
            &record().bytes([process.header(4, 0, &commands), note].concat(), first as usize).0,
        )?;
        saved.iter().try_for_each(|(_, bytes, _)| out.write_all(bytes))
    }

    fn thread(&self, stack: u64, first: &[u64], style: Style) -> Vec<u8> {
        let (flavour, count, sp, pc) =
            if self.config.layout == Layout::X86_64 { (4, 21, 7, 16) } else { (6, 34, 31, 32) };
        let mut registers = first.to_vec();
        registers.resize(count, 0);
        (registers[sp], registers[pc]) =
            (stack + STACK_SIZE - 0x1000, self.images[0].segments[0] + 0x800);
        let words = 2 * count as u32;
        let wrapper =
            if flavour == 4 && style == Style::Kernel { &[7, words + 2][..] } else { &[] };
        command(4, record().u32s(wrapper).u32s(&[flavour, words]).u64s(&registers))
    }

    /// The note's payload, which will lie at `start` in the file.
    fn image_infos(&self, start: u64) -> Vec<u8> {
        let mut note =
            record().u32s(&[1, self.images.len() as u32]).u64s(&[start + 24]).u32s(&[48, 0]);
        let mut tail = record();
        for image in &self.images {
            let at = start + 24 + 48 * self.images.len() as u64 + tail.0.len() as u64;
            note = note
                .u64s(&[at + 4 * 32])
                .bytes(image.uuid, 16)
                .u64s(&[image.segments[0], at])
                .u32s(&[4, 1]);
            for (name, address) in SEGMENT_NAMES.iter().zip(image.segments) {
                tail = tail.bytes(name, 16).u64s(&[address, 0]);
            }
            tail = tail.bytes(&image.path, image.path.len() + 1);
        }
        [note.0, tail.0].concat()
    }

    /// The writable memory, as fridump names it. The heap comes in pieces with decimal names.
    pub fn write_fridump(&self, folder: &Path) {
        for (&address, area) in self.areas.iter().filter(|(_, area)| area.is_dirty) {
            for (start, piece) in (address..).step_by(0x1000).zip(area.live.chunks(0x1000)) {
                let name =
                    if address == self.heap { start.to_string() } else { format!("{start:#x}") };
                std::fs::write(folder.join(name + "_dump.data"), piece).unwrap();
            }
        }
    }

    pub fn heap_bytes(&self) -> &[u8] {
        &self.areas[&self.heap].live
    }
}

pub fn note(owner: &str, offset: u64, size: u64) -> Vec<u8> {
    command(0x31, record().bytes(owner, 16).u64s(&[offset, size]))
}

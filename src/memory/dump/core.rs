//! The MH_CORE container, as lldb, the kernel and gcore write it.

use object::LittleEndian as LE;
use object::read::macho::LoadCommandVariant as Command;

use super::{Contents, LoadedImage, Thread};
use crate::memory::bytes::{array_at, text, u32_at, u64_at};
use crate::memory::header::commands;
use crate::memory::{Bytes, Cause, Header, Region};

/// gcore's file-reference and compressed-data commands.
const GCORE_PRIVATE: [u32; 2] = [0x141, 0x142];
const KERNEL: &str = "this is a kernel core; give a core of one process";

pub fn read(file: &Bytes) -> Result<Contents, Cause> {
    let header = Header::parse(file)?;
    if header.pointer_size != 8 {
        return Err(Cause::Unsupported(
            "32-bit dumps are not read; `isa decode` takes their words".into(),
        ));
    }
    let mut contents = Contents { cpu: Some(header.cpu), ..Contents::default() };
    let (mut promised, mut held) = (0u64, 0);
    for segment in header.segments.iter().filter(|segment| segment.file_size != 0) {
        let size = segment.file_size.min(segment.range.end - segment.range.start);
        let region = Region::new(segment.range.start, file.slice(segment.file_offset, size));
        (promised, held) = (promised.saturating_add(size), held + region.bytes.len() as u64);
        if !segment.writable {
            contents.read_only.push(region.clone());
        }
        contents.regions.push(region);
    }
    if held > 2 * file.len() as u64 {
        return Err(Cause::damaged("its segments use the same bytes many times"));
    }
    if held < promised {
        let missing = promised - held;
        contents.warning = Some(Cause::Damaged(format!(
            "cut short: {missing} of {promised} bytes of memory are missing"
        )));
    }
    contents.regions.sort_by_key(|region| region.address);

    for command in commands(file)? {
        let command = command?;
        match command.variant()? {
            Command::Thread(_, states) => {
                contents.threads.extend(thread(states, header.cpu.is_intel(), &contents.regions))
            }
            Command::Note(note) => {
                let payload = file.slice(note.offset.get(LE), note.size.get(LE));
                read_note(&text(&note.data_owner), &payload, file, &mut contents)?;
            }
            _ if GCORE_PRIVATE.contains(&command.cmd().0) => {
                return Err(Cause::Unsupported(
                    "gcore compressed this core or left files out of it; convert it on a Mac with `gcore conv`".into(),
                ));
            }
            _ => {}
        }
    }

    let stacks: foldhash::HashSet<_> =
        contents.threads.iter().map(|thread| thread.stack.clone()).collect();
    if held == 0 {
        Err(contents.warning.unwrap_or(Cause::NothingToRead("the core holds no memory")))
    } else if contents.regions.iter().all(|region| region.address >> 48 == 0xffff) {
        Err(Cause::Unsupported(KERNEL.into()))
    } else if contents.regions.iter().all(|region| stacks.contains(&region.range())) {
        Err(Cause::NothingToRead(
            "the core holds only stacks; save it with `process save-core --style modified-memory`",
        ))
    } else {
        Ok(contents)
    }
}

fn read_note(
    owner: &str,
    payload: &[u8],
    file: &[u8],
    contents: &mut Contents,
) -> Result<(), Cause> {
    const KERNEL_BINARY: u32 = 1;
    match owner {
        "addrable bits" => {
            contents.address_bits = u32_at(payload, 4).filter(|bits| (32..64).contains(bits))
        }
        "main bin spec" if u32_at(payload, 4) == Some(KERNEL_BINARY) => {
            return Err(Cause::Unsupported(KERNEL.into()));
        }
        "all image infos" if contents.images.is_empty() => {
            contents.images = image_infos(payload, file).unwrap_or_default()
        }
        "load binary" if contents.images.len() < LoadedImage::MAX_COUNT as usize => contents
            .images
            .extend(u64_at(payload, 20).filter(|&address| address != u64::MAX).map(|address| {
                LoadedImage::new(address, payload.get(36..).map(text), array_at(payload, 4))
            })),
        _ => {}
    }
    Ok(())
}

/// Offsets in this note count from the start of the file.
fn image_infos(note: &[u8], file: &[u8]) -> Option<Vec<LoadedImage>> {
    const MAX_SEGMENTS: u32 = 64;
    let from = |offset: u64| file.get(usize::try_from(offset).ok()?..);
    let image = |entry: &[u8]| {
        let mut image = LoadedImage::new(
            u64_at(entry, 24)?,
            from(u64_at(entry, 0)?).map(text),
            array_at(entry, 8),
        );
        let records = from(u64_at(entry, 32)?).unwrap_or_default().chunks_exact(32);
        for record in records.take(u32_at(entry, 40)?.min(MAX_SEGMENTS) as usize) {
            image.add_segment(text(&record[..16]), u64_at(record, 16)?, 0);
        }
        // lldb may know an image's address only through its segments.
        if image.address == u64::MAX {
            image.address = image.segments.iter().find(|(name, _)| name == "__TEXT")?.1.start;
        }
        Some(image)
    };
    let entries =
        from(u64_at(note, 8)?)?.chunks_exact(u32_at(note, 16).filter(|&size| size >= 48)? as usize);
    Some(
        entries
            .take(u32_at(note, 4)?.min(LoadedImage::MAX_COUNT) as usize)
            .filter_map(image)
            .collect(),
    )
}

const X86_64_REGISTERS: [&str; 17] = [
    "rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip",
];
const ARM64_REGISTERS: [&str; 33] = [
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27",
    "x28", "fp", "lr", "sp", "pc",
];

/// `regions` are sorted.
fn thread(mut states: &[u8], is_intel: bool, regions: &[Region]) -> Option<Thread> {
    let (names, body): (&[&str], _) = loop {
        let (flavour, count) = (u32_at(states, 0)?, u32_at(states, 4)?);
        let (body, rest) = states[8..].split_at_checked(count as usize * 4)?;
        match (is_intel, flavour) {
            (true, 4) => break (&X86_64_REGISTERS, body),
            (false, 6) => break (&ARM64_REGISTERS, body),
            // The kernel's wrapper around one more flavour and count.
            (true, 7) | (false, 1) => states = body,
            _ => states = rest,
        }
    };
    let values = body.as_chunks().0.iter().map(|&value| u64::from_le_bytes(value));
    let registers: Vec<_> = names.iter().copied().zip(values).collect();
    // arm64e signs the stack pointer in a saved state.
    let signed = registers.iter().find(|(name, _)| name.ends_with("sp"))?.1;
    let holding = |sp: u64| {
        let below = &regions[..regions.partition_point(|region| region.address <= sp)];
        below.last().map(Region::range).filter(|range| range.contains(&sp))
    };
    let candidates = [47, 36].map(|bits| signed & ((1 << bits) - 1));
    let found = candidates.into_iter().find_map(|sp| Some((sp, holding(sp)?)));
    let (sp, stack) = found.unwrap_or((candidates[0], 0..0));
    Some(Thread { registers, sp, stack })
}

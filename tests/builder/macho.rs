//! The headers, symbols and files of the process's images.

use super::{Image, Layout, Process, Record, record};

pub const SEGMENT_NAMES: [&str; 4] = ["__TEXT", "__DATA_CONST", "__DATA", "__LINKEDIT"];

pub fn command(kind: u32, body: Record) -> Vec<u8> {
    let size = (8 + body.0.len()).next_multiple_of(8);
    record().u32s(&[kind, size as u32]).bytes(body.0, size - 8).0
}

pub fn segment(
    name: &str,
    [address, size, offset]: [u64; 3],
    protection: u32,
    sections: &[(&str, u64, u64)],
) -> Vec<u8> {
    let mut body = record().bytes(name, 16).u64s(&[address, size, offset, size]).u32s(&[
        protection,
        protection,
        sections.len() as u32,
        0,
    ]);
    for &(section, start, length) in sections {
        body = body
            .bytes(section, 16)
            .bytes(name, 16)
            .u64s(&[address + start, length])
            .bytes(((offset + start) as u32).to_le_bytes(), 32);
    }
    command(0x19, body)
}

fn uleb(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

/// A fat file of thin ones.
pub fn fat(slices: &[Vec<u8>]) -> Vec<u8> {
    let (mut header, mut offset) = (vec![0xcafe_babe, slices.len() as u32], 0x1000);
    for slice in slices {
        let field = |at: usize| u32::from_le_bytes(slice[at..at + 4].try_into().unwrap());
        header.extend([field(4), field(8), offset, slice.len() as u32, 12]);
        offset += slice.len() as u32;
    }
    let header = Vec::from_iter(header.into_iter().flat_map(u32::to_be_bytes));
    [record().bytes(header, 0x1000).0, slices.concat()].concat()
}

impl Process {
    pub(super) fn header(&self, file_type: u32, flags: u32, commands: &[Vec<u8>]) -> Vec<u8> {
        let cpu =
            if self.config.layout == Layout::X86_64 { [0x0100_0007, 3] } else { [0x0100_000c, 0] };
        let (count, body) = (commands.len() as u32, commands.concat());
        let mut header = record()
            .u32s(&[0xfeed_facf])
            .u32s(&cpu)
            .u32s(&[file_type, count, body.len() as u32, flags, 0])
            .0;
        header.extend(body);
        header
    }

    /// The process with each image's header, class list and __LINKEDIT written.
    pub(super) fn linked(&self) -> Self {
        let mut process = self.clone();
        (0..self.images.len()).for_each(|index| process.link(index));
        process
    }

    /// The libraries with classes that are not in the cache. Their ordinals follow libobjc's, which
    /// stands for the whole system, and must fit in four bits.
    fn own_libraries(&self) -> impl Iterator<Item = &Image> {
        self.images[1..]
            .iter()
            .filter(|image| !image.in_cache && !image.classes.is_empty())
            .take(14)
    }

    /// How far an image lies above the addresses in its file.
    fn slide_of(&self, index: usize) -> u64 {
        let image = &self.images[index];
        if image.in_cache {
            self.config.slide
        } else {
            image.segments[0] - if index == 0 { 1 << 32 } else { 0 }
        }
    }

    fn link(&mut self, index: usize) {
        let (image, size, slide) =
            (self.images[index].clone(), self.config.segment_size, self.slide_of(index));
        (image.segments[1]..)
            .step_by(8)
            .zip(&image.classes)
            .for_each(|(slot, &class)| self.compile_pointer(slot, class));

        let (mut symbols, mut strings) = (record(), vec![0]);
        for (name, address) in &image.symbols {
            let section =
                [1, 3, 4][image.segments.iter().rposition(|start| start <= address).unwrap()];
            symbols =
                symbols.u32s(&[strings.len() as u32, 0xf | section << 8]).u64s(&[address - slide]);
            strings.extend(name.bytes().chain([0]));
        }
        let (rebases, binds) =
            if image.in_cache { Default::default() } else { self.opcodes(index) };
        let [symbols, strings, rebases, binds] =
            [symbols.0, strings, rebases, binds].map(|bytes| {
                let address = self.string(image.segments[3], &bytes);
                [(address - image.segments[3] + 3 * size) as u32, bytes.len() as u32]
            });

        let is_dyld = image.path == "/usr/lib/dyld";
        let sections = [
            vec![("__text", 0x800, size - 0x800)],
            vec![
                ("__objc_classlist", 0, 8 * image.classes.len() as u64),
                ("__objc_const", size / 16, size - size / 16),
            ],
            vec![(if is_dyld { "__all_image_info" } else { "__data" }, 0, size)],
            vec![],
        ];
        let mut commands = Vec::from_iter((0..4).map(|part| {
            segment(
                SEGMENT_NAMES[part],
                [image.segments[part] - slide, size, part as u64 * size],
                [5, 1, 3, 1][part],
                &sections[part],
            )
        }));
        let dylib = |kind, path: &str| {
            command(kind, record().u32s(&[24, 0, 0, 0]).bytes(path, path.len() + 1))
        };
        let (platform, oldest) =
            if self.config.is_device { (2, 8 << 16) } else { (1, 10 << 16 | 11 << 8) };
        commands.extend([
            command(0x1b, record().bytes(image.uuid, 16)),
            command(0x32, record().u32s(&[platform, oldest, oldest, 0])),
            command(2, record().u32s(&[symbols[0], symbols[1] / 16]).u32s(&strings)),
            command(
                0xb,
                record().u32s(&[0, 0, 0, symbols[1] / 16, symbols[1] / 16]).u32s(&[0; 13]),
            ),
            command(0x8000_0022, record().u32s(&rebases).u32s(&binds).u32s(&[0; 6])),
        ]);
        commands.push(dylib(0xc, "/usr/lib/libobjc.A.dylib"));
        commands.extend(self.own_libraries().map(|library| dylib(0xc, &library.path)));
        commands.extend((index != 0 && !is_dyld).then(|| dylib(0xd, &image.path)));
        let file_type = if index == 0 { 2 } else { 6 + u32::from(is_dyld) };
        self.compile(
            image.segments[0],
            &self.header(file_type, 0x85 | u32::from(image.in_cache) << 31, &commands),
        );
    }

    /// Takes the slide out of the file's pointers, and returns its rebase and bind opcodes.
    fn opcodes(&mut self, index: usize) -> (Vec<u8>, Vec<u8>) {
        let (segments, slide) = (self.images[index].segments, self.slide_of(index));
        let (mut rebases, mut binds) = (vec![0x11], vec![0x51, 0x11]);
        for (part, base) in (0u8..).zip(segments) {
            for slot in self.areas[&base].pointers.clone() {
                let at = (slot - base) as usize;
                let target =
                    u64::from_le_bytes(self.areas[&base].disk[at..at + 8].try_into().unwrap());
                let is_local = (segments[0]..segments[3]).contains(&target);
                self.area(base).disk[at..at + 8]
                    .copy_from_slice(&if is_local { target - slide } else { 0 }.to_le_bytes());
                if is_local {
                    rebases.push(0x20 | part);
                    uleb(&mut rebases, slot - base);
                    rebases.push(0x51);
                } else {
                    let mut symbols = self.images.iter().flat_map(|image| &image.symbols);
                    let symbol @ (name, _) = symbols.find(|symbol| symbol.1 == target).unwrap();
                    let own = self.own_libraries().position(|image| image.symbols.contains(symbol));
                    binds.extend(own.map(|index| 0x12 + index as u8));
                    binds.extend([0x40].into_iter().chain(name.bytes()).chain([0, 0x70 | part]));
                    uleb(&mut binds, slot - base);
                    binds.push(0x90);
                    binds.extend(own.map(|_| 0x11));
                }
            }
        }
        (rebases, binds)
    }

    /// An image's file. For a library of the shared cache, that is a copy as Xcode cuts it out:
    /// its pointers stay packed, and its header loses the flag that says it is in the cache.
    pub fn file(&self, index: usize) -> Vec<u8> {
        let (process, image) = (self.linked(), &self.images[index]);
        if !image.in_cache {
            return image.segments.map(|base| process.areas[&base].disk.clone()).concat();
        }
        let version = if self.config.layout == Layout::X86_64 { 2 } else { 3 };
        let mut file = image.segments.map(|base| process.as_cached(base, version)).concat();
        file[27] &= 0x7f;
        file
    }

    /// Adds dyld, with its list of the images and of the shared cache.
    pub fn add_dyld(&mut self) {
        let (mut infos, mut uuids) = (record(), record());
        for image in self.images.clone() {
            infos =
                infos.u64s(&[image.segments[0], self.string(self.heap, image.path.as_bytes()), 0]);
            uuids = if image.in_cache {
                uuids
            } else {
                uuids.u64s(&image.segments[..1]).bytes(image.uuid, 16)
            };
        }
        let [(infos, count), (uuids, uuid_count)] =
            [infos, uuids].map(|list| (self.string(self.heap, &list.0), list.0.len() as u64 / 24));
        let dyld = self.add_image("/usr/lib/dyld", false);
        let [header, _, address, _] = self.images[dyld].segments;
        let all = record()
            .u32s(&[17, count as u32])
            .u64s(&[infos, 0, 0, header, 0, 0, 0, 0, 0, 0, uuid_count, uuids, address]);
        self.set_bytes(
            address,
            &all.u64s(&[0, 0, 0, 0, 0, self.config.slide]).bytes(super::cache::UUID, 16).0,
        );
    }
}

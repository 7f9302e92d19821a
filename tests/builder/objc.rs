//! Classes and objects, as each release of the runtime lays them out.

use super::{APP, FOUNDATION, LIBOBJC, Layout, Process, record};

#[derive(Clone, Copy, PartialEq)]
pub enum Own {
    Strong,
    Weak,
    Neither,
}

#[derive(Clone, Default)]
pub struct Class<'a> {
    pub name: &'a str,
    /// `None` is NSObject, and 0 makes a root class.
    pub superclass: Option<u64>,
    /// Name, type encoding, size and ownership. Size 0 shares the byte of the ivar before.
    pub ivars: &'a [(&'a str, &'a str, u32, Own)],
    pub image: usize,
    pub on_heap: bool,
    pub needs_raw_isa: bool,
    pub is_native_swift: bool,
    pub is_lazily_named: bool,
    pub counts_itself: bool,
    pub lacks_arc: bool,
    pub has_rw_ext: bool,
}

#[derive(Clone, Copy)]
pub struct Made {
    metaclass: u64,
    rw: u64,
    size: u32,
    is_raw: bool,
}

const OBFUSCATOR: u64 = 0x3a5c_96e1_d2b4_7f08;

impl Process {
    pub(super) fn start_runtime(&mut self) {
        self.ns_object = self.define(Class {
            name: "NSObject",
            superclass: Some(0),
            image: LIBOBJC,
            lacks_arc: true,
            ..Class::default()
        });
        if !self.config.has_debug_symbols {
            return;
        }
        let (class_mask, magic_mask, magic) = match self.config.layout {
            _ if !self.config.can_pack => (!7, 7, 0),
            Layout::X86_64 => (0x7fff_ffff_fff8, 0x001f_8000_0000_0001, 0x001d_8000_0000_0001),
            Layout::Arm64 => (0xf_ffff_fff8, 0x03f0_0000_0001, 0x01a0_0000_0001),
            Layout::Arm64Ios8 => (0x1_ffff_fff8, 0x03fe_0000_0001, 0x01a4_0000_0001),
            Layout::Arm64e => {
                (if self.config.is_device { 0xf_ffff_fff8 } else { 0x7fff_ffff_fff8 }, 1, 1)
            }
        };
        let mut constants = vec![
            ("isa_class_mask", class_mask),
            ("isa_magic_mask", magic_mask),
            ("isa_magic_value", magic),
        ];
        constants.extend((self.config.objc4 >= 818).then_some(("constant_cfstring_tag_bits", 0)));
        for (name, value) in constants {
            let address = self.export(0, name, 8);
            self.compile(address, &u64::to_le_bytes(value));
        }
        for (name, value) in [
            ("taggedpointer_obfuscator", OBFUSCATOR),
            ("tag60_permutations", u64::from_le_bytes([4, 0, 6, 1, 5, 2, 3, 7])),
        ] {
            let address = self.export(2, name, 8);
            self.set(address, value);
        }
        let table = self.export(2, "taggedpointer_classes", 128);
        for (stored_tag, name) in [(6, "NSTaggedPointerString"), (1, "__NSCFNumber")] {
            let class = self.define(Class {
                name,
                image: FOUNDATION,
                counts_itself: true,
                ..Class::default()
            });
            self.set(table + 8 * stored_tag, class);
        }
        let (map, tables) = (
            self.export(1, "side_tables_map", 8),
            self.allocate(self.images[LIBOBJC].segments[2], 64 * 64),
        );
        self.compile_pointer(map, tables);
    }

    fn export(&mut self, segment: usize, name: &str, size: u64) -> u64 {
        let address = self.allocate(self.images[LIBOBJC].segments[segment], size);
        self.images[LIBOBJC].symbols.push((format!("_objc_debug_{name}"), address));
        address
    }

    /// Needs debug symbols. Each table has room for one object.
    pub fn set_side_count(&mut self, object: u64, count: u64) {
        let map = self.images[LIBOBJC]
            .symbols
            .iter()
            .find(|(name, _)| name.ends_with("tables_map"))
            .unwrap()
            .1;
        let table = self.get(map)
            + ((object >> 4) ^ (object >> 9)) % if self.config.is_device { 8 } else { 64 } * 64;
        let buckets = self.malloc(64);
        self.set_bytes(
            buckets,
            &record().u64s(&[1, 0, object.wrapping_neg(), count << 2, 2, 0, 1, 0]).0,
        );
        let signed = self.sign(buckets);
        self.set_bytes(table + 8, &record().u64s(&[signed]).u32s(&[1, 1, 4]).0);
    }

    pub fn class(&mut self, name: &str, ivars: &[(&str, &str, u32, Own)]) -> u64 {
        self.define(Class { name, ivars, image: APP, ..Class::default() })
    }

    pub fn define(&mut self, spec: Class) -> u64 {
        let [text, constant, data, _] =
            if spec.on_heap { [self.heap; 4] } else { self.images[spec.image].segments };
        let superclass = spec.superclass.unwrap_or(self.ns_object);
        let parent = self.classes.get(&superclass).copied();
        // Swift's metadata has a word before the class, so that is only 8-aligned.
        let class = self.allocate(data, 0x60) + if spec.is_native_swift { 8 } else { 0 };
        let metaclass = self.allocate(data, 40);
        let name = self.string(text, spec.name.as_bytes());
        let (ro, meta_ro) = (self.allocate(constant, 72), self.allocate(constant, 72));
        let start =
            parent.map_or(0, |parent| parent.size).max(if spec.is_native_swift { 16 } else { 0 });
        let size = self.ivars(&spec, ro, start.max(8), text, constant);
        let root_flag = u32::from(parent.is_none()) << 1;
        self.compile(
            ro,
            &record().u32s(&[root_flag | u32::from(!spec.lacks_arc) << 7, start, size]).0,
        );
        self.compile(meta_ro, &record().u32s(&[root_flag | 1, 40, 40]).0);

        let swift_bit = u64::from(spec.is_native_swift) << u32::from(self.config.objc4 >= 750);
        let root_metaclass = parent.map_or(metaclass, |parent| {
            self.get(parent.metaclass) & 0x7fff_ffff_fff8 & self.class_bits()
        });
        let meta_superclass = parent.map_or(class, |parent| parent.metaclass);
        for (address, isa, superclass, ro, flags) in [
            (class, metaclass, superclass, ro, swift_bit),
            (metaclass, root_metaclass, meta_superclass, meta_ro, 0),
        ] {
            self.compile_pointer(ro + 0x18, if spec.is_lazily_named { 0 } else { name });
            self.compile_pointer(address, isa);
            self.compile_pointer(address + 8, superclass);
            self.compile_pointer(address + 0x20, ro | flags);
        }
        if spec.is_native_swift {
            self.compile(class + 0x28, &record().u32s(&[2, 0, size]).0);
            let descriptor = self.descriptor(name);
            self.compile_pointer(class + 0x40, descriptor);
        }
        if !spec.on_heap {
            let image = &mut self.images[spec.image];
            image.classes.push(class);
            image.symbols.extend([
                (format!("_OBJC_CLASS_$_{}", spec.name), class),
                (format!("_OBJC_METACLASS_$_{}", spec.name), metaclass),
            ]);
        }

        let is_raw =
            spec.needs_raw_isa || parent.is_some_and(|parent| parent.is_raw) || !self.config.packs;
        let rw = self.realize(class, false, is_raw, &spec);
        self.realize(metaclass, true, true, &spec);
        self.classes
            .insert(class, Made { metaclass, rw, size, is_raw: is_raw || spec.is_native_swift });
        if let Some(parent) = parent.filter(|_| self.config.has_subclass_links) {
            let first_subclass = if self.config.objc4 >= 781 { 0x10 } else { 0x28 };
            let sibling = self.get(parent.rw + first_subclass);
            self.set(rw + first_subclass + 8, sibling);
            self.set(parent.rw + first_subclass, class);
        }
        class
    }

    fn class_bits(&self) -> u64 {
        match self.config.layout {
            Layout::Arm64Ios8 => 0x1_ffff_ffff,
            _ if self.config.is_device => 0xf_ffff_ffff,
            _ => 0x7fff_ffff_ffff,
        }
    }

    /// A generic class's type descriptor, in a module called Gallery.
    fn descriptor(&mut self, name: u64) -> u64 {
        let text = self.images[APP].segments[0];
        let (area, at) = self.locate(name);
        let bare = area.live[at..].split(|&byte| byte == 0).next().unwrap().to_vec();
        let (name, module_name) = (self.string(text, &bare), self.string(text, b"Gallery"));
        let (module, class) = (self.allocate(text, 12), self.allocate(text, 12));
        let from = |slot: u64, target: u64| target.wrapping_sub(slot) as u32;
        self.compile(module, &record().u32s(&[0, 0, from(module + 8, module_name)]).0);
        self.compile(
            class,
            &record().u32s(&[0xd0, from(class + 4, module), from(class + 8, name)]).0,
        );
        class
    }

    /// Writes the ivar list and both layouts, and returns the instance size.
    fn ivars(&mut self, spec: &Class, ro: u64, start: u32, text: u64, constant: u64) -> u32 {
        if spec.ivars.is_empty() {
            return start;
        }
        let list = self.allocate(constant, 8 + 32 * spec.ivars.len() as u64);
        self.compile_pointer(ro + 0x30, list);
        self.compile(list, &record().u32s(&[32, spec.ivars.len() as u32]).0);
        let (mut end, mut offsets) = (start, Vec::new());
        for (&(name, encoding, size, _), entry) in spec.ivars.iter().zip((list + 8..).step_by(32)) {
            let offset = if size == 0 { end - 1 } else { end.next_multiple_of(size.min(8)) };
            let pointers = [
                self.allocate(constant, 4),
                self.string(text, name.as_bytes()),
                self.string(text, encoding.as_bytes()),
            ];
            self.compile(pointers[0], &offset.to_le_bytes());
            (entry..)
                .step_by(8)
                .zip(pointers)
                .for_each(|(slot, target)| self.compile_pointer(slot, target));
            self.compile(entry + 24, &record().u32s(&[3, size.max(1)]).0);
            end = offset + size.max(1);
            offsets.push(offset);
        }
        for (field, wanted) in [(0x10, Own::Strong), (0x38, Own::Weak)] {
            let (mut layout, mut next) = (Vec::new(), start.div_ceil(8));
            for (_, offset) in spec
                .ivars
                .iter()
                .zip(&offsets)
                .filter(|(ivar, _)| ivar.3 == wanted && !spec.lacks_arc)
            {
                let skip = offset / 8 - next;
                layout.extend((0..skip / 15).map(|_| 0xf0).chain([(skip % 15) as u8 * 16 + 1]));
                next = offset / 8 + 1;
            }
            let string = if layout.is_empty() { 0 } else { self.string(text, &layout) };
            self.compile_pointer(ro + field, string);
        }
        end
    }

    /// Returns the class_rw_t.
    fn realize(&mut self, class: u64, is_meta: bool, is_raw: bool, spec: &Class) -> u64 {
        let (objc4, is_raw) = (self.config.objc4, is_raw && self.config.can_pack);
        let bits = self.get(class + 0x20);
        let (rw, mut ro) = (self.malloc(if objc4 >= 781 { 32 } else { 64 }), self.sign(bits & !7));
        if spec.has_rw_ext && objc4 >= 781 {
            let ext = self.malloc(48);
            self.set(ext, ro);
            ro = self.sign(ext) | 1;
        }
        let raw_flag = u64::from(is_raw && (750..779).contains(&objc4)) << 15;
        self.set_bytes(
            rw,
            &record().u64s(&[0xa008_0000 | raw_flag | u64::from(is_meta && objc4 >= 781), ro]).0,
        );

        let default_counting = u64::from(!spec.counts_itself && !spec.is_native_swift);
        let flags = if objc4 >= 750 {
            default_counting << 2
        } else {
            default_counting << 1 | u64::from(is_raw) << 2
        };
        let pointer = if objc4 > 841 { self.sign(rw) | 1 << 63 } else { rw };
        self.set(class + 0x20, pointer | bits & 7 | flags);
        if objc4 >= 779 {
            let meta_flag = if self.config.layout == Layout::X86_64 { 1 } else { 4 };
            let flags = u16::from(is_raw) << 13 | if is_meta { meta_flag } else { 0 };
            // The other half of the word counts the methods in the cache.
            let halves = if objc4 >= 866 { [3, flags] } else { [flags, 3] };
            self.set_bytes(class + 0x1c, halves.map(u16::to_le_bytes).as_flattened());
        }
        let (isa, superclass) = (self.get(class), self.get(class + 8));
        let words = [
            if objc4 < 779 && self.config.packs { self.pack(isa, 1) } else { self.sign(isa) },
            self.sign(superclass),
        ];
        self.set_bytes(class, &record().u64s(&words).0);
        rw
    }

    /// A packed isa with this retain count, where 0 is deallocating.
    pub fn pack(&mut self, class: u64, count: u64) -> u64 {
        let (magic, deallocating, count_shift) = match self.config.layout {
            Layout::X86_64 => (0x001d_8000_0000_0001, 1 << 54, 56),
            Layout::Arm64 => (0x01a0_0000_0001, 1 << 43, 45),
            Layout::Arm64Ios8 => (0x01a4_0000_0001, 1 << 43, 45),
            Layout::Arm64e => (1, 0, 56),
        };
        let count = match count {
            _ if self.config.objc4 >= 818 => count << count_shift,
            0 => deallocating,
            _ => (count - 1) << count_shift,
        };
        self.sign(class) | magic | count
    }

    pub fn raw_object(&mut self, class: u64, size: u64, words: &[u64]) -> u64 {
        let (object, isa) = (self.malloc(size), self.sign(class));
        self.set_bytes(object, &record().u64s(&[isa]).u64s(words).0);
        object
    }

    /// An instance with one owner, whose words after the isa are `words`.
    pub fn object(&mut self, class: u64, words: &[u64]) -> u64 {
        let Made { size, is_raw, .. } = self.classes[&class];
        let object = self.raw_object(class, size.max(8 + 8 * words.len() as u32).into(), words);
        if !is_raw {
            self.set_count(object, 1);
        }
        object
    }

    pub fn set_count(&mut self, object: u64, count: u64) {
        let class = self.get(object) & self.class_bits() & !7;
        let isa = self.pack(class, count);
        self.set(object, isa);
    }

    /// Grows the class in its file, as private ivars do that its subclasses never saw.
    pub fn grow(&mut self, class: u64, size: u32) {
        let (area, at) = self.locate(class + 0x20);
        let ro = u64::from_le_bytes(area.disk[at..at + 8].try_into().unwrap()) & !7;
        self.compile(ro + 8, &size.to_le_bytes());
    }

    /// Leaves the class and its metaclass as the runtime does when their weak superclass is missing.
    pub fn lose_superclass(&mut self, class: u64) {
        for address in [class, self.classes[&class].metaclass] {
            let (area, at) = self.locate(address);
            let compiled = area.disk[at..at + 40].to_vec();
            self.set_bytes(address, &compiled);
            self.set(address + 8, 0);
        }
    }

    /// A copy of a root class that shares its metaclass, as objc_duplicateClass makes.
    pub fn duplicate(&mut self, original: u64, name: &str) -> u64 {
        let copy =
            self.define(Class { name, superclass: Some(0), on_heap: true, ..Class::default() });
        let (unused, isa) = (self.classes[&copy].metaclass, self.get(original));
        self.set_bytes(unused, &[0; 40]);
        self.set(copy, isa);
        copy
    }

    /// A heap block. `layout` is three nibbles, or with `as_string` the bytes of a layout string.
    pub fn block(&mut self, class: u64, layout: u64, as_string: bool, captures: &[u64]) -> u64 {
        let [text, constant, ..] = self.images[APP].segments;
        let (descriptor, size) = (self.allocate(constant, 48), 32 + 8 * captures.len() as u64);
        self.compile(descriptor, &record().u64s(&[0, size, 0, 0, 0, layout]).0);
        if as_string {
            let string = self.string(text, &layout.to_le_bytes());
            self.compile_pointer(descriptor + 40, string);
        }
        self.raw_object(class, size, &[&[0xc300_0002, text + 0x800, descriptor], captures].concat())
    }

    pub fn constant_string(&mut self, class: u64, text: &str) -> u64 {
        let [code, constant, ..] = self.images[APP].segments;
        let (characters, object) =
            (self.string(code, text.as_bytes()), self.allocate(constant, 32));
        self.compile(object, &record().u64s(&[0, 0x7c8, 0, text.len() as u64]).0);
        self.compile_pointer(object, class);
        self.compile_pointer(object + 16, characters);
        object
    }

    /// A word in the app's data.
    pub fn global(&mut self, word: u64) -> u64 {
        let address = self.allocate(self.images[APP].segments[2], 8);
        self.set(address, word);
        address
    }
}

//! The layouts that the compiler wrote down because fields alone do not give them: those of C
//! structs, and of enums that keep their tag in their payloads' unused bits.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::descriptor::Records;
use super::model::Named;
use super::shape::MAX_SIZE;
use crate::memory::Header;
use crate::runtime::MemoryReader;

/// The records of one section. A damaged header may claim any size.
const MAX_RECORDS: usize = 1 << 16;
const BUILTIN_RECORD_SIZE: usize = 20;

/// A record of `__swift5_builtin`, with its mask from `__swift5_mpenum`.
#[derive(Clone, Debug)]
pub(super) struct Builtin {
    pub size: u64,
    pub alignment: u64,
    pub extra_count: u64,
    /// Where the mask is, where it starts in a payload, and its length.
    mask: Option<(u64, u16, u16)>,
}

impl Builtin {
    /// The bits that no payload of the enum uses. Older compilers do not say.
    pub fn mask(&self, reader: MemoryReader) -> Vec<u8> {
        self.mask.map_or_else(Vec::new, |(address, start, length)| {
            [&vec![0; start.into()], &*reader.memory.bytes(address, length.into())].concat()
        })
    }
}

/// The records of a process's images, each read when it is first needed.
pub(super) struct Builtins(Vec<ImageRecords>);

struct ImageRecords {
    text: Range<u64>,
    builtin: Range<u64>,
    mpenum: Range<u64>,
    index: OnceLock<HashMap<Key, Builtin>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Descriptor(u64),
    /// Each image that uses a C type has its own record of it.
    Imported(String),
}

impl Key {
    fn of(named: &Named) -> Option<Self> {
        match named.module() {
            "__C" => Some(Self::Imported(named.bare_name())),
            _ => named.descriptor.map(Self::Descriptor),
        }
    }
}

impl Builtins {
    /// Each image comes with its slide.
    pub fn new<'a>(images: impl Iterator<Item = (&'a Header, u64)>) -> Self {
        let images = images.filter_map(|(header, slide)| {
            let loaded =
                |range: &Range<u64>| range.start.wrapping_add(slide)..range.end.wrapping_add(slide);
            let section =
                |name| header.sections_named(name).next().map(|section| loaded(&section.range));
            Some(ImageRecords {
                text: loaded(&header.segment("__TEXT")?.range),
                builtin: section("__swift5_builtin")?,
                mpenum: section("__swift5_mpenum").unwrap_or_default(),
                index: OnceLock::new(),
            })
        });
        Self(images.collect())
    }

    pub fn get(&self, reader: MemoryReader, named: &Named) -> Option<&Builtin> {
        let key = Key::of(named)?;
        let may_have_it = |image: &&ImageRecords| match key {
            Key::Descriptor(descriptor) => image.text.contains(&descriptor),
            Key::Imported(_) => true,
        };
        let mut images = self.0.iter().filter(may_have_it);
        images.find_map(|image| image.index.get_or_init(|| image.read(reader)).get(&key))
    }
}

impl ImageRecords {
    fn read(&self, reader: MemoryReader) -> HashMap<Key, Builtin> {
        let records = Records::new(reader);
        let key = |record: u64| Key::of(records.type_at(record, 0).named()?);
        let builtin = |record: u64| {
            let [size, alignment, extra_count] =
                [4, 8, 16].map(|at| records.u32(record, at).map(u64::from));
            Some(Builtin {
                size: size.filter(|&size| size <= MAX_SIZE)?,
                alignment: Some(alignment? & 0xffff)
                    .filter(|alignment| alignment.is_power_of_two())?,
                extra_count: extra_count?,
                mask: None,
            })
        };
        let all = self.builtin.clone().step_by(BUILTIN_RECORD_SIZE).take(MAX_RECORDS);
        let mut index =
            HashMap::from_iter(all.filter_map(|record| key(record).zip(builtin(record))));

        let halves =
            |record, at| records.u32(record, at).map(|both| (both as u16, (both >> 16) as u16));
        let next = |&record: &u64| Some(record + 4 + 4 * u64::from(halves(record, 4)?.1));
        let enums = std::iter::successors(Some(self.mpenum.start), next);
        for record in enums.take_while(|record| self.mpenum.contains(record)).take(MAX_RECORDS) {
            if let Some(builtin) = key(record).and_then(|key| index.get_mut(&key))
                && halves(record, 4).is_some_and(|(flags, _)| flags & 1 != 0)
                && let Some((length, start)) = halves(record, 8)
            {
                builtin.mask = Some((record + 12, start, length));
            }
        }
        index
    }
}

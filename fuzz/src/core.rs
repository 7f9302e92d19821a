//! A real core, and the damage that a fuzzer does to it.

use std::sync::Once;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use objc_isa::heap::Heap;
use objc_isa::memory::{Dump, DumpOptions};
use object::macho::MachHeader64;
use object::read::macho::{MachHeader, Segment};
use object::{LittleEndian as LE, macho};

use crate::patch::{Original, Patches, nonzero_words};
use crate::questions::{Question, ask};
use crate::testdata;

/// One input. It asks one of the costly questions, so that many more inputs can be tried.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    core: u8,
    question: Question,
    patches: Patches,
}

impl Damage {
    /// Patches one of `cores`, and reads it.
    pub fn try_on(&self, cores: &[Core]) {
        let Core(original) = &cores[usize::from(self.core) % cores.len()];
        original.patched(&self.patches, |addresses| {
            if let Some(heap) = open(original) {
                ask(&heap, self.question, addresses);
            }
        });
    }
}

/// A core from `testdata/`.
pub struct Core(Original);

impl Core {
    /// Patches will go to its load commands, and to the addresses that are `relevant`.
    pub fn new(name: &str, relevant: impl Fn(&Heap, u64) -> bool) -> Self {
        let (packed, mut bytes) = (std::fs::read(testdata(name)).unwrap(), Vec::new());
        lzma_rs::xz_decompress(&mut &packed[..], &mut bytes).unwrap();
        let mut original = Original::new(&bytes);
        let heap = open(&original).unwrap();

        let header = MachHeader64::<LE>::parse(&bytes[..], 0).unwrap();
        let commands = header.load_commands(LE, &bytes[..], 0).unwrap().flatten();
        let segments = commands.filter_map(|command| command.segment_64().unwrap());
        let relevant_words = |segment: &macho::SegmentCommand64<LE>| {
            let data = segment.data(LE, &bytes[..]).unwrap();
            let mut words = nonzero_words(data, segment.fileoff.get(LE), segment.vmaddr.get(LE));
            words.retain(|word| relevant(&heap, word.address));
            words
        };
        let commands = nonzero_words(&bytes[..header.sizeofcmds(LE) as usize], 0, 0);
        original.set_areas(segments.map(|(segment, _)| relevant_words(segment)).chain([commands]));
        Self(original)
    }
}

fn open(original: &Original) -> Option<Heap> {
    // On the fuzzer's own thread, an input covers the same code each time.
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD.call_once(|| {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap()
    });
    let dump = Dump::open(original.path(), &DumpOptions::default()).ok()?;
    Some(Heap::new(dump, Default::default()))
}

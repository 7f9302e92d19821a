//! The heaps that many tests ask about: real ones with their truth, and small made-up ones.

use std::collections::{BTreeMap, BTreeSet};

use object::read::macho::MachOFile64;
use object::{Endianness, Object, ObjectSegment};
use serde_json::Value;

use crate::builder::Own::{Neither, Strong, Weak};
use crate::builder::{Config, Process, Style};
use crate::run::{Folder, Run, number, unpacked};

pub const ALLOCATORS: [&str; 4] =
    ["malloc/xzone-macos", "malloc/xzone-ios", "malloc/magazine-arm64", "malloc/magazine-x86_64"];

/// A real heap as `core`, with its program in `bin`.
pub struct Case {
    pub folder: Folder,
    pub truth: Value,
    core: Vec<u8>,
}

impl Case {
    pub fn open(path: &str, style: &str) -> Self {
        let core = unpacked(&format!("{path}/{style}.core"));
        let folder = Folder::with("core", &core);
        // Both runs of this program share its binary.
        let bin = format!("testdata/{}/bin", path.trim_end_matches("/tiny"));
        for file in std::fs::read_dir(bin).unwrap().map(Result::unwrap) {
            let name = format!("bin/{}", file.file_name().display());
            folder.write(&name, std::fs::read(file.path()).unwrap());
        }
        let truth = serde_json::from_slice(&unpacked(&format!("{path}/truth.json"))).unwrap();
        Self { folder, truth, core }
    }

    /// With its binaries.
    pub fn isa(&self, line: impl AsRef<str>) -> Run {
        self.folder.isa(format!("{} --binaries bin", line.as_ref()))
    }

    pub fn list(&self, key: &str) -> &[Value] {
        list(&self.truth[key])
    }

    /// The blocks that the program could not call leaked or held, for a reason with these `words`.
    pub fn undecided(&self, words: &str) -> BTreeSet<u64> {
        let is_such = |it: &&Value| it["why"].as_str().unwrap().contains(words);
        self.list("undecided").iter().filter(is_such).map(address).collect()
    }

    /// Neither a weak or unretained ivar nor a leaked owner keeps anything alive.
    pub fn leaked(&self) -> BTreeSet<u64> {
        &ints(&self.truth["leaked"]) | &self.undecided("")
    }

    /// The words at `address`, read with none of `isa`'s code. None if the core lacks their pages.
    pub fn words(&self, address: u64, size: u64) -> Vec<u64> {
        let core = MachOFile64::<Endianness>::parse(&self.core[..]).unwrap();
        let bytes = core.segments().find_map(|it| it.data_range(address, size).ok()?);
        bytes
            .unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .collect()
    }

    /// Writes each word at its address in the core.
    pub fn set_words(&mut self, words: &[(u64, u64)]) {
        for &(address, word) in words {
            let core = MachOFile64::<Endianness>::parse(&self.core[..]).unwrap();
            let segment = core.segments().find(|it| address.wrapping_sub(it.address()) < it.size());
            let at = segment.map(|it| it.file_range().0 + address - it.address()).unwrap();
            self.core[at as usize..][..8].copy_from_slice(&word.to_le_bytes());
        }
        self.folder.write("core", &self.core);
    }

    /// The size of each block in use.
    pub fn sizes(&self) -> BTreeMap<u64, u64> {
        self.list("blocks").iter().map(|it| (address(it), int(&it["size"]))).collect()
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn int(value: &Value) -> u64 {
    number(value.clone()).unwrap_or_else(|| panic!("{value} is no number"))
}

pub fn address(record: &Value) -> u64 {
    int(&record["address"])
}

pub fn ints(values: &Value) -> BTreeSet<u64> {
    list(values).iter().map(int).collect()
}

/// The live objects of a run of `scan --objects --json`, by address.
pub fn live_objects(run: &Run) -> BTreeMap<u64, Value> {
    let objects = run.records("object").into_iter().filter(|it| it["state"] == "live");
    objects.map(|it| (address(&it), it)).collect()
}

/// A process, and its class `Node`, which has each kind of ivar.
pub fn with_node_class() -> (Process, u64) {
    let mut process = Process::new(Config::MAC);
    let ivars = [
        ("_left", "@", 8, Strong),
        ("_right", "@", 8, Strong),
        ("_weak", "@", 8, Weak),
        ("_unsafe", "@", 8, Neither),
        ("_context", "^v", 8, Neither),
    ];
    let node = process.class("Node", &ivars);
    (process, node)
}

pub fn full_core(process: &Process) -> Folder {
    Folder::with("core", process.core(Style::Full))
}

/// Text as one line, however it was wrapped.
pub fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

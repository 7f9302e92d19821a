//! Writes a made-up process as Xcode's memory graph.

use std::io::Write;

use plist::{Dictionary, Uid, Value};

pub const CONSERVATIVE: u32 = 1;
pub const STRONG: u32 = 2;
pub const WEAK: u32 = 4;

pub const OBJC: u32 = 1;
pub const CF: u32 = 4;
pub const SWIFT: u32 = 8;
pub const C: u32 = 16;

const APP: &str = "/private/var/containers/Bundle/Application/1/Gallery.app/Gallery";
const MALLOC: &str = "/usr/lib/system/libsystem_malloc.dylib";
pub const TEXT: u64 = 0x1_0000_0000;
pub const DATA: u64 = 0x1_0001_0000;
pub const STACK: u64 = 0x1_6f00_0000;
pub const MALLOC_TEXT: u64 = 0x1_8000_0000;
pub const HEAP: u64 = 0x6000_0000_0000;

/// An address, a type, a size and an index. Nodes are known by their place in `Memgraph::nodes`.
#[derive(Clone, Copy)]
pub struct Node(pub u64, pub u64, pub u64, pub u64);

#[derive(Clone, Copy)]
pub struct Edge {
    pub source: u32,
    pub offset: u32,
    pub target: u32,
    pub target_offset: u32,
    pub scan_type: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Packing {
    Stored = 0,
    #[default]
    Gzip = 1,
    Lzfse = 2,
}

#[derive(Default)]
pub struct Memgraph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub labels: Vec<(u32, String)>,
    pub dead: Vec<u32>,
    pub packing: Packing,
    pub is_sparse: bool,
    /// Added to the regions' count of blocks.
    pub miscount: u32,
    /// Each one's address, size, kind, detail and dirty bytes.
    regions: Vec<(u64, u64, String, String, u64)>,
    symbols: Vec<(u64, u64, String)>,
    fields: (u32, Stream),
    classes: Vec<Class>,
    /// Each block's return addresses, the innermost first.
    backtraces: Vec<(u32, Vec<u64>)>,
    /// A function's address, name and line.
    functions: Vec<(u64, String, u32)>,
    heap_used: u64,
}

struct Class {
    kind: u32,
    names: [String; 2],
    superclass: u32,
    fields: Vec<u32>,
}

#[derive(Clone, Default)]
struct Stream {
    integers: Vec<u32>,
    strings: Vec<u8>,
}

impl Stream {
    fn wide(&mut self, value: u64) {
        self.integers.extend([(value >> 32) as u32, value as u32]);
    }

    fn string(&mut self, text: &str) -> u32 {
        let offset = if text.is_empty() { u32::MAX } else { self.strings.len() as u32 };
        self.strings.extend(text.bytes().chain([0]));
        self.integers.push(offset);
        offset
    }

    fn bytes(&self) -> Vec<u8> {
        let strings = 16 + 4 * self.integers.len() as u32;
        let header = [0, 16, strings, strings + self.strings.len() as u32];
        [words(&header), words(&self.integers), self.strings.clone()].concat()
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn dictionary<const N: usize>(pairs: [(&str, Value); N]) -> Dictionary {
    pairs.into_iter().collect()
}

fn binary(value: Dictionary) -> Vec<u8> {
    let mut bytes = Vec::new();
    Value::from(value).to_writer_binary(&mut bytes).unwrap();
    bytes
}

impl Memgraph {
    /// The first three nodes are the app's globals, the main thread's stack, and its registers.
    pub const GLOBALS: u32 = 0;
    pub const FRAMES: u32 = 1;
    pub const REGISTERS: u32 = 2;

    pub fn new() -> Self {
        let regions = [
            (HEAP, 1 << 36, "MALLOC_NANO", "", 0x40_0000),
            (DATA, 0x40_0000, "__DATA", APP, 0x4000),
            (STACK, 0x4000, "Stack", "thread 0", 0x8000),
            (TEXT, 0x4000, "__TEXT", APP, 0),
            (MALLOC_TEXT, 0x4000, "__TEXT", MALLOC, 0),
        ];
        Self {
            nodes: vec![Node(DATA, 2, 0x40_0000, 1), Node(STACK, 2, 0x4000, 2), Node(0, 4, 0, 0)],
            regions: regions
                .map(|(at, size, kind, detail, dirty)| {
                    (at, size, kind.into(), detail.into(), dirty)
                })
                .into(),
            ..Self::default()
        }
    }

    /// Each ivar is a name, an offset and a scan type. A name with a dot is a struct's only member.
    /// `name` may have a display name after a slash.
    pub fn class(
        &mut self,
        kind: u32,
        name: &str,
        superclass: u32,
        ivars: &[(&str, u32, u32)],
    ) -> u32 {
        let fields = ivars
            .iter()
            .map(|&(name, offset, scan_type)| self.field(name, offset, scan_type))
            .collect();
        let (name, shown) = name.split_once('/').unwrap_or((name, ""));
        self.classes.push(Class { kind, names: [name.into(), shown.into()], superclass, fields });
        self.classes.len() as u32
    }

    fn field(&mut self, path: &str, offset: u32, scan_type: u32) -> u32 {
        let (name, rest) =
            path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
        let member = rest.map(|rest| self.field(rest, 0, scan_type));
        let (count, stream) = &mut self.fields;
        stream.integers.extend([
            offset,
            8,
            if member.is_some() { 0 } else { scan_type },
            0,
            8,
            8,
            0,
        ]);
        stream.string(name);
        stream.string(if member.is_some() { "" } else { "@" });
        stream.integers.push(member.is_some().into());
        stream.integers.extend(member);
        *count += 1;
        *count
    }

    pub fn node(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    pub fn block(&mut self, class: u32, size: u64) -> u32 {
        self.heap_used += size;
        self.node(Node(HEAP + self.heap_used - size, 1, size, class.into()))
    }

    /// Memory that is a root only if nothing points to it.
    pub fn region(&mut self, kind: &str) -> u32 {
        let address = 0x1_2000_0000 + 0x10_0000 * self.regions.len() as u64;
        self.regions.push((address, 0x4000, kind.into(), String::new(), 0x1000));
        self.node(Node(address, 5, 0x4000, self.regions.len() as u64 - 1))
    }

    pub fn address(&self, node: u32) -> u64 {
        self.nodes[node as usize].0
    }

    pub fn edge(&mut self, source: u32, offset: u32, target: u32, scan_type: u32) {
        self.edges.push(Edge { source, offset, target, target_offset: 0, scan_type });
    }

    pub fn global(&mut self, name: &str, target: u32) {
        // The later ones lie too far in for an edge's short form.
        let offset = 8 + 0x1_0000 * self.symbols.len() as u32 % 0x40_0000;
        self.symbols.push((DATA + u64::from(offset), 8, name.into()));
        self.edge(Self::GLOBALS, offset, target, CONSERVATIVE);
    }

    /// Each frame is a function and its line in `Gallery.swift`, the innermost first.
    pub fn allocated_in(&mut self, block: u32, frames: &[(&str, u32)]) {
        let mut addresses = vec![MALLOC_TEXT + 8];
        for &(name, line) in frames {
            let address = TEXT + 0x100 * (self.functions.len() as u64 + 1);
            self.functions.push((address, name.into(), line));
            addresses.push(address + 8);
        }
        self.backtraces.push((block, addresses));
    }

    pub fn blob(&self, plain: &[u8]) -> Value {
        let mut stored = Vec::new();
        match self.packing {
            Packing::Stored => stored.extend(plain),
            Packing::Lzfse => _ = lzfse_rust::encode_bytes(plain, &mut stored).unwrap(),
            Packing::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(&mut stored, Default::default());
                encoder.write_all(plain).unwrap();
                encoder.finish().unwrap();
            }
        }
        let header = [16, stored.len() as u32, plain.len() as u32, (self.packing as u32) << 16 | 1];
        Value::Data([words(&header), stored].concat())
    }

    fn archive(&self, members: Vec<(&str, Value)>) -> Value {
        let root = (2..).zip(&members).map(|(uid, (key, _))| (*key, Value::Uid(Uid::new(uid))));
        let mut objects = vec!["$null".into(), Dictionary::from_iter(root).into()];
        objects.extend(members.into_iter().map(|(_, value)| match value {
            Value::Data(_) => dictionary([("NS.data", value)]).into(),
            _ => value,
        }));
        let top = dictionary([("root", Value::Uid(Uid::new(1)))]);
        self.blob(&binary(dictionary([("$top", top.into()), ("$objects", objects.into())])))
    }

    fn stream(&self, stream: &Stream) -> Value {
        self.archive(vec![
            ("simpleSerializerData", Value::Data(stream.bytes())),
            ("classMapVersion", 3.into()),
        ])
    }

    fn range_map(&self, ranges: &[(u64, u64, String)], more_strings: &[&str]) -> Value {
        let mut stream = Stream { integers: vec![ranges.len() as u32], ..Stream::default() };
        for (index, (address, length, _)) in (more_strings.len() as u32..).zip(ranges) {
            stream.wide(*address);
            stream.wide(*length);
            stream.integers.push(index);
        }
        stream.integers.push((more_strings.len() + ranges.len()) as u32);
        for text in more_strings.iter().copied().chain(ranges.iter().map(|(.., name)| &**name)) {
            stream.string(text);
        }
        self.stream(&stream)
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.edited(|_| ())
    }

    /// `edit` gets the sections of the graph, its objects and its process.
    pub fn edited(&self, edit: impl FnOnce(&mut [Dictionary; 3])) -> Vec<u8> {
        // The nodes with no address come first.
        let mut order = Vec::from_iter(0..self.nodes.len() as u32);
        order.sort_by_key(|&node| self.address(node));
        let mut numbers = vec![0; order.len()];
        (0..).zip(&order).for_each(|(number, &node)| numbers[node as usize] = number);
        let (graph, mut objects) = self.edge_tables(&numbers);
        objects.insert("objectDetails".into(), self.node_table(&order));
        objects.insert("archivedClassInfos".into(), self.class_table());
        let mut sections = [graph, objects, self.process(&numbers)];
        edit(&mut sections);
        let names = ["directedGraphInfo", "objectGraphInfo", "processGraphInfo"];
        binary(dictionary([
            ("graphCompatibilityVersion", 2.into()),
            ("graphEncodingVersion", 2.into()),
            ("nodeNamespaceSize", (self.nodes.len() as u64).into()),
            ("edges", (self.edges.len() as u64).into()),
            ("details", Dictionary::from_iter(names.into_iter().zip(sections)).into()),
        ]))
    }

    fn node_table(&self, order: &[u32]) -> Value {
        let (mut table, mut last) = (Vec::new(), 0);
        for (number, &node) in (0..).zip(order) {
            let Node(address, kind, size, index) = self.nodes[node as usize];
            let address = if address == 0 { number } else { address };
            let distance = address - std::mem::replace(&mut last, address);
            if kind == 1
                && (1..512).contains(&size)
                && distance < 16384
                && (distance | size) % 16 == 0
                && index < 4096
            {
                table.push((4 | distance | size << 10 | index << 19) as u32);
            } else {
                let details = kind | size << 5 | index << 41;
                table.extend(
                    [address >> 32 | 1 << 31, address, details >> 32, details].map(|it| it as u32),
                );
            }
        }
        self.blob(&words(&table))
    }

    fn edge_tables(&self, numbers: &[u32]) -> (Dictionary, Dictionary) {
        let (mut list, mut details, mut large, mut last) = (vec![], vec![], Vec::<u64>::new(), 0);
        let bits = 32 - (numbers.len() as u32).leading_zeros();
        for (number, edge) in (0..).zip(&self.edges) {
            let [source, target] = [edge.source, edge.target].map(|node| numbers[node as usize]);
            match source.checked_sub(std::mem::replace(&mut last, source)) {
                _ if self.is_sparse => list.extend([number, source, target]),
                Some(step) if step < 1 << (31 - bits) => list.push(step << bits | target),
                _ => list.extend([source | 1 << 31, target]),
            }
            let fits = |&(_, width): &(u32, u32)| {
                edge.target_offset < 1 << width
                    && edge.offset % 4 == 0
                    && edge.offset / 4 < 1 << (24 - width)
            };
            details.push(match (0..).zip([2, 7, 11, 14]).find(fits) {
                Some((choice, width)) => {
                    edge.scan_type << 26
                        | choice << 24
                        | (edge.offset / 4) << width
                        | edge.target_offset
                }
                None => {
                    large.extend([
                        u64::from(edge.scan_type) << 56 | u64::from(edge.offset),
                        edge.target_offset.into(),
                    ]);
                    (large.len() as u32 / 2 - 1) | 1 << 31
                }
            });
        }
        let mut dead = words(&[numbers.len() as u32]);
        dead.resize(4 + numbers.len().div_ceil(8), 0);
        for number in self.dead.iter().map(|&node| numbers[node as usize] as usize) {
            dead[4 + number / 8] |= 1 << (number % 8);
        }
        let key = if self.is_sparse { "sparseEdgeList" } else { "compactEdgeList" };
        let large = Vec::from_iter(large.iter().flat_map(|word| word.to_le_bytes()));
        (
            dictionary([(key, self.blob(&words(&list))), ("deadNodes", self.blob(&dead))]),
            dictionary([
                ("referenceDetails", self.blob(&words(&details))),
                ("referenceDetailsLarge", self.blob(&large)),
            ]),
        )
    }

    fn class_table(&self) -> Value {
        let (count, mut stream) = self.fields.clone();
        stream.integers.splice(..0, [count, self.classes.len() as u32, 4]);
        for (index, Class { kind, names, superclass, fields }) in (0..).zip(&self.classes) {
            stream.wide(if *kind == C { 0 } else { DATA + 0x100 + 40 * index });
            stream.integers.extend([
                8,
                fields.len() as u32,
                8,
                8 + 8 * fields.len() as u32,
                0,
                0,
                *kind,
            ]);
            stream.integers.extend(fields);
            let is_systems =
                names[0].contains("NS") || names[0].starts_with("Swift.") || *kind == CF;
            for text in
                [&*names[0], &names[1], if is_systems { "/System/Library/Foundation" } else { APP }]
            {
                stream.string(text);
            }
            stream.integers.push(*superclass);
        }
        self.stream(&stream)
    }

    fn process(&self, numbers: &[u32]) -> Dictionary {
        let blocks = self.nodes.iter().filter(|node| node.1 == 1 && node.2 > 0).count() as u32;
        let (mut table, mut strings) = (Vec::new(), Stream::default());
        for (address, size, kind, detail, dirty) in &self.regions {
            let mut record = [0; 32];
            record[..4]
                .copy_from_slice(&[*address, address >> 32, *size, size >> 32].map(|it| it as u32));
            (record[7], record[8]) = (strings.string(kind), strings.string(detail));
            record[15] = if *address == HEAP { blocks + self.miscount } else { 0 };
            (record[22], record[24]) = (*dirty as u32 / 4, *dirty as u32);
            table.extend(record);
        }
        let mut labels = Stream { integers: vec![self.labels.len() as u32], ..Stream::default() };
        (0..).zip(&self.labels).for_each(|(index, (node, _))| {
            labels.integers.extend([numbers[*node as usize], index])
        });
        labels.integers.push(self.labels.len() as u32);
        self.labels.iter().for_each(|(_, text)| _ = labels.string(text));
        let mut process = dictionary([
            ("processName", "Gallery".into()),
            (
                "processDescriptionString",
                "Process: Gallery [7]\nOS Version:      iPhone OS 17.2 (21C62)\n".into(),
            ),
            ("physFootprint", 5_300_000.into()),
            ("physFootprintPeak", 0.into()),
            ("VMUVMRegionCurrentVersion", 2.into()),
            ("regionData", self.blob(&words(&table))),
            ("regionDataSerializerCompressed", self.stream(&strings)),
            ("regionSymbolNameRanges", self.range_map(&self.symbols, &[])),
            ("nodeLabels", self.stream(&labels)),
        ]);
        process.extend(
            (!self.backtraces.is_empty())
                .then(|| ("stackLogReader".into(), self.stack_log(numbers))),
        );
        process
    }

    fn stack_log(&self, numbers: &[u32]) -> Value {
        let (mut slots, mut innermost) = (Vec::<u32>::new(), vec![u32::MAX; numbers.len()]);
        for (block, addresses) in &self.backtraces {
            let mut parent = u32::MAX;
            // The thread's id is the outermost frame, and some slots are empty.
            for &address in [0x1234].iter().chain(addresses.iter().rev()) {
                slots.extend([0, 0, 0, 0, address as u32, (address >> 32) as u32, parent, 1]);
                parent = slots.len() as u32 / 4 - 1;
            }
            innermost[numbers[*block as usize] as usize] = parent;
        }
        let named = |name: &dyn Fn(&str, u32) -> String| {
            Vec::from_iter(
                self.functions
                    .iter()
                    .map(|(at, function, line)| (*at, 0x100, name(function, *line))),
            )
        };
        self.archive(vec![
            ("backtraceUniquingTableContents", self.blob(&words(&slots))),
            ("nodeToStackIdTable", self.blob(&words(&innermost))),
            ("functionNameRanges", self.range_map(&named(&|function, _| function.into()), &[])),
            (
                "sourceInfoRanges",
                self.range_map(
                    &named(&|_, line| format!("0:1:{line}")),
                    &["/src", "Gallery.swift"],
                ),
            ),
        ])
    }
}

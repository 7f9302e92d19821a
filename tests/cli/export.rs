//! The graph as a `.heapsnapshot`, read as a viewer reads it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::builder::BLOCK;
use crate::cases::{Case, address, full_core, int, list, with_node_class};
use crate::run::{Run, isa, number};

struct Node {
    name: String,
    id: u64,
    size: u64,
    edges: Vec<Edge>,
}

struct Edge {
    kind: String,
    name: String,
    to: usize,
}

struct Snapshot(Vec<Node>);

impl Snapshot {
    /// Goes by the file's own description of its fields, and checks its counts.
    fn parse(run: &Run) -> Self {
        assert_eq!(run.status, 0, "{}", run.stderr);
        let file: Value = serde_json::from_str(&run.stdout).unwrap();
        let (header, meta) = (&file["snapshot"], &file["snapshot"]["meta"]);
        let [node_fields, edge_fields] = ["node_fields", "edge_fields"].map(|key| list(&meta[key]));
        let field = |fields: &[Value], row: &[Value], name: &str| {
            int(&row[fields.iter().position(|it| it == name).unwrap()]) as usize
        };
        let string = |index: usize| file["strings"][index].as_str().unwrap().to_string();
        let (nodes, edges) = (list(&file["nodes"]), list(&file["edges"]));
        assert_eq!(nodes.len(), int(&header["node_count"]) as usize * node_fields.len());
        assert_eq!(edges.len(), int(&header["edge_count"]) as usize * edge_fields.len());

        let mut edges = edges.chunks(edge_fields.len()).map(|row| {
            let [kind, name, to] =
                ["type", "name_or_index", "to_node"].map(|name| field(edge_fields, row, name));
            assert!(to < nodes.len() && to % node_fields.len() == 0);
            let kind = meta["edge_types"][0][kind].as_str().unwrap().to_string();
            let name = if kind == "element" { name.to_string() } else { string(name) };
            Edge { kind, name, to: to / node_fields.len() }
        });
        let nodes = Vec::from_iter(nodes.chunks(node_fields.len()).map(|row| {
            let [name, id, size, count] =
                ["name", "id", "self_size", "edge_count"].map(|name| field(node_fields, row, name));
            let edges = (0..count).map(|_| edges.next().unwrap()).collect();
            Node { name: string(name), id: id as u64, size: size as u64, edges }
        }));
        assert!(edges.next().is_none());
        assert_eq!(BTreeSet::from_iter(nodes.iter().map(|node| node.id)).len(), nodes.len());
        Self(nodes)
    }

    /// The name of the node that the edge `name` of ours leads to.
    fn detail(&self, node: &Node, name: &str) -> Option<&str> {
        let edge = node.edges.iter().find(|edge| edge.kind == "internal" && edge.name == name)?;
        Some(&self.0[edge.to].name)
    }

    fn address(&self, node: &Node) -> Option<u64> {
        number(self.detail(node, "address")?)
    }

    fn blocks(&self) -> BTreeMap<u64, &Node> {
        self.0.iter().filter_map(|node| Some((self.address(node)?, node))).collect()
    }

    /// The kind, name and target of each edge to a block.
    fn references<'s>(&self, node: &'s Node) -> Vec<(&'s str, &'s str, u64)> {
        let edges = node.edges.iter();
        edges.filter_map(|it| Some((&*it.kind, &*it.name, self.address(&self.0[it.to])?))).collect()
    }

    fn named(&self, name: &str) -> &Node {
        self.0.iter().find(|node| node.name == name).unwrap()
    }

    /// The blocks that `start` keeps alive.
    fn reached(&self, start: &Node) -> BTreeSet<u64> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(node) = pending.pop() {
            let owning =
                node.edges.iter().filter(|edge| edge.kind != "weak" && seen.insert(edge.to));
            pending.extend(owning.map(|edge| &self.0[edge.to]));
        }
        seen.into_iter().filter_map(|node| self.address(&self.0[node])).collect()
    }
}

#[test]
fn every_block_is_there_with_its_size_class_and_address() {
    let case = Case::open("malloc/magazine-arm64", "modified");
    let (snapshot, sizes) = (Snapshot::parse(&case.isa("export core")), case.sizes());
    let blocks = snapshot.blocks();
    assert_eq!(BTreeMap::from_iter(blocks.iter().map(|(&at, node)| (at, node.size))), sizes);
    for object in case.list("objects").iter().filter(|it| it["raw_isa"] == false) {
        // This class is made at run time, and its name is on a page that a default core lacks.
        if object["class"] != "NSKVONotifying_Book" {
            assert_eq!(blocks[&address(object)].name, object["class"]);
        }
    }
    assert!(snapshot.reached(&snapshot.0[0]).iter().eq(sizes.keys()));
    assert_eq!(snapshot.reached(snapshot.named("(leaks)")), case.leaked());
}

#[test]
fn strings_carry_over() {
    let case = Case::open("foundation", "full");
    let snapshot = Snapshot::parse(&case.isa("export core"));
    let (blocks, mut compared) = (snapshot.blocks(), 0);
    for (at, value) in case.truth["values"].as_object().unwrap() {
        if let Some(node) = blocks.get(&number(&**at).unwrap())
            && let Some(text) = value["string"].as_str().filter(|text| text.len() < 40)
            && value["class"] == "__NSCFString"
        {
            assert_eq!(snapshot.detail(node, "contents"), Some(text), "{at}");
            compared += 1;
        }
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn edges_have_their_ivars_names_and_are_weak_if_they_keep_nothing_alive() {
    let (mut process, node) = with_node_class();
    let [strong, weak, unretained] = [(); 3].map(|()| process.allocated(node, &[]));
    let buffer = process.allocated_buffer(&[0, weak, unretained]);
    let top = process.allocated(node, &[strong, 0, weak, unretained, buffer]);
    let leak = process.allocated(node, &[strong]);
    process.add_thread(&[top]);
    let snapshot = Snapshot::parse(&full_core(&process).isa("export core"));
    let blocks = snapshot.blocks();
    let references = |node| BTreeSet::from_iter(snapshot.references(node));

    assert_eq!((&*blocks[&top].name, blocks[&top].size), ("Node", BLOCK));
    let of_top = [
        ("property", "_left", strong),
        ("weak", "_weak", weak),
        ("weak", "_unsafe", unretained),
        ("property", "_context", buffer),
    ];
    assert_eq!(references(blocks[&top]), of_top.into());
    assert_eq!(
        references(blocks[&buffer]),
        [("element", "1", weak), ("element", "2", unretained)].into()
    );
    // A leak takes no share of what is still in use.
    assert_eq!(references(blocks[&leak]), [("weak", "_left", strong)].into());
    assert_eq!(references(snapshot.named("(leaks)")), [("property", "likely leak", leak)].into());
    assert_eq!(
        references(snapshot.named("(register roots)")),
        [("property", "register x0 of thread 1", top)].into()
    );
}

#[test]
fn a_block_keeps_its_id_in_a_later_snapshot() {
    let (mut process, node) = with_node_class();
    let [first, kept] = [(); 2].map(|()| process.allocated(node, &[]));
    let before = Snapshot::parse(&full_core(&process).isa("export core"));
    process.free(first);
    let new = process.allocated(node, &[]);
    let after = Snapshot::parse(&full_core(&process).isa("export core"));
    assert_eq!(after.blocks()[&kept].id, before.blocks()[&kept].id);
    assert!(before.0.iter().all(|node| node.id != after.blocks()[&new].id));
}

#[test]
fn without_malloc_it_has_the_objects_and_says_so() {
    let run = isa("export testdata/gallery/after.core");
    assert!(run.stderr.contains("the graph has only objects"), "{}", run.stderr);
    assert_eq!(Snapshot::parse(&run).0.iter().filter(|node| node.name == "Photo").count(), 143);
}

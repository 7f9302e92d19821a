"""Plain Python that does what `isa` does, for the benchmark to compare with."""

import importlib
import json
import mmap
import pathlib
import struct
import sys
import time

ARM64E_MASK = 0x7FFF_FFFF_FFF8


def words() -> None:
    """Decodes one arm64e word from each line of standard input."""
    for line in sys.stdin:
        value = int(line, 16)
        fields = {
            "nonpointer": value & 1,
            "has_assoc": value >> 1 & 1,
            "weakly_referenced": value >> 2 & 1,
            "shiftcls_and_sig": value >> 3 & (1 << 52) - 1,
            "has_sidetable_rc": value >> 55 & 1,
            "extra_rc": value >> 56,
        }
        reading = {
            "layout": "arm64e",
            "certainty": "likely",
            "class_pointer": hex(value & ARM64E_MASK),
            "magic_ok": None,
            "retain_count": value >> 56,
            "retain_count_other_rule": None,
            "fields": fields,
        }
        record = {"type": "word", "value": hex(value), "readings": [reading]}
        print(json.dumps(record | {"look_alike": None, "address": None, "label": None}))


def objects(core: str, census: str) -> None:
    """Lists an arm64e core's objects, given its classes from `isa scan --json`."""
    counts = map(json.loads, pathlib.Path(census).read_text().splitlines())
    names = {int(count["address"], 16): count["name"] for count in counts if "count" in count}
    with open(core, "rb") as file:
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    at = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        command, size, start, _, offset, length = struct.unpack_from("<II16x4Q", data, at)
        at += size
        if command != 0x19 or start < 0x6000_0000_0000:
            continue
        for index, isa in enumerate(memoryview(data)[offset : offset + length].cast("Q")[::2]):
            if isa & 1 and (name := names.get(isa & ARM64E_MASK)):
                record = {
                    "type": "object",
                    "address": hex(start + 16 * index),
                    "isa": hex(isa),
                    "class": name,
                    "class_address": hex(isa & ARM64E_MASK),
                    "state": "live" if isa >> 56 else "dead",
                    "retain_count": isa >> 56,
                }
                print(json.dumps(record))


def reports(folder: str) -> None:
    """Only parses each .ips file."""
    for path in pathlib.Path(folder).iterdir():
        for document in path.read_text().split("\n", 1):
            json.loads(document)


def dominators(edges: str) -> None:
    """Prints the seconds of igraph's dominator call alone. The last node is the root."""
    igraph, numpy = map(importlib.import_module, ("igraph", "numpy"))
    pairs = numpy.fromfile(edges, "<u4").reshape(-1, 2)
    root = int(pairs.max())
    graph = igraph.Graph(root + 1, pairs, directed=True)
    start = time.perf_counter()
    graph.dominator(root)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

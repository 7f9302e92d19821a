//! Dumps that lack pages: what is said of them, and what is no longer certain.

use crate::cases::{Case, unwrapped};
use crate::run::{Folder, isa, unpacked};

const PAGE: u64 = 0x4000;

/// Takes a page out of a core. The rest of its segment gets a command of its own, after the others.
pub fn without_page(mut core: Vec<u8>, page: u64) -> Vec<u8> {
    let word = |core: &[u8], at: usize| u64::from_le_bytes(core[at..at + 8].try_into().unwrap());
    let put =
        |core: &mut [u8], at: usize, it: u64| core[at..at + 8].copy_from_slice(&it.to_le_bytes());
    let holds_page =
        |at| core[at] == 0x19 && page.wrapping_sub(word(&core, at + 24)) < word(&core, at + 32);
    let mut commands =
        std::iter::successors(Some(32), |at| Some(at + (word(&core, *at) >> 32) as usize));
    let at = commands.find(|&at| holds_page(at)).unwrap();
    let ([start, size, offset], counts) =
        ([24, 32, 40].map(|it| word(&core, at + it)), word(&core, 16));
    let (end, skipped) = (32 + (counts >> 32) as usize, page + PAGE - start);
    core.copy_within(at..at + 72, end);
    put(&mut core, 16, counts + 1 + (72 << 32));
    for (at, fields) in [
        (at, [start, page - start, offset]),
        (end, [page + PAGE, size - skipped, offset + skipped]),
    ] {
        (0..)
            .zip(fields)
            .chain([(3, fields[1])])
            .for_each(|(index, it)| put(&mut core, at + 24 + 8 * index, it));
    }
    core
}

fn notes_without(address: u64) -> Folder {
    Folder::with("core", without_page(unpacked("foundation/full.core"), address))
}

fn certain_and_likely(folder: &Folder) -> [usize; 2] {
    let leaks = folder.isa("leaks core --json").records_with_status(1, "leak");
    ["certain", "likely"].map(|it| leaks.iter().filter(|leak| leak["certainty"] == it).count())
}

#[test]
fn what_a_missing_page_held_is_no_certain_leak() {
    assert_eq!(certain_and_likely(&Case::open("foundation", "full").folder), [101, 0]);
    let folder = notes_without(0x2_83e4_8000);
    let [certain, likely] = certain_and_likely(&folder);
    assert!(certain <= 101 && likely > 300, "{certain} and {likely}");
    let warning = folder.isa("scan core").stderr;
    assert!(warning.contains("pages are missing") && warning.contains("--style full"), "{warning}");
}

#[test]
fn a_zone_that_is_rejected_for_a_missing_page_says_so() {
    let run = notes_without(0x2_8144_c000).isa("scan core");
    assert!(unwrapped(&run.stdout).contains("some of its pages are missing"), "{}", run.stdout);
    assert!(run.stderr.contains("--style full"), "{}", run.stderr);
}

#[test]
fn why_says_leaked_without_reserve_only_of_a_whole_dump() {
    for (style, has_doubt) in [("full", false), ("modified", true)] {
        let text = unwrapped(&Case::open("foundation", style).isa("why core 0x28184cc90").stdout);
        assert!(text.contains("has leaked"), "{text}");
        assert_eq!(text.contains("unless its holder"), has_doubt, "{text}");
    }
}

#[test]
fn objects_are_counted_when_their_classes_are_on_missing_pages() {
    let case = Case::open("foundation", "full");
    let census = case.folder.isa("scan core --json").records("class_count");
    let whole = census.iter().find(|it| it["name"] == "__NSCFString").unwrap();
    let class = crate::cases::address(whole);
    let run = notes_without(class - class % PAGE).isa("scan core --json");
    let census = run.records("class_count");
    let cut = census.iter().find(|it| it["address"] == whole["address"]).expect(&run.stderr);
    assert_eq!((&cut["count"], &whole["count"]), (&840.into(), &840.into()));
}

#[test]
fn without_malloc_export_calls_nothing_a_leak() {
    let text = isa("export testdata/gallery/after.core").stdout;
    assert!(text.contains("(no holder found)") && !text.contains("(leaks)"));
}

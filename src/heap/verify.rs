//! Checking a dump: its classes' graph, and the isa of whatever must be an object.

use rayon::prelude::*;

use super::kernel::Chunk;

use super::liveness::Kind;
use super::per_thread::PerThread;
use super::rules::Rules;
use super::scanner::{Hit, Scanner, heap_chunks};
use super::shapes::Shapes;
use super::{Heap, State};
use crate::runtime::{Finding, GraphReport, Problem, verify_dump};
use crate::word::{FieldName, RetainCount, is_usual_address};

/// What checking a dump found.
pub struct DumpReport {
    /// Its classes. The failures include those of objects.
    pub graph: GraphReport,
    /// How many live objects were checked.
    pub objects: u64,
}

impl Heap {
    /// Checks the isa graph, and the magic and class pointer of the objects.
    ///
    /// A word that is no isa is usually no object either. So one fails only if a strong reference
    /// leads to it, or if it is a live object's isa in everything but its magic.
    pub fn verify(&self) -> DumpReport {
        let objects = self.census().live();
        let present = self.classes.iter().filter(|(_, known)| known.kind != Kind::Absent);
        let classes: foldhash::HashSet<_> = present.map(|(_, known)| known.class.address).collect();
        let mut graph = verify_dump(&self.dump, self.reader(), classes.iter().copied().collect());

        let any_magic = Rules { magic_mask: 1, magic_value: 1, ..Rules::of(&self.runtime) };
        let scanner = Scanner::new(&self.dump, self.reader(), &self.classes, any_magic);
        let shapes = PerThread::new(|| Shapes::new(self));
        let chunks = heap_chunks(&self.dump);
        let pass = self.pass(&chunks);
        let found = chunks.into_par_iter().map(|chunk| {
            let (mut shapes, mut failures) = (shapes.mine(), Vec::new());
            pass.run(chunk, |chunk| {
                scanner.scan(chunk, |hit| match self.magic_problem(hit) {
                    Err(problem) => failures.extend(
                        problem.map(|problem| self.finding(hit.address, Some(hit), problem)),
                    ),
                    Ok(()) if hit.state == State::Live => {
                        for at in 0..shapes.of(hit).strong.len() {
                            let offset = shapes.of(hit).strong[at];
                            let Some((target, mut problem)) =
                                self.referent_problem(chunk, hit, offset, |class| {
                                    classes.contains(&class)
                                })
                            else {
                                continue;
                            };
                            let ivar = shapes.label_at(hit, offset);
                            let owner = self.classes.get(hit.class).class.display_name();
                            problem.detail +=
                                &format!("; {owner}.{ivar} of {:#x} retains it", hit.address);
                            failures.push(self.finding(target, None, problem));
                        }
                    }
                    Ok(()) => {}
                })
            });
            failures
        });
        let mut failures: Vec<_> = found.flatten_iter().collect();
        failures.sort_by_key(|finding| (finding.address, finding.class.is_none()));
        failures.dedup_by_key(|finding| finding.address);
        graph.failures.append(&mut failures);
        DumpReport { graph, objects }
    }

    fn finding(&self, address: u64, hit: Option<Hit>, problem: Problem) -> Finding {
        let class = hit.and_then(|hit| self.classes.get(hit.class).class.name.clone());
        Finding { location: self.dump.path.clone(), class, address, problem }
    }

    /// `Err(None)` is a stray word, such as a class pointer with flags in its low bits.
    fn magic_problem(&self, hit: Hit) -> Result<(), Option<Problem>> {
        let layout = self.runtime.format.layout;
        if hit.isa & 1 == 0 || layout.magic_matches(hit.isa) {
            return Ok(());
        }
        let has_some_magic =
            layout.field(FieldName::Magic).is_some_and(|magic| magic.get(hit.isa) != 0);
        let is_believable = matches!(layout.retain_count(hit.isa), RetainCount::Exactly(..=64));
        Err((has_some_magic && is_believable).then(|| wrong_magic(hit.isa)))
    }

    fn referent_problem(
        &self,
        chunk: Chunk,
        hit: Hit,
        offset: u32,
        is_known: impl Fn(u64) -> bool,
    ) -> Option<(u64, Problem)> {
        let (target, format) = (self.referent(chunk, hit, offset)?, self.runtime.format);
        let isa = self
            .dump
            .memory
            .top_layer_holds(target)
            .then(|| chunk.u64(&self.dump.memory, target))??;
        let class = isa & format.class_mask;
        let is_class = is_known(class) || self.reader().read(class).is_ok();
        let out_of_sight = is_usual_address(class) && self.dump.memory.rest(class).is_empty();
        if !is_class && !out_of_sight {
            Some((
                target,
                Problem {
                    rule: "class-pointer",
                    detail: format!("its isa {isa:#x} leads to no class"),
                },
            ))
        } else {
            (isa & 1 != 0 && !format.layout.magic_matches(isa)).then(|| (target, wrong_magic(isa)))
        }
    }
}

fn wrong_magic(isa: u64) -> Problem {
    Problem { rule: "magic", detail: format!("its isa {isa:#x} has the wrong magic") }
}

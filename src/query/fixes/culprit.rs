//! Which reference of a retain cycle is the mistake?

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::Mistake;
use super::signature::reference;
use crate::graph::{Hop, Label, Occupant, stages};
use crate::query::Held;

/// Parts of the names that programmers give to a reference that leads back to an owner.
const BACKWARD_NAMES: [&str; 7] =
    ["delegate", "datasource", "owner", "parent", "target", "listener", "prev"];

/// Why one reference is taken for the mistake, from the strongest reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// A block or a closure captures what leads back to it.
    Capture,
    /// It is one of the system's holders, such as a timer, which lets go only when it is told to.
    Holder,
    /// It has a name such as `delegate` or `owner`.
    Name,
    /// The rest of the loop is the system's, or is the same reference again.
    Only,
    /// Objects in use have each of the loop's other references as their only owner.
    OthersOwn,
    /// It leads from a collection's element back to the collection's owner.
    Child,
    /// So many different loops run through it.
    Shared(usize),
}

/// The mistake in each of `loops`. `is_needed` says whether the reference of a loop's hop, by their
/// indexes, is the only owner of some object in use.
pub fn mistakes(loops: &[&[Hop]], is_needed: impl Fn(usize, usize) -> bool) -> Vec<Mistake> {
    let alone =
        loops.iter().enumerate().map(|(index, hops)| in_one(hops, |hop| is_needed(index, hop)));
    let mut mistakes = Vec::from_iter(alone);

    // A loop that has its culprit says nothing against its other references.
    let undecided = mistakes.iter().zip(loops).filter_map(|(mistake, hops)| match mistake {
        Mistake::CycleThrough(left) => {
            Some(Vec::from_iter(left.iter().map(|&at| reference(&hops[at]))))
        }
        _ => None,
    });
    let mut loops_through = HashMap::<String, usize>::default();
    for name in HashSet::from_iter(undecided).into_iter().flatten() {
        *loops_through.entry(name).or_default() += 1;
    }
    for (mistake, hops) in mistakes.iter_mut().zip(loops) {
        let Mistake::CycleThrough(left) = mistake else { continue };
        let mut ranked =
            Vec::from_iter(left.iter().map(|&at| (loops_through[&reference(&hops[at])], at)));
        ranked.sort_by_key(|&(count, _)| Reverse(count));
        if let [(most, culprit), (next, _), ..] = ranked[..]
            && most > next
        {
            *mistake = Mistake::Cycle { culprit, evidence: Evidence::Shared(most) };
        }
    }
    mistakes
}

/// By what one loop shows. Each reason narrows the candidates, until one is left.
fn in_one(hops: &[Hop], is_needed: impl Fn(usize) -> bool) -> Mistake {
    if let Some(culprit) = capture(hops) {
        return Mistake::Cycle { culprit, evidence: Evidence::Capture };
    }
    if let Some(Held { start, .. }) = Held::in_loop(hops) {
        return Mistake::Cycle { culprit: start, evidence: Evidence::Holder };
    }
    let mut left = candidates(hops);
    let reasons: [(Evidence, &dyn Fn(usize) -> bool); 4] = [
        (Evidence::Name, &|at| has_backward_name(hops, at)),
        (Evidence::Only, &|_| true),
        (Evidence::OthersOwn, &|at| !is_needed(at)),
        (Evidence::Child, &|at| leads_to_collections_owner(hops, at)),
    ];
    for (evidence, fits) in reasons {
        match &Vec::from_iter(left.iter().copied().filter(|&at| fits(at)))[..] {
            [] => {}
            &[culprit] => return Mistake::Cycle { culprit, evidence },
            fitting => left = fitting.to_vec(),
        }
    }
    Mistake::CycleThrough(left)
}

/// The references that the program's own objects have in a loop, each member once.
fn candidates(hops: &[Hop]) -> Vec<usize> {
    let mut seen = HashSet::default();
    let is_candidate = |hop: &Hop| {
        let is_named =
            matches!(hop.occupant, Occupant::Object(class) if class.known_name().is_some());
        is_named && hop.is_own && !hop.is_storage
    };
    (0..hops.len())
        .filter(|&at| is_candidate(&hops[at]) && seen.insert(reference(&hops[at])))
        .collect()
}

fn after<'a, 'h>(hops: &'a [Hop<'h>], at: usize) -> &'a Hop<'h> {
    &hops[(at + 1) % hops.len()]
}

/// Once round the loop against its direction, from the hop at `at`.
pub fn back_from<'a, 'h>(hops: &'a [Hop<'h>], at: usize) -> impl Iterator<Item = &'a Hop<'h>> {
    hops[..=at].iter().rev().chain(hops[at + 1..].iter().rev())
}

/// The hop by which one of the program's closures holds an object. A Swift closure that captures
/// only an object has no context, so that hop may be the property that holds the closure.
fn capture(hops: &[Hop]) -> Option<usize> {
    let captures = (0..hops.len()).filter(|&at| {
        let is_own = closure_of(hops, at).map_or(after(hops, at).is_own, |closure| closure.is_own);
        (hops[at].is_closure || hops[at].code.is_some()) && !after(hops, at).is_closure && is_own
    });
    captures.min_by_key(|&at| !after(hops, at).is_own)
}

/// The hop with the code of the closure whose capture is at `at`. A `__block` variable and a context
/// have none of their own.
pub fn closure_of<'a, 'h>(hops: &'a [Hop<'h>], at: usize) -> Option<&'a Hop<'h>> {
    let nearest = back_from(hops, at).find(|hop| hop.code.is_some() || !hop.is_closure);
    nearest.filter(|hop| hop.code.is_some())
}

/// The program's own reference that leads to the system's holder at `at`, or else that holder's.
pub fn owner_of<'a, 'h>(hops: &'a [Hop<'h>], at: usize) -> &'a Hop<'h> {
    let mut back = back_from(hops, at).skip(1);
    back.find(|hop| hop.is_own && !hop.is_closure && !hop.is_storage).unwrap_or(&hops[at])
}

fn has_backward_name(hops: &[Hop], at: usize) -> bool {
    let Some(Label::Member(name)) = &hops[at].label else { return false };
    // It must end the name: a `_preview` is no `prev`, and `delegates` is a collection.
    let name = name.to_lowercase();
    let is_like = |word: &&str| {
        ["", "ious", "view", "controller", "viewcontroller", "node"]
            .iter()
            .any(|ending| name.strip_suffix(ending).is_some_and(|it| it.ends_with(word)))
    };
    BACKWARD_NAMES.iter().any(is_like)
}

fn leads_to_collections_owner(hops: &[Hop], at: usize) -> bool {
    let next = (at + 1) % hops.len();
    let is_collection =
        |stage: &[Hop]| stage.len() > 1 || matches!(stage[0].label, Some(Label::Association(_)));
    !hops[next].is_inner() && stages(&hops[next..]).next().is_some_and(is_collection)
}

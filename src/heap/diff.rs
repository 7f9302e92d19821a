//! How two censuses differ.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Census, ClassCount};

/// A class whose number of live objects changed.
pub struct Change<'h> {
    /// The class as the later dump has it, or else the earlier.
    pub class: ClassCount<'h>,
    /// Live objects, before and after.
    pub counts: [u64; 2],
    /// Their instance sizes, before and after. 0 if the size is unknown.
    pub bytes: [u64; 2],
    /// Whether another image has a class of the same name.
    pub is_ambiguous: bool,
}

/// Addresses differ between runs, so a class goes by its name, and by its image if it must.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Name(String, Option<String>),
    /// With no name: its image, and its offset from that image's header.
    Place(Option<String>, u64),
}

/// The classes that grew or shrank, the largest growth first.
pub fn diff<'h>(before: &Census<'h>, after: &Census<'h>) -> Vec<Change<'h>> {
    let image = |count: &ClassCount| {
        count.image.filter(|image| image.path.is_some()).map(|image| image.name())
    };
    // One dump may not know its images, so the image counts only for names that two of them have.
    let (mut first_image, mut ambiguous) = (HashMap::default(), HashSet::default());
    for count in before.classes.iter().chain(&after.classes) {
        if let (Some(name), Some(image)) = (count.class.known_name(), image(count))
            && *first_image.entry(name.clone()).or_insert_with(|| image.clone()) != image
        {
            ambiguous.insert(name);
        }
    }

    let mut changes = BTreeMap::new();
    for (side, census) in [before, after].into_iter().enumerate() {
        for &count in &census.classes {
            let identity = match count.class.known_name() {
                Some(name) => {
                    let image = image(&count).filter(|_| ambiguous.contains(&name));
                    Identity::Name(count.class.name.clone().unwrap_or(name.into()), image)
                }
                None => Identity::Place(
                    image(&count),
                    count.class.address.wrapping_sub(count.image.map_or(0, |image| image.address)),
                ),
            };
            let is_ambiguous = matches!(identity, Identity::Name(_, Some(_)));
            let change = changes.entry(identity).or_insert(Change {
                class: count,
                counts: [0; 2],
                bytes: [0; 2],
                is_ambiguous,
            });
            change.class = count;
            change.counts[side] += count.live;
            change.bytes[side] += count.bytes().unwrap_or(0);
        }
    }
    let mut changes: Vec<_> =
        changes.into_values().filter(|change| change.counts[0] != change.counts[1]).collect();
    changes
        .sort_by_key(|change| Reverse(i128::from(change.counts[1]) - i128::from(change.counts[0])));
    changes
}

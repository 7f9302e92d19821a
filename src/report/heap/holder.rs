//! One of the system's holders, in words and as a record.

use serde::Serialize;

use crate::graph::{Holding, Hop};
use crate::query::Held;
use crate::query::signature::thing;
use crate::report::Hex;
use crate::runtime::Detail;

#[derive(Serialize)]
pub struct HolderRecord<'a> {
    address: Hex,
    class: &'a str,
    member: Option<&'static str>,
    role: &'static str,
    advice: &'static str,
    details: DetailsRecord<'a>,
}

#[derive(Default, Serialize)]
pub struct DetailsRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repeats: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scheduled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_main_run_loop: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activities: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suspended: Option<bool>,
}

impl<'a> From<&'a Holding> for HolderRecord<'a> {
    fn from(Holding { kind, address, name, details, .. }: &'a Holding) -> Self {
        Self {
            address: Hex(*address),
            class: name,
            member: Some(kind.member).filter(|it| !it.is_empty()),
            role: kind.role,
            advice: kind.advice,
            details: details[..].into(),
        }
    }
}

impl<'a> From<&'a [Detail]> for DetailsRecord<'a> {
    fn from(details: &'a [Detail]) -> Self {
        let mut record = Self::default();
        for detail in details {
            match detail {
                Detail::Name(name) => record.name = Some(name),
                Detail::Queue(name) => record.queue = Some(name),
                Detail::Selector(name) => record.selector = Some(name),
                Detail::Function(name) => record.function = Some(name),
                &Detail::Repeats(repeats) => record.repeats = Some(repeats),
                Detail::Interval(time) => record.interval = Some(time.as_secs_f64()),
                &Detail::Scheduled(is_scheduled) => record.scheduled = Some(is_scheduled),
                Detail::OnMainRunLoop => record.on_main_run_loop = Some(true),
                &Detail::Activities(bits) => record.activities = Some(bits),
                Detail::Suspended => record.suspended = Some(true),
            }
        }
        record
    }
}

/// Such as `repeats every 600 s, -fire:, on the main run loop`.
pub fn details(details: &[Detail]) -> String {
    let has_interval = details.iter().any(|it| matches!(it, Detail::Interval(_)));
    let texts = details.iter().filter_map(|detail| {
        Some(match detail {
            Detail::Repeats(true) if has_interval => return None,
            Detail::Scheduled(_) if details.contains(&Detail::OnMainRunLoop) => return None,
            Detail::Name(name) => format!("{name:?}"),
            Detail::Queue(name) => format!("in the queue {name:?}"),
            Detail::Selector(name) => format!("-{name}"),
            Detail::Function(name) => format!("calls {name}"),
            Detail::Repeats(true) => "repeats".into(),
            Detail::Repeats(false) => "fires once".into(),
            Detail::Interval(time) => format!("repeats every {} s", time.as_secs_f64()),
            Detail::Scheduled(true) => "on a run loop".into(),
            Detail::Scheduled(false) => "on no run loop".into(),
            Detail::OnMainRunLoop => "on the main run loop".into(),
            Detail::Activities(bits) => format!("activities {bits:#x}"),
            Detail::Suspended => "suspended".into(),
        })
    });
    Vec::from_iter(texts).join(", ")
}

/// What the last of `hops` is to its holder, such as `captured by the block of a timer`.
pub fn relation(hops: &[Hop], &Held { holding, first, is_captured, .. }: &Held) -> String {
    let (by, role) = (if is_captured { "captured by " } else { "" }, holding.kind.role);
    match first + 1 == hops.len() {
        true => format!("{by}{role}"),
        false => format!("held by {}, which is {by}{role}", thing(&hops[first])),
    }
}

/// Its details in brackets, after a space and `lead`, if it has any.
pub fn aside(holding: &Holding, lead: &str) -> String {
    match details(&holding.details) {
        details if details.is_empty() => details,
        details => format!(" ({lead}{details})"),
    }
}

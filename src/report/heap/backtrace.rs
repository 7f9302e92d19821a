//! Where a block was allocated.

use serde::Serialize;

use crate::graph::Frame;
use crate::report::Hex;

/// Such as `makeAlbum() (Album.swift:12)`.
fn frame(Frame { address, function, image, source }: &Frame) -> String {
    let function = function.clone().unwrap_or_else(|| format!("{address:#x}"));
    match (source, image) {
        (Some(source), _) => format!("{function} ({source})"),
        (None, Some(image)) => format!("{function} (in {image})"),
        (None, None) => function,
    }
}

/// The innermost call first. `None` if there are none.
pub fn text(frames: &[Frame]) -> Option<String> {
    (!frames.is_empty()).then(|| Vec::from_iter(frames.iter().map(frame)).join(", called by "))
}

#[derive(Serialize)]
pub struct FrameRecord<'a> {
    address: Hex,
    function: Option<&'a str>,
    image: Option<&'a str>,
    source: Option<&'a str>,
}

pub fn records(frames: &[Frame]) -> Vec<FrameRecord<'_>> {
    let records = frames.iter().map(|frame| FrameRecord {
        address: Hex(frame.address),
        function: frame.function.as_deref(),
        image: frame.image.as_deref(),
        source: frame.source.as_deref(),
    });
    records.collect()
}

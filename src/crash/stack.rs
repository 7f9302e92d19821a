//! What the crashed thread's stack shows: where it faulted, who called, and what was going on.

use super::function::RuntimeFunction;
use super::report::{Frame, Report};
use super::system::is_system;

/// Something that the thread was in the middle of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// An autorelease pool was releasing its objects.
    DrainingPool,
    /// An object was releasing what it held.
    Deallocating,
}

impl Activity {
    /// `draining-pool` or `deallocating`.
    pub fn name(self) -> &'static str {
        match self {
            Self::DrainingPool => "draining-pool",
            Self::Deallocating => "deallocating",
        }
    }

    fn of(symbol: &str) -> Option<Self> {
        const DRAINING: [&str; 5] = [
            "AutoreleasePoolPage::pop",
            "AutoreleasePoolPage::releaseUntil",
            "utoreleasePoolPop",
            "NSAutoreleasePool drain]",
            "NSAutoreleasePool release]",
        ];
        const DEALLOCATING: [&str; 8] = [
            " dealloc]",
            ".cxx_destruct",
            "object_cxxDestruct",
            "objc_destructInstance",
            "object_dispose",
            "swift_release_dealloc",
            ".deinit",
            ".__deallocating_deinit",
        ];
        let has_any = |parts: &[&str]| parts.iter().any(|part| symbol.contains(part));
        let draining = has_any(&DRAINING).then_some(Self::DrainingPool);
        draining.or_else(|| has_any(&DEALLOCATING).then_some(Self::Deallocating))
    }
}

/// Drops the frames of code that was inlined into the runtime function that faulted. They come
/// before it, at the same address.
pub fn drop_inlined(frames: &mut Vec<Frame>) {
    let address = frames.first().and_then(|top| top.address);
    let at_top = frames.iter().take_while(|frame| address.is_some() && frame.address == address);
    let functions = at_top.map(|frame| frame.symbol.as_deref().and_then(RuntimeFunction::named));
    let outermost = functions.enumerate().filter(|(_, function)| function.is_some()).last();
    frames.drain(..outermost.map_or(0, |(index, _)| index));
}

/// The first frame outside the system.
pub fn caller(report: &Report) -> Option<&Frame> {
    let is_known = |frame: &&Frame| frame.image.is_some() || frame.symbol.is_some();
    report.frames.iter().filter(is_known).find(|frame| !is_system(report, frame))
}

/// Each activity once, innermost first.
pub fn activities(frames: &[Frame]) -> Vec<Activity> {
    let mut found = Vec::new();
    for activity in frames.iter().filter_map(|frame| Activity::of(frame.symbol.as_deref()?)) {
        if !found.contains(&activity) {
            found.push(activity);
        }
    }
    found
}

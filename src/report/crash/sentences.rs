//! The words for a verdict, its reason and the next step.

use crate::crash::{Advice, Confidence, Crash, Diagnosis, Diagnostic, Grounds, Verdict};

pub fn verdict(verdict: Verdict, confidence: Option<Confidence>) -> String {
    match confidence {
        Some(Confidence::Likely) => format!("{} (likely)", verdict.name()),
        Some(Confidence::Certain) | None => verdict.name().into(),
    }
}

pub fn explanation(crash: &Crash) -> String {
    let image = crash.report.frames.first().and_then(|frame| frame.image.as_deref());
    let named = crash.function().map(String::from);
    let place = named.or(image.map(Into::into)).unwrap_or("the runtime".into());
    let was =
        if crash.confidence() == Some(Confidence::Likely) { "seems to have been" } else { "was" };
    let given = |what: &str| format!("{place} {was} given {what}.");
    match crash.why {
        Diagnosis::IsaIsZero => {
            given("an object whose isa is zero, most likely one that was freed")
        }
        Diagnosis::IsaIsLink(_) => given(
            "an object whose isa is a malloc free-list link, so it had most likely been freed",
        ),
        Diagnosis::IsaIsLastLink => given(
            "an object whose isa is the last link of a malloc free list, so it had most likely \
             been freed",
        ),
        Diagnosis::IsaIsOldNanoGuard => given(
            "an object whose isa is the guard that malloc's nano zone writes in a freed block",
        ),
        Diagnosis::TagMismatch => given(
            "a pointer whose memory tag is no longer its block's, so the object had most likely \
             been freed",
        ),
        Diagnosis::IsaIsGarbage | Diagnosis::IsaLikeNanoGuard => {
            given("memory whose isa leads to no class, most likely a freed or overwritten object")
        }
        Diagnosis::IsaFailsAuthentication => given(
            "memory whose isa fails pointer authentication, most likely a freed or overwritten \
             object",
        ),
        Diagnosis::ReceiverIsFaultAddress => given("a pointer to memory that cannot be read"),
        Diagnosis::ReceiverIsNoPointer => given("a value that is no pointer to an object"),
        Diagnosis::NoMemoryFault => format!(
            "This is no memory fault, but {}.",
            crash.report.exception.as_deref().unwrap_or_default()
        ),
        Diagnosis::OutsideRuntime => {
            format!("The fault is in {place}, not in the Objective-C runtime.")
        }
        Diagnosis::OtherFunction => {
            format!("The fault is in {place}, a part of the runtime whose loads are not known.")
        }
        Diagnosis::OtherLoad => {
            format!("The fault is in {place}, but not on the load of an isa or of its class.")
        }
        Diagnosis::UnknownClass => {
            "The runtime aborted on a class that is none of its own, most likely the isa of a \
             freed or overwritten object."
                .into()
        }
        Diagnosis::ReceiverIsRaceMarker => {
            "The receiver is the marker that a nonatomic setter stores while it works: one thread \
             read a property while another set it."
                .into()
        }
        Diagnosis::NoCrash(Diagnostic::Jetsam) => {
            "This is a jetsam report, not a crash: the system ended a process to free memory."
                .into()
        }
        Diagnosis::NoCrash(Diagnostic::Resource) => {
            "This reports a hang or a heavy use of resources, not a crash.".into()
        }
        Diagnosis::NoCrash(Diagnostic::Panic) => {
            "This reports a kernel panic, not a process's crash.".into()
        }
        Diagnosis::NoCrash(Diagnostic::Other) => {
            "This is one of the system's other diagnostics, not a crash report.".into()
        }
        Diagnosis::GeneratedCode => {
            "The fault is in code that no image holds, such as a JIT's.".into()
        }
        Diagnosis::BadJump => "The thread jumped to an address that holds no code.".into(),
        Diagnosis::StackOverflow => {
            "The fault is at the stack pointer: the stack overflowed.".into()
        }
        Diagnosis::NoThread => "The report does not show where the crashed thread was.".into(),
        Diagnosis::UnlistedImage => {
            "The top frame has no symbol, and its image is not listed.".into()
        }
        Diagnosis::NoSymbol => {
            "The fault is in libobjc, in a function that the report does not name.".into()
        }
        Diagnosis::NoFaultAddress => "The report lacks the fault address.".into(),
        Diagnosis::GeneralProtection => {
            "A general protection fault reports no address, so nothing ties it to an isa.".into()
        }
    }
}

/// What a verdict that is only likely rests on.
pub fn basis(crash: &Crash) -> Option<String> {
    let function = if crash.function().is_some() { "function" } else { "image" };
    let fault = if crash.report.code.is_some() { "kind of fault" } else { "fault address" };
    let evidence = match crash.grounds? {
        Grounds::OffsetAndFault => format!("the function, the offset in it and the {fault}"),
        Grounds::Fault => format!("the {function} and the {fault} alone"),
        Grounds::RegistersAlone => {
            "registers that fit, but that the report does not tie to the fault".into()
        }
        Grounds::Statement | Grounds::Registers => return None,
    };
    Some(format!("This rests on {evidence}."))
}

pub fn advice(advice: Advice) -> &'static str {
    match advice {
        Advice::FindTheFree => {
            "run with Zombie Objects (NSZombieEnabled=YES) to learn its class, or with Address \
             Sanitizer to see where it was freed or overwritten."
        }
        Advice::FindTheSwiftFree => {
            "run with Address Sanitizer to see where it was freed. Swift seldom frees too early \
             unless two threads share a variable, which Thread Sanitizer finds."
        }
        Advice::FindTheExtraRelease => {
            "the pool's release was one too many, so the mistake came earlier. Run with Zombie \
             Objects (NSZombieEnabled=YES) to learn the class, then look for its extra release."
        }
        Advice::CheckTheIvars => {
            "look at what the dying object holds, for an ivar that was not retained or that two \
             threads set. Zombie Objects (NSZombieEnabled=YES) names the class."
        }
        Advice::FindTheRace => {
            "run with Thread Sanitizer to find the two threads, then make the property atomic or \
             guard it with a lock or a queue."
        }
        Advice::FindTheBadValue => {
            "look in the caller for a cast, an uninitialised variable or a wrong method \
             signature. Address Sanitizer finds a pointer that was read from freed memory."
        }
        Advice::AddTheStack => "include the crashed thread's stack, from frame 0.",
        Advice::AddTheFaultAddress => {
            "include the line with the exception and its address, such as `EXC_BAD_ACCESS \
             KERN_INVALID_ADDRESS 0x20`. Crash services show it above the stack."
        }
        Advice::AddTheImages => "include the end of the .ips file, which lists the images.",
        Advice::Symbolicate => "symbolicate the report, so that it names the function.",
        Advice::Reproduce => {
            "run with Zombie Objects (NSZombieEnabled=YES) or with Address Sanitizer."
        }
    }
}

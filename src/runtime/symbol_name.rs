//! A symbol as its source spells it.

use std::fmt;

use cpp_demangle::DemangleOptions;

use super::swift;

/// `symbol` without its types, and without what changes from one build to the next.
pub fn symbol_name(symbol: &str) -> String {
    let name = symbol.strip_prefix('_').unwrap_or(symbol);
    let spelled = swift::symbol_name(symbol).or_else(|| block_name(name));
    spelled.or_else(|| cpp_name(name)).unwrap_or_else(|| name.into())
}

/// clang names a block `__`, its function, `_block_invoke`, and `_2` if it is the second there. A
/// method's length comes before it. LLVM may add `.710`, which counts through the whole file.
fn block_name(name: &str) -> Option<String> {
    let (function, rest) = name.strip_prefix("__")?.rsplit_once("_block_invoke")?;
    let function = function.trim_start_matches(|c: char| c.is_ascii_digit());
    let function = cpp_name(function).unwrap_or_else(|| function.into());
    Some(format!("{function}_block_invoke{}", rest.split('.').next()?))
}

/// The demangler limits its own recursion.
fn cpp_name(name: &str) -> Option<String> {
    // It would also take a bare type, and call a variable `i` an int.
    let symbol = cpp_demangle::Symbol::new(name.starts_with("_Z").then_some(name)?).ok()?;
    let (mut text, options) = (Bounded::default(), DemangleOptions::new());
    symbol.structured_demangle(&mut text, &options.no_params().no_return_type()).ok()?;
    Some(text.0)
}

/// A symbol can refer to its own earlier parts, so a short one can stand for gigabytes.
#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 4096 { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::symbol_name;

    #[test]
    fn symbols_are_spelled_as_in_source() {
        for (symbol, name) in [
            ("___10-[Foo bar]_block_invoke", "-[Foo bar]_block_invoke"),
            ("___18+[Foo(Extra) bar:]_block_invoke_2", "+[Foo(Extra) bar:]_block_invoke_2"),
            ("___10-[Foo bar]_block_invoke_2.31", "-[Foo bar]_block_invoke_2"),
            ("___samples_block_invoke.710", "samples_block_invoke"),
            ("____ZN3Foo3barEi_block_invoke", "Foo::bar_block_invoke"),
            ("__ZN2CA7Display11DisplayLink5_listE", "CA::Display::DisplayLink::_list"),
            ("__ZL5cache", "cache"),
            ("__Znot", "_Znot"),
            ("_i", "i"),
            ("_shared.instance", "shared.instance"),
            ("-[Foo bar]", "-[Foo bar]"),
        ] {
            assert_eq!(symbol_name(symbol), name);
        }
    }

    #[test]
    fn a_cpp_symbol_that_is_too_deep_or_too_long_stays_mangled() {
        // Each argument is a pair of the one before.
        let pairs = |count: u32| {
            let earlier = (1..count).map(|index| char::from_digit(index, 36).unwrap());
            let pairs = earlier.map(|digit| format!("S0_IS{0}_S{0}_E", digit.to_ascii_uppercase()));
            format!("_Z1fI1PIiiE{}Evv", String::from_iter(pairs))
        };
        assert!(symbol_name(&format!("_{}", pairs(2))).starts_with("f<P<int, int>, P<P<int, int>"));
        for name in [pairs(35), format!("_Z1fI{}iEvv", "P".repeat(8000))] {
            assert_eq!(symbol_name(&format!("_{name}")), name);
        }
    }
}

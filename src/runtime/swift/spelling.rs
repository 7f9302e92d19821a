//! A type as text.

use std::fmt::{self, Display, Formatter};

use super::model::{Convention, Function, Kind, Level, Type};

/// As `swift demangle --no-sugar` spells it, without private discriminators.
impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.kind() {
            Kind::Named(named) if named.path.is_empty() => f.write_str("?"),
            Kind::Named(named) => join(f, &named.path, "."),
            Kind::Tuple(elements) => {
                let elements = elements.iter().map(|(label, element)| {
                    fmt::from_fn(move |f| match label {
                        Some(label) => write!(f, "{label}: {element}"),
                        None => element.fmt(f),
                    })
                });
                write!(f, "({})", fmt::from_fn(|f| join(f, elements.clone(), ", ")))
            }
            Kind::Function(function) => function.fmt(f),
            Kind::Existential(members) if members.is_empty() => f.write_str("Any"),
            Kind::Existential(members) => join(f, members, " & "),
            Kind::Metatype(inner) => match inner.kind() {
                Kind::Function(_) => write!(f, "({inner}).Type"),
                Kind::Existential(members) if members.len() > 1 => write!(f, "({inner}).Type"),
                _ => write!(f, "{inner}.Type"),
            },
            Kind::Reference(_, inner) => inner.fmt(f),
            Kind::Modified(keyword, inner) => write!(f, "{keyword} {inner}"),
            Kind::Box(inner) => write!(f, "{{ var {inner} }}"),
            Kind::Parameter { depth, index } => {
                write!(f, "{}", char::from(b'A' + (index % 26) as u8))?;
                if *depth == 0 { Ok(()) } else { depth.fmt(f) }
            }
            Kind::Associated(base, name) => write!(f, "{base}.{name}"),
            Kind::Unknown => f.write_str("?"),
        }
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.arguments.is_empty() {
            Ok(())
        } else if self.arguments.iter().all(|argument| *argument.kind() == Kind::Unknown) {
            f.write_str("<…>")
        } else {
            write!(f, "<{}>", fmt::from_fn(|f| join(f, &self.arguments, ", ")))
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self.convention {
            Convention::Swift => "",
            Convention::Block => "@convention(block) ",
            Convention::Thin => "@convention(thin) ",
            Convention::C => "@convention(c) ",
        })?;
        let when = |condition: bool, word: &'static str| if condition { word } else { "" };
        f.write_str(when(self.is_sendable, "@Sendable "))?;
        let (is_async, throws) = (when(self.is_async, " async"), when(self.throws, " throws"));
        write!(f, "{}{is_async}{throws} -> {}", self.parameters, self.result)
    }
}

fn join(
    f: &mut Formatter,
    items: impl IntoIterator<Item: Display>,
    separator: &str,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { separator })?;
    }
    Ok(())
}

//! The ways in which people shorten the name of a Swift class.

/// A demangled `name` with fewer of its scopes, and with or without its generic arguments.
/// `Mail.Box<Swift.Int>` is also `Mail.Box`, `Box`, `Box<Swift.Int>` and `Box<Int>`.
pub fn short_names(name: &str) -> Vec<String> {
    // Such as `Local #1 in Mail.model() -> ()`.
    if let Some((local, _)) = name.split_once(" #").filter(|(local, _)| !local.contains('<')) {
        return vec![local.into()];
    }
    let bare = without_arguments(name);
    let inner = bare.match_indices('.').map(|(dot, _)| bare[dot + 1..].to_string());
    let mut names = Vec::from_iter(inner);
    if bare != name {
        let without_module = name.split_once('.').map(|(_, rest)| rest.into());
        names.extend([bare, without_scopes(name)].into_iter().chain(without_module));
    }
    names
}

fn without_arguments(name: &str) -> String {
    let (mut depth, mut bare) = (0usize, String::new());
    // The arrow of a function's type closes nothing.
    for letter in name.replace("->", "").chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => bare.push(letter),
            _ => {}
        }
    }
    bare
}

fn without_scopes(name: &str) -> String {
    let words = name.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| !word.ends_with('.')).collect()
}

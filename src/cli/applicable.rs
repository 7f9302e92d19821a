//! Refusing an option that none of the inputs can use, so that it is never silently ignored.

use anyhow::{Result, bail};

/// Fails if any of `options`, each a flag and whether it was given, was given. They are all for
/// `what`, such as "dumps", of which the inputs have none.
pub fn refuse(options: &[(&str, bool)], what: &str) -> Result<()> {
    match options.iter().find(|(_, given)| *given) {
        Some((flag, _)) => bail!("{flag} applies only to {what}; leave it out"),
        None => Ok(()),
    }
}

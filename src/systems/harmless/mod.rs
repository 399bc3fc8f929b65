//! What is known to be harmless in an object. A capture keeps that, and digests all the rest.
//!
//! - `fields` says of each field how much of it is harmless, by where it stands.
//! - `words` says what that leaves of a text.
//! - `arguments` finds where a script may have a password of plain words.
//! - `needed` has the values that a check reads by name or by convention. When a check starts to
//!   read a new one, the fixtures' capture test fails until it is listed there.
//! - `carried` finds what a write leaves as it is, which its diff, command and saved plan then do without.
//! - `private` finds the parts of a Secret that are secret, which logs are searched for.
//! - `logs` finds what may be a secret in a Pod's output, although no object has it.
//! - `teach` hands what is not harmless to the redactor, so that no other output has it either.

mod arguments;
mod carried;
mod fields;
mod logs;
mod needed;
pub mod private;
mod teach;
mod words;

pub use carried::{Carried, carried, partial, scalars, sides, withhold_carried, without_carried};
pub use fields::{Field, rewrite};
pub use logs::{keys_in, quotes_a_command};
pub use needed::Needed;
pub use teach::is_only_certificates;
pub use words::unknown_parts;

/// How much of a text is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// A field that the API gives a meaning: a name, a selector, an image, a state, a message.
    All,
    /// A script, or a value that a check reads: all but the words that read like no word.
    Words,
    /// Any other value: its keys, small numbers, paths, hosts and the names of objects.
    Settings,
    /// Its name says that it is a secret.
    Nothing,
}

//! A flag's storage: one atomic word, which holds [`UNREAD`] until the environment has been read.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Text, Value, environment};

/// The word that no value encodes to.
pub(crate) const UNREAD: u64 = u64::MAX;

/// What is known of a flag whatever its type.
#[derive(Debug)]
pub struct Declaration {
    /// The name, without a prefix.
    pub name: &'static str,
    /// Variables of Intel's driver that set the flag even without `NEOReadDebugKeys`.
    pub aliases: &'static [&'static str],
    /// The accepted values, in words.
    pub syntax: &'static str,
    /// The default, as a user would write it.
    pub default: &'static str,
    /// What the flag does.
    pub help: &'static str,
    pub(crate) parse: fn(&OsStr) -> Option<u64>,
    pub(crate) word: AtomicU64,
}

impl Declaration {
    pub(crate) const fn new(
        name: &'static str,
        aliases: &'static [&'static str],
        syntax: &'static str,
        default: &'static str,
        help: &'static str,
        parse: fn(&OsStr) -> Option<u64>,
    ) -> Self {
        Self {
            name,
            aliases,
            syntax,
            default,
            help,
            parse,
            word: AtomicU64::new(UNREAD),
        }
    }

    pub(crate) fn default_word(&self) -> u64 {
        (self.parse)(self.default.as_ref()).expect("a flag's default is one of its values")
    }

    #[inline]
    fn word(&self) -> u64 {
        match self.word.load(Ordering::Relaxed) {
            UNREAD => self.first_word(),
            word => word,
        }
    }

    #[cold]
    fn first_word(&self) -> u64 {
        environment::load();
        self.word.load(Ordering::Relaxed)
    }
}

/// A flag with values of type `T`.
#[derive(Debug)]
pub struct Flag<T> {
    declaration: Declaration,
    value: PhantomData<T>,
}

impl<T: Value> Flag<T> {
    pub(crate) const fn new(declaration: Declaration) -> Self {
        Self {
            declaration,
            value: PhantomData,
        }
    }

    /// The flag's name, default and help.
    pub const fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The current value.
    #[inline]
    pub fn get(&self) -> T {
        T::decode(self.declaration.word())
    }

    /// Gives the flag another value, for the whole process, until the result is dropped.
    pub fn set_for_test(&self, value: T) -> Override<'_> {
        let previous = self.declaration.word();
        self.declaration.word.store(value.encode(), Ordering::Relaxed);
        Override {
            word: &self.declaration.word,
            previous,
        }
    }
}

impl Flag<Option<Text>> {
    /// Whether there is a text, for a hot path that does not need it.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.declaration.word() != None::<Text>.encode()
    }
}

/// Restores a flag's earlier value when dropped.
#[derive(Debug)]
#[must_use = "the flag is restored when this is dropped"]
pub struct Override<'a> {
    word: &'a AtomicU64,
    previous: u64,
}

impl Drop for Override<'_> {
    fn drop(&mut self) {
        self.word.store(self.previous, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use crate::{OverridePlatformName, Text};

    #[test]
    fn overrides_nest_and_are_restored_on_drop() {
        let name = || OverridePlatformName.get().map(Text::to_string_lossy);
        let before = name();
        let outer = OverridePlatformName.set_for_test(Some(Text::new("outer")));
        let inner = OverridePlatformName.set_for_test(Some(Text::new("inner")));
        assert_eq!(name().as_deref(), Some("inner"));
        drop(inner);
        assert_eq!(name().as_deref(), Some("outer"));
        drop(outer);
        assert_eq!(name(), before);
    }
}

//! The one pass over the environment: which variable sets which flag, and what is wrong with the rest.

use std::ffi::OsString;
use std::sync::Once;
use std::sync::atomic::Ordering;

use crate::{ALL, Declaration, PrintDebugSettings, Value, report};

const PREFIX: &str = "NIOBE_";
/// Variables with this prefix belong to the software GPU, which reads them itself.
const SOFTWARE_GPU_PREFIX: &str = "NIOBE_SIM_";
const INTEL_PREFIX: &str = "NEO_";
const INTEL_SWITCH: &str = "NEOReadDebugKeys";
/// Intel's way to ask for a flag's default.
const INTEL_DEFAULT: &str = "-1";

/// How a variable names its flag. A later spelling wins over an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spelling {
    IntelDebugKey,
    IntelAlias,
    Niobe,
}

/// What an environment says about the flags.
#[derive(Debug, Default)]
pub struct Settings {
    /// One sentence for each bad value or unknown name.
    pub complaints: Vec<String>,
    /// Each flag that is set, with its value as written and as a word.
    values: Vec<(&'static Declaration, OsString, u64)>,
}

impl Settings {
    /// The value that the environment gives `flag`, as written.
    pub fn written(&self, flag: &Declaration) -> Option<&OsString> {
        self.entry(flag).map(|(_, text, _)| text)
    }

    fn word(&self, flag: &Declaration) -> u64 {
        self.entry(flag).map_or_else(|| flag.default_word(), |&(.., word)| word)
    }

    fn entry(&self, flag: &Declaration) -> Option<&(&'static Declaration, OsString, u64)> {
        self.values.iter().rfind(|(set, ..)| set.name == flag.name)
    }
}

/// Works out the flags that `variables` set, without applying them.
pub fn read_settings(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Settings {
    let mut settings = Settings::default();
    let mut intel_keys = false;
    let mut found = Vec::new();
    for (name, text) in variables {
        let Ok(name) = name.into_string() else { continue };
        if name == INTEL_SWITCH {
            intel_keys = bool::parse(&text).is_some_and(bool::decode);
        } else if let Some((spelling, flag)) = identify(&name) {
            found.push((spelling, flag, name, text));
        } else if name.starts_with(PREFIX) && !name.starts_with(SOFTWARE_GPU_PREFIX) {
            let nearest = nearest_flag(&name[PREFIX.len()..]);
            settings
                .complaints
                .push(format!("{name} is not a flag; the nearest is {PREFIX}{nearest}"));
        }
    }

    found.retain(|(spelling, .., text)| (intel_keys || *spelling != Spelling::IntelDebugKey) && !text.is_empty());
    found.sort_by_key(|&(spelling, ..)| spelling);
    for (_, flag, name, text) in found {
        match if text == INTEL_DEFAULT {
            Some(flag.default_word())
        } else {
            (flag.parse)(&text)
        } {
            Some(word) => settings.values.push((flag, text, word)),
            None => settings
                .complaints
                .push(format!("{name}={text:?} is ignored; it takes {}", flag.syntax)),
        }
    }
    settings
}

fn identify(variable: &str) -> Option<(Spelling, &'static Declaration)> {
    ALL.iter().find_map(|&flag| {
        let spelling = match variable.strip_prefix(PREFIX) {
            Some(name) => letters(name).eq(letters(flag.name)).then_some(Spelling::Niobe),
            None if flag.aliases.contains(&variable) => Some(Spelling::IntelAlias),
            None => (variable.strip_prefix(INTEL_PREFIX).unwrap_or(variable) == flag.name)
                .then_some(Spelling::IntelDebugKey),
        };
        Some((spelling?, flag))
    })
}

/// A name without case or underscores, so that `NIOBE_CACHE_DIR` is `NIOBE_CacheDir`.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|&letter| letter != '_')
        .map(|letter| letter.to_ascii_lowercase())
}

fn nearest_flag(name: &str) -> &'static str {
    let name: String = letters(name).collect();
    let distance = |flag: &&str| strsim::osa_distance(&name, &flag.to_ascii_lowercase());
    ALL.iter()
        .map(|flag| flag.name)
        .min_by_key(distance)
        .unwrap_or_default()
}

/// Gives every flag its value, once.
pub(crate) fn load() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        // Flags name files to write and libraries to load, so a set-user-ID program must not take them from its caller.
        // SAFETY: getauxval has no preconditions.
        let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
        let settings = if privileged {
            Settings::default()
        } else {
            read_settings(std::env::vars_os())
        };
        for flag in ALL {
            flag.word.store(settings.word(flag), Ordering::Relaxed);
        }
        for complaint in &settings.complaints {
            report!("{complaint}");
        }
        if PrintDebugSettings.get() {
            for (name, text) in ALL.iter().filter_map(|flag| Some((flag.name, settings.written(flag)?))) {
                report!("{name} = {}", text.display());
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;
    use crate::{CacheMaxSize, EnableAsyncEventsHandler, Flag, LogApiCalls, Size};

    fn settings(variables: &[(&str, &str)]) -> Settings {
        read_settings(variables.iter().map(|&(name, text)| (name.into(), text.into())))
    }

    fn value<T: Value>(flag: &Flag<T>, variables: &[(&str, &str)]) -> T {
        T::decode(settings(variables).word(flag.declaration()))
    }

    #[test]
    fn our_spelling_always_works_in_any_case() {
        assert!(value(&LogApiCalls, &[("NIOBE_LogApiCalls", "1")]));
        assert!(value(&LogApiCalls, &[("NIOBE_LOG_API_CALLS", "1")]));
    }

    #[test]
    fn intels_spellings_need_intels_switch() {
        for name in ["LogApiCalls", "NEO_LogApiCalls"] {
            assert!(!value(&LogApiCalls, &[(name, "1")]));
            assert!(value(&LogApiCalls, &[(name, "1"), ("NEOReadDebugKeys", "1")]));
        }
    }

    #[test]
    fn intels_cache_variables_need_no_switch_and_lose_to_ours() {
        assert_eq!(value(&CacheMaxSize, &[("NEO_CACHE_MAX_SIZE", "5")]), Size(5));
        assert_eq!(
            value(
                &CacheMaxSize,
                &[("NIOBE_CacheMaxSize", "7"), ("NEO_CACHE_MAX_SIZE", "5")]
            ),
            Size(7)
        );
    }

    #[test]
    fn minus_one_and_nothing_mean_the_default() {
        for text in ["-1", ""] {
            let variables = [("NIOBE_EnableAsyncEventsHandler", text)];
            assert!(value(&EnableAsyncEventsHandler, &variables));
            assert!(settings(&variables).complaints.is_empty());
        }
    }

    #[test]
    fn a_misspelt_name_is_reported_with_the_nearest() {
        let complaints = settings(&[("NIOBE_LogApiCals", "1"), ("NIOBE_SIM_ANYTHING", "1")]).complaints;
        assert_eq!(
            complaints,
            ["NIOBE_LogApiCals is not a flag; the nearest is NIOBE_LogApiCalls"]
        );
    }

    #[test]
    fn a_bad_value_is_reported_and_leaves_the_default() {
        let variables = [("NIOBE_EnableAsyncEventsHandler", "nope")];
        assert!(value(&EnableAsyncEventsHandler, &variables));
        assert_eq!(
            settings(&variables).complaints,
            ["NIOBE_EnableAsyncEventsHandler=\"nope\" is ignored; it takes 0 or 1"]
        );
    }

    #[test]
    fn any_bytes_either_set_a_flag_or_draw_a_complaint() {
        const ALPHABET: &[u8] = b"0019xXkKgGib -+truefalse\xff\xc3\xa9";
        let mut random = fastrand::Rng::with_seed(3);
        for flag in ALL.iter().cycle().take(20_000) {
            let text = (0..random.usize(1..24))
                .map(|_| ALPHABET[random.usize(..ALPHABET.len())])
                .collect();
            let read = read_settings([(format!("NIOBE_{}", flag.name).into(), OsString::from_vec(text))]);
            assert_eq!(read.values.len() + read.complaints.len(), 1);
            assert_ne!(read.word(flag), crate::flag::UNREAD);
        }
    }
}

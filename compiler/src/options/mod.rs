//! Build options: the application's, checked and sorted by stage, and the internal ones that the driver adds.

mod words;

use std::ffi::OsString;
use std::hash::Hash;
use std::os::unix::ffi::OsStringExt;

use self::words::{VALUE_OPTIONS, split};
use crate::{BuildError, BuildErrorKind, Family, Language, Product, Spirv, Target};

const STATELESS: &str = "-cl-intel-greater-than-4GB-buffer-required";
const UNIFORM: &str = "-cl-uniform-work-group-size";
const ROUNDED_DIVISION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";
const STANDARD: &str = "-cl-std=";

/// The options that OpenCL defines for clLinkProgram, besides those about libraries.
const LINKER_OPTIONS: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-unsafe-math-optimizations",
];

/// Options of Intel's driver for tools that are not there, which change no result.
const IGNORED: &[&str] = &[
    "-Wno-recompiled-from-ir",
    "-cl-intel-gtpin-rera",
    "-cl-kernel-debug-enable",
    "-enable-link-options",
];

/// Options that choose between 128 registers for a thread and 256 for half as many threads.
const REGISTER_FILE_OPTIONS: &[&str] = &[
    "-cl-intel-128-GRF-per-thread",
    "-cl-intel-256-GRF-per-thread",
    "-cl-intel-enable-auto-large-GRF-mode",
    "-ze-opt-128-GRF-per-thread",
    "-ze-opt-256-GRF-per-thread",
    "-ze-opt-enable-auto-large-GRF-mode",
    "-ze-opt-large-register-file",
];

/// Options for code generation whose value is the next word.
const CODE_OPTIONS_WITH_VALUE: &[&str] = &[
    "-igc_opts",
    "-cl-intel-large-grf-kernel",
    "-cl-intel-reqd-eu-thread-count",
    "-ze-opt-large-grf-kernel",
];

/// Text that the front end looks for anywhere in its options, even inside a macro or a path.
const FRONT_END_TRIGGERS: &[&str] = &[
    "-cmc",
    "-igc_opts",
    "-dump-opt-llvm",
    "-triple",
    "-cl-std=",
    "-gline-tables-only",
];

/// How kernels address their buffer arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BufferAccess {
    /// Through surface states where the compiler can, which is faster but reaches only 4 GiB.
    #[default]
    Stateful,
    /// Through 64-bit addresses.
    Stateless,
}

/// The call that options were given to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    BuildOrCompile,
    Link,
}

/// An application's options, checked.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Options {
    /// Macros, include paths and warnings, which only the front end needs. A path need not be UTF-8.
    preprocessor: Vec<Vec<u8>>,
    /// What both stages need.
    code: Vec<String>,
    /// One of [`REGISTER_FILE_OPTIONS`], which not every front end knows.
    register_file: Option<String>,
    pub create_library: bool,
}

impl Options {
    pub fn parse(text: impl AsRef<[u8]>, call: Call) -> Result<Self, BuildError> {
        let refuse = |cause: String| BuildError::new(BuildErrorKind::InvalidOptions, cause);
        let mut options = Self::default();
        let mut words = split(text.as_ref())
            .ok_or_else(|| refuse("the options have an unclosed quote".into()))?
            .into_iter();
        while let Some(bytes) = words.next() {
            let word = &*String::from_utf8_lossy(bytes);
            let mut value = || {
                words
                    .next()
                    .ok_or_else(|| refuse(format!("the option {word} needs a value")))
            };
            match word {
                _ if IGNORED.contains(&word) => {}
                _ if REGISTER_FILE_OPTIONS.contains(&word) => options.register_file = Some(word.into()),
                "-create-library" if call == Call::Link => options.create_library = true,
                _ if VALUE_OPTIONS.contains(&bytes) => {
                    let value = for_front_end(bytes, value()?);
                    options.preprocessor.push([bytes, b" ", &value].concat());
                }
                "-w" | "-Werror" => options.preprocessor.push(word.into()),
                _ if CODE_OPTIONS_WITH_VALUE.contains(&word) => options
                    .code
                    .push(format!("{word} {}", String::from_utf8_lossy(value()?))),
                "-g" | "-gline-tables-only" => options.code.push(word.into()),
                // The front end has no 1.0, of which 1.1 is a superset.
                "-cl-std=CL1.0" => options.code.push("-cl-std=CL1.1".into()),
                "-cmc" | "-vc-codegen" | "-x" => {
                    return Err(BuildError::failed(format!(
                        "{word} asks for a language other than OpenCL C"
                    )));
                }
                _ if word.starts_with("-D") || word.starts_with("-I") => {
                    let (option, value) = bytes.split_at(2);
                    options
                        .preprocessor
                        .push([option, &for_front_end(option, value)].concat());
                }
                // The front end knows which of these its version has; nothing checks them in a link.
                _ if is_compiler_option(word) && (call == Call::BuildOrCompile || is_linker_option(word)) => {
                    options.code.push(word.into());
                }
                _ => return Err(refuse(format!("unknown option {word}"))),
            }
        }
        Ok(options)
    }

    /// The options for the front end.
    pub fn front_end(&self) -> Vec<u8> {
        let code = self.code.iter().map(String::as_bytes);
        Vec::from_iter(code.chain(self.preprocessor.iter().map(Vec::as_slice))).join(&b' ')
    }

    /// The folders in which the application asks to look for headers.
    pub fn include_directories(&self) -> Vec<OsString> {
        let values = self.preprocessor.iter().filter_map(|option| option.strip_prefix(b"-I"));
        let unquoted = |value: &[u8]| value.iter().copied().filter(|byte| !b"\"\\".contains(byte)).collect();
        values
            .map(|value| OsString::from_vec(unquoted(value.trim_ascii_start())))
            .collect()
    }

    /// The options for the back end.
    pub fn back_end(&self) -> String {
        [&self.code[..], self.register_file.as_slice()].concat().join(" ")
    }

    /// What the back end's output depends on.
    pub fn for_code(&self) -> impl Hash {
        (&self.code, &self.register_file)
    }

    /// Takes over those options of a separately compiled object that only the back end can honour.
    pub fn inherit(&mut self, compiled_with: &Self) {
        for option in [UNIFORM, ROUNDED_DIVISION, STATELESS] {
            if compiled_with.has(option) && !self.has(option) {
                self.code.push(option.into());
            }
        }
        self.register_file = self
            .register_file
            .take()
            .or_else(|| compiled_with.register_file.clone());
    }

    /// Drops what asks for hardware that `family` lacks, and changes no result.
    pub fn fit(&mut self, family: Family) {
        self.register_file.take_if(|_| family < Family::XeHpg);
    }

    /// Whether the work-groups of the kernels of `units` must all be of one size.
    pub fn uniform_work_groups(&self, units: &[Spirv]) -> bool {
        self.has(UNIFORM) || units.iter().any(Spirv::is_opencl_c_1)
    }

    pub fn make_stateless(&mut self) {
        self.code.push(STATELESS.into());
    }

    pub fn is_stateless(&self) -> bool {
        self.has(STATELESS) || self.has("-ze-opt-greater-than-4GB-buffer-required")
    }

    /// The internal options, for both stages. They are those of Intel's driver, so that kernels are the same.
    pub fn internal(&self, target: &Target, language: Language) -> String {
        let mut text = String::from(
            "-ocl-version=300 -cl-intel-allow-zebin -cl-intel-has-buffer-offset-arg -D__IMAGE_SUPPORT__=1 \
             -fpreserve-vec3-type ",
        );
        if self.is_stateless() {
            text.extend([STATELESS, " "]);
        }
        // Early steppings must not use the hardware's integer division.
        if matches!(
            (target.product, target.revision),
            (Product::TigerLake, 0) | (Product::RocketLake, 0..4)
        ) {
            text += "-cl-intel-force-emu-sp-int32divrem ";
        }
        // Loads are cached in L1 and L3. Stores are written back from L1 on DG2, and bypass it on the others.
        text += match target.product.family() {
            Family::XeHpg => "-cl-store-cache-default=7 -cl-load-cache-default=4 ",
            Family::XeLpg => "-cl-store-cache-default=2 -cl-load-cache-default=4 ",
            Family::Gen9 | Family::Gen11 | Family::Gen12Lp => "",
        };
        text.extend(self.register_file.iter().flat_map(|option| [option, " "]));
        text += "-cl-ext=-all";
        let features = language.features().filter(|_| self.is_c3());
        text.extend(
            language
                .extensions()
                .chain(features)
                .flat_map(|extension| [",+", extension.name]),
        );
        text + " "
    }

    fn is_c3(&self) -> bool {
        self.code.iter().rev().find_map(|option| option.strip_prefix(STANDARD)) == Some("CL3.0")
    }

    fn has(&self, option: &str) -> bool {
        self.code.iter().any(|given| given == option)
    }
}

fn is_compiler_option(word: &str) -> bool {
    word.starts_with("-cl-") || word.starts_with("-ze-")
}

/// Applications pass their compiler options to the linker too, and Intel's driver lets them.
fn is_linker_option(word: &str) -> bool {
    const COMPILER_OPTIONS: &[&str] = &[
        STANDARD,
        UNIFORM,
        ROUNDED_DIVISION,
        "-cl-intel-",
        "-cl-kernel-arg-info",
        "-cl-mad-enable",
        "-cl-opt-disable",
        "-cl-single-precision-constant",
        "-cl-strict-aliasing",
        "-ze-",
    ];
    LINKER_OPTIONS.contains(&word) || COMPILER_OPTIONS.iter().any(|option| word.starts_with(option))
}

/// The `value` of a macro or a path, spelled so that the front end takes it as it is meant.
fn for_front_end(option: &[u8], value: &[u8]) -> Vec<u8> {
    let mut value = match value {
        // The front end knows only double quotes.
        [b'\'', path @ .., b'\''] if option != b"-D" && !path.contains(&b'"') => [b"\"", path, b"\""].concat(),
        _ => value.into(),
    };
    for trigger in FRONT_END_TRIGGERS {
        // An empty pair of quotes breaks the text up, and clang never sees it.
        while let Some(start) = memchr::memmem::find(&value, trigger.as_bytes()) {
            value.splice(start + 1..start + 1, *b"\"\"");
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Options, BuildErrorKind> {
        Options::parse(text, Call::BuildOrCompile).map_err(|error| error.kind)
    }

    #[test]
    fn any_white_space_separates_options() {
        assert_eq!(
            parse("\u{feff}-DA=1\r\n\t-cl-mad-enable \n"),
            parse("-DA=1 -cl-mad-enable")
        );
    }

    #[test]
    fn the_back_end_sees_no_macros_or_paths() {
        let options = parse(r#"-I "/my headers" -cl-fast-relaxed-math -D N=4"#).unwrap();
        assert_eq!(options.front_end(), br#"-cl-fast-relaxed-math -I "/my headers" -D N=4"#);
        assert_eq!(options.back_end(), "-cl-fast-relaxed-math");
    }

    #[test]
    fn malformed_options_are_invalid() {
        for text in [
            "-O9",
            "stray",
            "-D",
            "-I \"open",
            "-dump-opt-llvm=file",
            "-create-library",
        ] {
            assert_eq!(parse(text), Err(BuildErrorKind::InvalidOptions), "{text}");
        }
        assert!(Options::parse("-cl-no-such-thing", Call::Link).is_err());
    }

    #[test]
    fn a_probe_for_another_language_is_an_ordinary_failure() {
        assert_eq!(parse("-cmc"), Err(BuildErrorKind::Failed));
    }
}

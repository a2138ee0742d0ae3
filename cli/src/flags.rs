//! `niobe flags`, and the manual's page on flags.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;

use anyhow::Result;
use niobe_debug_flags::{ALL, Declaration, read_settings};

const PAGE_INTRODUCTION: &str = "\
# Flags

<!-- Made by `niobe flags --markdown` from debug-flags/src/declarations.rs. -->

Flags are environment variables, which the driver reads once. `niobe flags` lists them with their current values.

```sh
NIOBE_LogApiCalls=1 ./my-program
```

- Case and underscores after `NIOBE_` do not matter: `NIOBE_LOG_API_CALLS` is the same flag.
- `1`, `true`, `on` and `0x1` agree. An empty value or `-1` means the default.
- A bad value or an unknown name is reported on stderr, with the nearest valid name.
- Under `NEOReadDebugKeys=1`, Intel's spellings work too: `LogApiCalls` and `NEO_LogApiCalls`. The `NEO_` variables in
  the table need no switch. `NIOBE_` wins over both.
- Set-user-ID programs ignore all flags.

| Flag | Values | Default | Effect |
|---|---|---|---|
";

#[derive(clap::Args)]
pub struct Flags {
    /// Print the manual's page on flags
    #[arg(long)]
    markdown: bool,
}

impl Flags {
    pub fn execute(self) -> Result<ExitCode> {
        let text = if self.markdown { page()? } else { listing()? };
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn default_of(flag: &Declaration) -> &str {
    if flag.default.is_empty() { "unset" } else { flag.default }
}

fn listing() -> Result<String> {
    let settings = read_settings(std::env::vars_os());
    settings
        .complaints
        .iter()
        .for_each(|complaint| eprintln!("niobe: {complaint}"));
    let mut text = String::new();
    for flag in ALL {
        let now = settings
            .written(flag)
            .map(|value| format!(", now {}", value.to_string_lossy().trim()))
            .unwrap_or_default();
        writeln!(
            text,
            "NIOBE_{} ({}; default {}{now})\n    {}",
            flag.name,
            flag.syntax,
            default_of(flag),
            flag.help
        )?;
    }
    Ok(text)
}

fn page() -> Result<String> {
    let mut text = String::from(PAGE_INTRODUCTION);
    for flag in ALL {
        let aliases: String = flag.aliases.iter().map(|alias| format!(", `{alias}`")).collect();
        let help = flag.help.replace('~', "\\~");
        writeln!(
            text,
            "| `NIOBE_{}`{aliases} | {} | {} | {help} |",
            flag.name,
            flag.syntax,
            default_of(flag)
        )?;
    }
    Ok(text)
}

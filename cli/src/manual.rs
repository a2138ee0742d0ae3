//! The man page: one page for all subcommands, made from their declarations.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::Arguments;

pub fn write(page: &mut dyn Write) -> io::Result<()> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    let top = Man::new(command.clone());
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for subcommand in command
        .get_subcommands_mut()
        .filter(|subcommand| !subcommand.is_hide_set())
    {
        roff.control("SS", [subcommand.get_name()]).control("nf", []);
        roff.text([roman(subcommand.render_long_help().to_string())])
            .control("fi", []);
    }
    roff.control("SH", ["ENVIRONMENT"]);
    for flag in niobe_debug_flags::ALL {
        roff.control("TP", [])
            .text([bold(format!("NIOBE_{}", flag.name))])
            .text([roman(flag.help)]);
    }
    roff.to_writer(page)
}

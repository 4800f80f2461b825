//! `offblas manual`, from which packages take the man page and the shell completions.

use clap_complete::Shell;
use std::io::Write;
use std::process::ExitCode;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Man,
    Bash,
    Zsh,
    Fish,
}

pub fn print(format: Format, mut command: clap::Command) -> anyhow::Result<ExitCode> {
    let mut text = Vec::new();
    let mut complete = |shell| clap_complete::generate(shell, &mut command, "offblas", &mut text);
    match format {
        Format::Bash => complete(Shell::Bash),
        Format::Zsh => complete(Shell::Zsh),
        Format::Fish => complete(Shell::Fish),
        Format::Man => man_page(command, &mut text)?,
    }
    std::io::stdout().write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for the command and all its subcommands.
fn man_page(command: clap::Command, text: &mut Vec<u8>) -> std::io::Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    page.render_synopsis_section(text)?;
    page.render_description_section(text)?;
    subcommand_sections(&command, "", text)?;
    writeln!(text, ".SH ENVIRONMENT")?;
    for keyword in offblas_core::config::KEYWORDS {
        let meaning = keyword.meaning.replace('`', "");
        writeln!(
            text,
            ".TP\n.B OFFBLAS_{}\nTakes {}. {meaning}",
            keyword.name, keyword.takes
        )?;
    }
    Ok(())
}

/// `words` are those that lead from `offblas` to `command`, each with a space after it.
fn subcommand_sections(
    command: &clap::Command,
    words: &str,
    text: &mut Vec<u8>,
) -> std::io::Result<()> {
    for subcommand in command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
    {
        let name = format!("{words}{}", subcommand.get_name());
        if subcommand.has_subcommands() {
            subcommand_sections(subcommand, &format!("{name} "), text)?;
            continue;
        }
        let page = clap_mangen::Man::new(subcommand.clone().bin_name(format!("offblas {name}")));
        let mut sections = Vec::new();
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        writeln!(text, ".SH {}", name.to_uppercase())?;
        for line in String::from_utf8_lossy(&sections).lines() {
            let line = if line.starts_with(".SH") { ".PP" } else { line };
            writeln!(text, "{line}")?;
        }
    }
    Ok(())
}

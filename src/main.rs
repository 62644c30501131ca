use std::process::ExitCode;

fn main() -> ExitCode {
    pi_agents_tui::cli::main()
}

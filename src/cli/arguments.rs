//! Parses enough of Pi's arguments to know which mode Pi will run in, and removes our own
//! arguments.

use anyhow::{Context, Result};

const PI_SUBCOMMANDS: [&str; 8] = [
    "install",
    "remove",
    "uninstall",
    "update",
    "list",
    "config",
    "auth",
    "mcp",
];

/// Pi's flags that take the next argument as their value, whatever it looks like.
const TAKES_VALUE: [&str; 22] = [
    "--provider",
    "--model",
    "--api-key",
    "--system-prompt",
    "--append-system-prompt",
    "--name",
    "-n",
    "--session",
    "--session-id",
    "--fork",
    "--session-dir",
    "--models",
    "--tools",
    "-t",
    "--exclude-tools",
    "-xt",
    "--thinking",
    "--extension",
    "-e",
    "--skill",
    "--prompt-template",
    "--theme",
];

const LIMIT_FLAGS: [&str; 2] = ["--max-agents", "--pi-subagents-max-concurrent"];
const LIMIT_VARIABLE: &str = "PI_SUBAGENTS_MAX_CONCURRENT";

/// If the arguments select several modes, the variant that is listed last here applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    #[default]
    Interactive,
    Headless,
    Help,
    /// Pi starts no conversation, so it runs without our server or extension.
    Bare,
}

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    pub for_pi: Vec<String>,
    pub mode: Mode,
    pub agent_dir: Option<String>,
    pub max_agents: Option<usize>,
}

impl Arguments {
    pub fn parse(args: Vec<String>) -> Result<Self> {
        let mut parsed = Self::default();
        let mut first = true;
        let mut rest = args.into_iter();
        while let Some(arg) = rest.next() {
            let (flag, inline) = arg
                .split_once('=')
                .map_or((arg.as_str(), None), |(flag, value)| {
                    (flag, Some(value.to_owned()))
                });
            if LIMIT_FLAGS.contains(&flag) {
                parsed.max_agents = Some(limit(
                    flag,
                    &inline.or_else(|| rest.next()).unwrap_or_default(),
                )?);
                continue;
            }
            let value =
                if TAKES_VALUE.contains(&arg.as_str()) || arg == "--mode" || arg == "--agent-dir" {
                    rest.next()
                } else {
                    None
                };
            let subcommand = first && PI_SUBCOMMANDS.contains(&arg.as_str());
            parsed.mode = parsed.mode.max(match (arg.as_str(), value.as_deref()) {
                _ if subcommand => Mode::Bare,
                ("--version" | "-v" | "--export" | "--list-models", _) => Mode::Bare,
                ("--help" | "-h", _) => Mode::Help,
                ("--print" | "-p", _) | ("--mode", Some("json" | "rpc")) => Mode::Headless,
                _ => Mode::Interactive,
            });
            // Pi removes this flag before it looks for a subcommand.
            if arg == "--agent-dir" {
                parsed.agent_dir.clone_from(&value);
            } else {
                first = false;
            }
            let last = subcommand || arg == "--";
            parsed.for_pi.extend([arg].into_iter().chain(value));
            if last {
                parsed.for_pi.extend(rest.by_ref());
            }
        }
        if let (None, Ok(value)) = (parsed.max_agents, std::env::var(LIMIT_VARIABLE)) {
            parsed.max_agents = (!value.is_empty())
                .then(|| limit(LIMIT_VARIABLE, &value))
                .transpose()?;
        }
        Ok(parsed)
    }
}

fn limit(source: &str, value: &str) -> Result<usize> {
    value
        .trim()
        .parse()
        .ok()
        .filter(|&count| count > 0)
        .with_context(|| format!("{source} must be a whole number of at least 1, not {value:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        Arguments::parse(line.split(' ').map(String::from).collect()).unwrap()
    }

    #[test]
    fn our_flags_are_taken_out_and_the_rest_is_unchanged() {
        let parsed = parse("-c --max-agents 3 --name --max-agents hello -- --max-agents=9");
        assert_eq!(parsed.max_agents, Some(3));
        assert_eq!(
            parsed.for_pi.join(" "),
            "-c --name --max-agents hello -- --max-agents=9"
        );
    }

    #[test]
    fn the_mode_is_the_one_that_pi_will_choose() {
        let cases = [
            ("hello", Mode::Interactive),
            ("--system-prompt -p", Mode::Interactive),
            ("-- -p", Mode::Interactive),
            ("-c install", Mode::Interactive),
            ("--mode text", Mode::Interactive),
            ("-p hello", Mode::Headless),
            ("--mode rpc", Mode::Headless),
            ("--help", Mode::Help),
            ("install --help", Mode::Bare),
            ("--agent-dir /x mcp list", Mode::Bare),
            ("--list-models", Mode::Bare),
        ];
        for (line, mode) in cases {
            assert_eq!(parse(line).mode, mode, "{line}");
        }
    }
}

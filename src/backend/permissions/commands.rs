//! Splits a shell command line into the commands that it runs. In doubt it splits too often, so that no command hides
//! in the arguments of an allowed one.

pub const SEPARATORS: [char; 7] = [';', '&', '|', '\n', '(', ')', '`'];

/// After these, quotes may not mean what they usually do, or may hold a command.
const UNCLEAR: [&str; 6] = ["$(", "${", "$'", "`", "<<", "#"];

const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "time", "!", "{", "}",
];

/// Programs that run the command that follows them.
const WRAPPERS: [&str; 6] = ["command", "env", "exec", "nohup", "sudo", "xargs"];

/// Returns at least one command.
pub fn split(line: &str) -> Vec<String> {
    let trusts_quotes = !UNCLEAR.iter().any(|mark| line.contains(mark));
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut quote = None;
    let mut redirects = false;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        let is_redirection = c == '&' && redirects;
        redirects = quote.is_none() && matches!(c, '<' | '>');
        match c {
            '\\' if trusts_quotes && quote != Some('\'') => {
                piece.push(c);
                piece.extend(chars.next());
                continue;
            }
            '\'' | '"' if quote == Some(c) => quote = None,
            '\'' | '"' if trusts_quotes && quote.is_none() => quote = Some(c),
            _ if quote.is_none()
                && SEPARATORS.contains(&c)
                && (!is_redirection || has_escaped_end(&piece)) =>
            {
                pieces.push(std::mem::take(&mut piece));
                continue;
            }
            _ => {}
        }
        piece.push(c);
    }
    pieces.push(piece);
    let commands = pieces.iter().map(|piece| without_keywords(piece));
    let mut commands: Vec<String> = commands.filter(|command| !command.is_empty()).collect();
    if commands.is_empty() {
        commands.push(String::new());
    }
    commands
}

/// In `a \>& b`, the `>` is an argument, and the `&` ends the command.
fn has_escaped_end(piece: &str) -> bool {
    piece.ends_with("\\>") || piece.ends_with("\\<")
}

fn without_keywords(piece: &str) -> String {
    let words = piece.split_whitespace();
    Vec::from_iter(words.skip_while(|word| KEYWORDS.contains(word))).join(" ")
}

/// The command without quotes, leading variables, wrappers, and the folder of its program.
pub fn plain(command: &str) -> String {
    let unquoted = command.replace(['\'', '"', '\\'], "");
    let is_prefix =
        |word: &&str| word.contains('=') || word.starts_with('-') || WRAPPERS.contains(word);
    let mut words: Vec<&str> = unquoted.split_whitespace().skip_while(is_prefix).collect();
    if let Some(program) = words.first_mut() {
        *program = program.rsplit('/').next().unwrap_or(program);
    }
    words.join(" ")
}

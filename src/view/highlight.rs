//! Syntax highlighting, with the names that Pi's themes give to colours.

use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, SyntaxSet};

/// Longer code is shown without colours in the browser.
const MAX_PAGE_BYTES: usize = 128 << 10;

/// The first scope that matches, from the innermost out, gives the theme token.
const TOKENS: [(&str, &str); 14] = [
    ("comment", "syntaxComment"),
    ("string", "syntaxString"),
    ("constant.numeric", "syntaxNumber"),
    ("constant.language", "syntaxNumber"),
    ("keyword.operator", "syntaxOperator"),
    ("keyword", "syntaxKeyword"),
    ("storage", "syntaxKeyword"),
    ("entity.name.function", "syntaxFunction"),
    ("entity.name", "syntaxType"),
    ("support", "syntaxType"),
    ("variable.parameter", "syntaxVariable"),
    ("markup.inserted", "toolDiffAdded"),
    ("markup.deleted", "toolDiffRemoved"),
    ("markup.heading", "mdHeading"),
];

/// The length and theme token of each span of highlighted code.
pub type Highlights = Vec<(usize, &'static str)>;

/// Highlights code. This is slow, especially the first time. `language` is a name or a file
/// extension.
pub fn highlight(language: &str, code: &str) -> Option<Highlights> {
    static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
    let language = match language {
        "mjs" | "cjs" | "jsx" => "js",
        "mts" | "cts" => "ts",
        "shell" | "console" => "sh",
        other => other,
    };
    let mut state = ParseState::new(SYNTAXES.find_syntax_by_token(language)?);
    let mut stack = ScopeStack::new();
    let mut runs = Highlights::new();
    for line in code.split_inclusive('\n') {
        let operations = if line.len() < 2_000 {
            state.parse_line(line, &SYNTAXES).ok()?
        } else {
            Vec::new()
        };
        for (piece, operation) in ScopeRegionIterator::new(&operations, line) {
            stack.apply(operation).ok()?;
            let token = |scope: String| {
                TOKENS
                    .iter()
                    .find(|(prefix, _)| scope.starts_with(prefix))
                    .map(|(_, token)| *token)
            };
            runs.push((
                piece.len(),
                stack
                    .as_slice()
                    .iter()
                    .rev()
                    .find_map(|scope| token(scope.build_string()))
                    .unwrap_or_default(),
            ));
        }
    }
    Some(runs)
}

/// Highlights for JavaScript, which measures text in UTF-16 units. Empty if the code stays plain.
pub fn for_page(language: &str, mut code: &str) -> Highlights {
    let runs = (code.len() <= MAX_PAGE_BYTES).then(|| highlight(language, code));
    let mut runs = runs.flatten().unwrap_or_default();
    runs.retain(|(length, _)| *length > 0);
    let join = |same: &[(usize, &'static str)]| {
        let (piece, rest) = code.split_at(same.iter().map(|(length, _)| length).sum());
        code = rest;
        (piece.encode_utf16().count(), same[0].1)
    };
    runs.chunk_by(|a, b| a.1 == b.1).map(join).collect()
}

#[test]
fn each_kind_of_javascript_file_is_highlighted() {
    for extension in ["js", "mjs", "cjs", "jsx", "ts", "mts", "tsx"] {
        let runs = for_page(extension, "const price = 1;\n");
        assert_eq!(runs.first(), Some(&(5, "syntaxKeyword")), "{extension}");
    }
}

//! Puts the files of `assets/web/` together as one HTML document.

use std::sync::LazyLock;

use base64::prelude::*;
use include_dir::{Dir, include_dir};
use serde_json::Value;
use sha2::{Digest, Sha256};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/web");

/// An export must be one file, so the modules become one module: their imports are left out, and
/// `main.js` comes last. Top-level names must differ, and only `main.js` may use another module's
/// names while it loads.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let mut is_in_import = false;
    let source = joined("js");
    let lines = source.split_inclusive('\n').filter(|line| {
        let is_left_out = is_in_import || line.starts_with("import ");
        is_in_import = is_left_out && !line.trim_end().ends_with(';');
        !is_left_out
    });
    lines.collect()
});

static STYLE: LazyLock<String> = LazyLock::new(|| joined("css"));

fn joined(extension: &str) -> String {
    let mut files = Vec::from_iter(FILES.files());
    files.retain(|file| file.path().extension().is_some_and(|end| end == extension));
    files.sort_by_key(|file| (file.path().ends_with("main.js"), file.path()));
    let texts = files.iter().filter_map(|file| file.contents_utf8());
    // A browser hashes the text with its line ends as LF.
    String::from_iter(texts).replace("\r\n", "\n")
}

/// Allows the page's own script and style, and images that are part of it. No text can become markup.
pub fn policy(more: &str) -> String {
    let [script, style] = [&SCRIPT, &STYLE].map(|text| Sha256::digest(text.as_bytes()));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; {more}",
        BASE64_STANDARD.encode(script),
        BASE64_STANDARD.encode(style)
    )
}

pub fn live() -> String {
    document("", "")
}

pub fn exported(data: &Value) -> String {
    let policy = policy("connect-src 'none'");
    // Without `<`, the text cannot end its element.
    let json = data.to_string().replace('<', "\\u003c");
    document(
        &format!(r#"<meta http-equiv="Content-Security-Policy" content="{policy}">"#),
        &format!(r#"<script type="application/json" id="exported">{json}</script>"#),
    )
}

fn document(head: &str, data: &str) -> String {
    let (style, script) = (&*STYLE, &*SCRIPT);
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">{head}
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Agents</title>
<style>{style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
{data}
<script type="module">{script}</script>
"#
    )
}

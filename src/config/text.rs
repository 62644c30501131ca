//! Reads text and JSON files that people edit by hand.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads a file of at most 1 MiB.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(
            "the file is larger than the limit of 1 MiB",
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Parses JSON that may have comments and trailing commas. Returns `None` if the text has no value.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Result<Option<T>, String> {
    let options = ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    };
    jsonc_parser::parse_to_serde_value(text, &options).map_err(|error| error.to_string())
}

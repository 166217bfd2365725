//! Documents that people write by hand.

use serde::de::DeserializeOwned;

/// Parsed, TOML can take two hundred times its size.
const MAX_TOML_BYTES: usize = 1_000_000;

/// Reads TOML. The error gives the line, and never quotes it: it may hold a token or a node's key.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.len() > MAX_TOML_BYTES {
        return Err("TOML may be 1 MB long; write so large a document as JSON".into());
    }
    toml::from_str(text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        format!("line {}: {}", before.split('\n').count(), error.message())
    })
}

/// Reads a JSON object, or TOML, which cannot start with a brace, or with the comment that JSON
/// does not allow.
pub fn parse_document<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.trim_start().starts_with(['{', '/']) {
        serde_json::from_str(text).map_err(|error| error.to_string())
    } else {
        parse_toml(text)
    }
}

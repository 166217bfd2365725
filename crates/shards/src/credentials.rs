//! Which keys sign the requests to S3.
//!
//! Where object_store finds no whole source of keys, it asks EC2's metadata service. That must not
//! happen unless the user has named the service.

use object_store::{
    StaticCredentialProvider,
    aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential},
};
use std::{ffi::OsString, sync::Arc};

/// Each source of keys, with the variables that object_store needs to take it.
const SOURCES: [&[&str]; 5] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
    &["AWS_METADATA_ENDPOINT"],
];

fn key_of(variable: &str) -> Option<AmazonS3ConfigKey> {
    variable.starts_with("AWS_").then(|| variable.to_ascii_lowercase().parse().ok())?
}

/// A builder with the settings of an environment. An empty variable counts as not set.
pub(crate) fn builder(
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> Result<AmazonS3Builder, String> {
    let mut builder = AmazonS3Builder::new();
    for (name, value) in environment {
        let value = value.to_str().filter(|value| !value.is_empty());
        if let Some((key, value)) = name.to_str().and_then(key_of).zip(value) {
            builder = builder.with_config(key, value);
        }
    }
    let value_of = |name: &str| builder.get_config_value(&key_of(name)?);
    let is_set = |name: &&&str| value_of(name).is_some();
    if SOURCES.iter().any(|source| source.iter().all(|name| is_set(&name))) {
        return Ok(builder);
    }
    let is_unsigned = value_of("AWS_SKIP_SIGNATURE").is_some_and(|value| value == "true");
    for source in SOURCES {
        let given = source.iter().find(is_set);
        let missing = source.iter().find(|name| !is_set(name));
        if !is_unsigned && let Some((given, missing)) = given.zip(missing) {
            return Err(format!(
                "{given} is set without {missing}; set both, or neither for a public bucket"
            ));
        }
    }
    let no_keys = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
    let provider = Arc::new(StaticCredentialProvider::new(no_keys));
    Ok(builder.with_skip_signature(true).with_credentials(provider))
}

/// No test makes a request: each looks at the provider that object_store has picked.
#[cfg(test)]
mod tests {
    use super::*;

    const INSTANCE: &str = "InstanceCredentialProvider";

    fn provider(names: &[&str], value: &str) -> Result<String, String> {
        let builder = builder(names.iter().map(|name| (name.into(), value.into())))?;
        let store =
            builder.with_bucket_name("shards").build().map_err(|error| error.to_string())?;
        Ok(format!("{:?}", store.credentials()))
    }

    #[test]
    fn half_of_a_pair_is_refused_by_name() {
        for [one, other] in [
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
            ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
            ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
        ] {
            for [given, missing] in [[one, other], [other, one]] {
                let refusal = provider(&[given], "value").unwrap_err();
                assert!(refusal.starts_with(&format!("{given} is set without {missing}")));
            }
            assert!(!provider(&[one, other], "value").unwrap().contains(INSTANCE));
        }
        let two_halves = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        assert!(provider(&two_halves, "value").is_err());
    }

    #[test]
    fn the_metadata_service_is_picked_only_where_it_is_named() {
        assert!(provider(&["AWS_METADATA_ENDPOINT"], "value").unwrap().contains(INSTANCE));
        for found in [
            provider(&[], ""),
            provider(&SOURCES.concat(), ""),
            provider(&["AWS_SKIP_SIGNATURE", "AWS_WEB_IDENTITY_TOKEN_FILE"], "true"),
            provider(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ROLE_ARN"], "value"),
        ] {
            assert!(found.unwrap().starts_with("StaticCredentialProvider"));
        }
    }
}

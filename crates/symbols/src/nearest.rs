use itertools::Itertools;

/// Says that `name` is no `kind`, and which of the `valid` names is the nearest to it.
pub fn unknown(kind: &str, name: &str, valid: impl IntoIterator<Item: AsRef<str>>) -> String {
    let name: String = name.chars().take(100).collect();
    let distance = |other: &str| {
        let other: String = other.chars().take(100).collect();
        1.0 - strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase())
    };
    let valid = valid.into_iter().map(|other| (distance(other.as_ref()), other)).collect_vec();
    let advice = match valid.iter().min_by(|(a, _), (b, _)| a.total_cmp(b)) {
        Some((_, nearest)) => format!("the nearest is `{}`", nearest.as_ref().escape_debug()),
        None => "there are none".into(),
    };
    format!("there is no {kind} `{}`; {advice}", name.escape_debug())
}

//! Looking for a secret in what a program wrote.

use base64::prelude::{BASE64_STANDARD, Engine};

/// Asserts that `written` has neither the secret, nor its base64 at any of the three offsets that it may have in a
/// longer value.
#[track_caller]
pub fn assert_hides(secret: &str, written: &str) {
    let mut forms = vec![secret.to_owned()];
    for offset in 0..3 {
        let rest = &secret.as_bytes()[offset..];
        forms.push(BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
    }
    for form in forms {
        assert!(!written.contains(&form), "{form} is in {written}");
    }
}

//! The type of a scalar, by go-yaml v2's rules, and what becomes of it in JSON.

use base64::Engine;
use serde_json::Value;

pub enum Scalar {
    Null,
    Bool(bool),
    Integer(i64),
    /// An integer above the range of `i64`.
    Unsigned(u64),
    Float(f64),
    String(String),
    /// A plain `<<`, which as a key merges maps.
    Merge,
}

const MISMATCH: &str = "the value is not of the type that its tag names";

pub fn resolve(text: String, tag: Option<&str>, is_plain: bool) -> Result<Scalar, &'static str> {
    let Some(tag) = tag else {
        let typed = if is_plain { implied(&text) } else { None };
        return Ok(typed.unwrap_or(Scalar::String(text)));
    };
    let name = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
    match (name, implied(&text)) {
        ("null", Some(typed @ Scalar::Null))
        | ("bool", Some(typed @ Scalar::Bool(_)))
        | ("int", Some(typed @ (Scalar::Integer(_) | Scalar::Unsigned(_))))
        | ("float", Some(typed @ Scalar::Float(_)))
        | ("merge", Some(typed @ Scalar::Merge)) => Ok(typed),
        ("float", Some(Scalar::Integer(number))) => Ok(Scalar::Float(number as f64)),
        ("timestamp", None) if begins_with_year(&text) => Ok(Scalar::String(text)),
        ("null" | "bool" | "int" | "float" | "timestamp", _) => Err(MISMATCH),
        ("binary", _) => {
            let bytes = base64::prelude::BASE64_STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .map_err(|_| MISMATCH)?;
            Ok(Scalar::String(String::from_utf8_lossy(&bytes).into()))
        }
        _ => Ok(Scalar::String(text)),
    }
}

fn begins_with_year(text: &str) -> bool {
    text.split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit()))
}

/// What a plain scalar is, unless it is a string. A date stays a string.
pub fn implied(text: &str) -> Option<Scalar> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Scalar::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Scalar::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        "<<" => Scalar::Merge,
        _ if text.starts_with('.') && separates_digits(text) => float(&text.replace('_', ""))?,
        _ if text
            .starts_with(|first: char| first.is_ascii_digit() || first == '+' || first == '-') =>
        {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))?
        }
        _ => return None,
    })
}

/// Whether each `_` stands between two digits. Only after a leading dot does Go ask for that.
fn separates_digits(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Scalar> {
    // Only in binary may the sign follow the prefix.
    if let Some(digits) = text.strip_prefix("0b")
        && let Ok(number) = i64::from_str_radix(digits, 2)
    {
        return Some(Scalar::Integer(number));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match i64::try_from(sign * i128::from(magnitude)) {
        Ok(number) => Some(Scalar::Integer(number)),
        Err(_) if unsigned == text => Some(Scalar::Unsigned(magnitude)),
        Err(_) => None,
    }
}

/// A commit hash such as `123e4567` is too large for a float, and so stays a string.
fn float(text: &str) -> Option<Scalar> {
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(Scalar::Float(number))
}

impl Scalar {
    pub fn value(&self) -> Result<Value, &'static str> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => (*truth).into(),
            Self::Integer(number) => (*number).into(),
            Self::Unsigned(number) => (*number).into(),
            Self::Float(number) if !number.is_finite() => {
                return Err("JSON has no infinity and no NaN; quote the value");
            }
            // Go writes 1.0 as 1.
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
                (*number as i64).into()
            }
            Self::Float(number) => (*number).into(),
            Self::String(text) => text.as_str().into(),
            Self::Merge => "<<".into(),
        })
    }

    /// A key is typed like any scalar and then printed, so `on` becomes `true` and `0x10` becomes `16`.
    pub fn key(&self) -> Result<String, &'static str> {
        match self {
            Self::Null => Err("a key is empty or null"),
            Self::Unsigned(_) => Err("a key is too large a number; quote it"),
            Self::Bool(truth) => Ok(truth.to_string()),
            Self::Integer(number) => Ok(number.to_string()),
            Self::Float(number) => Ok(float_key(*number as f32)),
            Self::String(text) => Ok(text.clone()),
            Self::Merge => Ok("<<".into()),
        }
    }
}

/// Go's shortest `%g`, in single precision.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific
            .to_lowercase()
            .replace("inf", ".inf")
            .replace("nan", ".nan");
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

//! Amounts such as `500m` and `1.5Gi`, held exactly.
//!
//! A quota is often met to the byte. The crate kube_quantity scales through `f32`, and k8s_quantity_parser reads no
//! fractions, so neither would do.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub};

use serde_json::Value;

use crate::model::Text;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// In thousandths, to which the server rounds up every amount in a resource list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

/// Amounts by the name of their resource.
pub type Amounts = BTreeMap<Text, Quantity>;

/// The field that holds something other than a quantity.
#[derive(Debug)]
pub struct NoQuantity(pub String);

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1000);

    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(Self::ZERO),
            Value::Number(number) => Self::parse(&number.to_string()),
            Value::String(text) => Self::parse(text.trim()),
            Value::Bool(_) | Value::Array(_) | Value::Object(_) => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (factor, exponent) = scale(suffix)?;
        let digits = times(&format!("{whole}{fraction}"), factor);
        let mut thousandths = shifted(&digits, exponent + 3 - fraction.len() as i64);
        if factor > 1 {
            thousandths = thousandths.min(i128::from(i64::MAX) * 1000);
        }
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Some(Self(sign * thousandths))
    }

    pub fn rounded_up(self) -> Self {
        Self(self.0.saturating_add(999) / 1000 * 1000)
    }

    /// Whether `self / divisor` is above `ratio`, with the server's own floating-point rounding.
    pub fn exceeds_ratio(self, divisor: Self, ratio: Self) -> bool {
        self.0 as f64 / divisor.0 as f64 * 1000.0 > ratio.0 as f64
    }

    /// As people write an amount of this resource.
    pub fn spell(self, resource: &str) -> String {
        if self.0 % 1000 != 0 {
            return format!("{}m", self.0);
        }
        let units = self.0 / 1000;
        let is_bytes = resource.ends_with("memory")
            || resource.ends_with("storage")
            || resource.contains("hugepages-");
        if !is_bytes || units == 0 {
            return units.to_string();
        }
        let with_suffix = |base: i128, suffixes: &[&str]| {
            let (mut number, mut unit) = (units, "");
            for suffix in suffixes {
                if number % base != 0 {
                    break;
                }
                (number, unit) = (number / base, suffix);
            }
            format!("{number}{unit}")
        };
        let (binary, decimal) = (with_suffix(1024, &BINARY), with_suffix(1000, &DECIMAL[4..]));
        std::cmp::min_by_key(binary, decimal, String::len)
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// A suffix as a factor and a power of ten.
fn scale(suffix: &str) -> Option<(u128, i64)> {
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((1024 << (10 * index), 0));
    }
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((1, 3 * index as i64 - 9));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((1, exponent.into()))
}

/// Long multiplication, since a quantity may have any number of digits. The least significant digit comes first.
fn times(digits: &str, factor: u128) -> Vec<u8> {
    let (mut product, mut carry) = (Vec::new(), 0);
    let mut digits = digits.bytes().rev().peekable();
    while digits.peek().is_some() || carry > 0 {
        carry += digits.next().map_or(0, |digit| u128::from(digit - b'0')) * factor;
        product.push((carry % 10) as u8);
        carry /= 10;
    }
    product
}

/// The number times a power of ten, rounded up.
fn shifted(digits: &[u8], exponent: i64) -> i128 {
    let cut = usize::try_from(-exponent).unwrap_or(0).min(digits.len());
    let (dropped, kept) = digits.split_at(cut);
    let number = kept.iter().rev().fold(0_i128, |number, digit| {
        number.saturating_mul(10).saturating_add((*digit).into())
    });
    number
        .saturating_mul(10_i128.saturating_pow(exponent.clamp(0, 40) as u32))
        .saturating_add(dropped.iter().any(|digit| *digit != 0).into())
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Quantity {
    type Output = Self;

    fn mul(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Reads the resource list in `parent[field]`.
pub fn amounts(parent: &Value, field: &str) -> Result<Amounts, NoQuantity> {
    let entries = parent[field].as_object().into_iter().flatten();
    entries
        .map(|(name, value)| match Quantity::of(value) {
            Some(amount) => Ok((name.into(), amount)),
            None => Err(NoQuantity(format!("{field}.{name}"))),
        })
        .collect()
}

pub fn add_to(total: &mut Amounts, more: &Amounts) {
    for (name, amount) in more {
        *total.entry(name.clone()).or_default() += *amount;
    }
}

/// Copies the amounts that `list` lacks.
pub fn fill_in(list: &mut Amounts, defaults: &Amounts) {
    for (name, amount) in defaults {
        list.entry(name.clone()).or_insert(*amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(text: &str, resource: &str) -> String {
        Quantity::parse(text).unwrap().spell(resource)
    }

    #[test]
    fn an_amount_is_spelt_in_the_unit_of_its_resource() {
        assert_eq!(spelt("1.5Gi", "limits.memory"), "1536Mi");
        assert_eq!(spelt("2e9", "requests.storage"), "2G");
        assert_eq!(spelt("0.1", "cpu"), "100m");
        assert_eq!(spelt("1Ki", "pods"), "1024");
    }

    #[test]
    fn what_a_float_would_round_is_exact() {
        assert_eq!(spelt("9007199254740993", "cpu"), "9007199254740993");
        assert_eq!(spelt(&format!("1.{}1", "0".repeat(99)), "cpu"), "1001m");
    }

    #[test]
    fn an_absurd_amount_saturates() {
        let huge = Quantity::parse("9e2000000000").unwrap();
        assert_eq!(huge * 7 + huge, huge);
        assert_eq!(spelt("1e-2000000000", "cpu"), "1m");
    }
}

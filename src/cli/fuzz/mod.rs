//! Seeded mutations of valid input, for the parsers of this program. None may panic, or quote a secret in its error.
//!
//! `RBAC_PREFLIGHT_TEST_ROUNDS` multiplies the number of inputs.

mod audit_logs;
mod command_lines;
mod set;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use fastrand::Rng;

use crate::derive::Inputs;
use crate::model::Identity;
use crate::{Policy, Source};

const SECRET: &str = "hunter2";

/// What no grammar expects.
const ODD: [&str; 14] = [
    "",
    " ",
    "\0",
    "\n",
    "é",
    "𝄞",
    "\u{feff}",
    "\\",
    "\"",
    "%",
    "*",
    "-1",
    "65536",
    "18446744073709551616",
];

fn run<T: Debug>(rounds: u64, draw: impl Fn(&mut Rng) -> T, read: impl Fn(&T) -> Result<()>) {
    let factor = std::env::var("RBAC_PREFLIGHT_TEST_ROUNDS");
    let rounds = rounds * factor.map_or(1, |factor| factor.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..rounds {
        let input = draw(&mut Rng::with_seed(seed));
        match catch_unwind(AssertUnwindSafe(|| read(&input))) {
            Ok(Ok(())) => accepted += 1,
            Ok(Err(error)) => assert!(
                !format!("{error:#}").contains(SECRET),
                "{error:#}\nfor {input:?}"
            ),
            Err(_) => panic!("seed {seed}: {input:?}"),
        }
    }
    println!("{accepted} of {rounds} inputs were accepted");
    // Otherwise the mutations would show little.
    assert!((rounds / 20..rounds - rounds / 20).contains(&accepted));
}

fn pick<'a>(random: &mut Rng, words: &[&'a str]) -> &'a str {
    words[random.usize(..words.len())]
}

/// Inserts, replaces, removes, repeats or swaps a few items.
fn mutate<T: Clone>(random: &mut Rng, items: &mut Vec<T>, new: impl Fn(&mut Rng) -> T) {
    for _ in 0..random.usize(1..=3) {
        if items.is_empty() {
            items.push(new(random));
        }
        let (at, other) = (random.usize(..items.len()), random.usize(..items.len()));
        match random.u8(..6) {
            0 | 1 => items.insert(at, new(random)),
            2 => items[at] = new(random),
            3 => _ = items.remove(at),
            4 => items.insert(at, items[other].clone()),
            _ => items.swap(at, other),
        }
    }
}

/// Mutates a text by its words and signs, and draws new ones from `tokens`.
fn mutate_text(random: &mut Rng, text: &str, tokens: &[&'static str]) -> String {
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric());
    let split = pieces.flat_map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        [word, &piece[word.len()..]]
    });
    let mut parts: Vec<&str> = split.filter(|part| !part.is_empty()).collect();
    mutate(random, &mut parts, |random| {
        let words = if random.u8(..4) == 0 { &ODD } else { tokens };
        pick(random, words)
    });
    parts.concat()
}

/// What was accepted must also get a verdict and a report.
fn check_offline(inputs: Inputs) -> Result<()> {
    let (inputs, policy) = (crate::Inputs(inputs), Policy::default());
    let source = Source::offline(Identity::impersonated("someone", &[]));
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let outcome = runtime.block_on(crate::check(&inputs, source, &policy))?;
    assert!(!outcome.to_string().contains(SECRET));
    Ok(())
}

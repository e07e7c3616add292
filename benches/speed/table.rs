//! A Markdown table that prints each row as soon as it is measured.

use crate::measure::Figures;

pub struct Table {
    title: &'static str,
    is_open: bool,
}

impl Table {
    pub fn new(title: &'static str) -> Self {
        Self {
            title,
            is_open: false,
        }
    }

    /// Whether the command line asks for this row. Cargo adds a `--bench` of its own.
    pub fn wants(&self, name: &str) -> bool {
        let words: Vec<_> = std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-'))
            .collect();
        let row = format!("{} {name}", self.title).to_lowercase();
        words.is_empty() || words.iter().any(|word| row.contains(&word.to_lowercase()))
    }

    /// Measures and prints a row, if it is wanted.
    pub fn row(&mut self, name: &str, measure: impl FnOnce() -> Figures) {
        if self.wants(name) {
            self.print(name, &measure());
        }
    }

    pub fn print(&mut self, name: &str, figures: &Figures) {
        if !std::mem::replace(&mut self.is_open, true) {
            println!(
                "\n## {}\n\n| | {} |",
                self.title,
                Figures::HEADS.join(" | ")
            );
            println!("|---|{}", "--:|".repeat(Figures::HEADS.len()));
        }
        println!("| {name} | {} |", figures.cells().join(" | "));
    }
}

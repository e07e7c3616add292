//! Argo CD's controller cannot be run here. Its source says which kubectl commands it runs, and these tests run them.

mod cases;
mod recipe;
mod replay;
mod state;

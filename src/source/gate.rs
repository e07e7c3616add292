//! Bounds the requests in flight: halved when the server pushes back, and widened again while it does not.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, SemaphorePermit};

pub struct Gate {
    widest: usize,
    slots: Semaphore,
    state: Mutex<State>,
}

struct State {
    width: usize,
    /// Slots that are in use and must not come back.
    owed: usize,
    /// Counts halvings, so that one burst of refusals halves only once.
    round: u64,
    successes: usize,
}

pub struct Slot<'a> {
    permit: SemaphorePermit<'a>,
    round: u64,
    /// The gate lets no other request through beside this one.
    pub is_alone: bool,
}

impl Gate {
    pub fn new(widest: usize) -> Self {
        Self {
            widest,
            slots: Semaphore::new(widest),
            state: Mutex::new(State {
                width: widest,
                owed: 0,
                round: 0,
                successes: 0,
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn enter(&self) -> Slot<'_> {
        let permit = self
            .slots
            .acquire()
            .await
            .expect("the semaphore is never closed");
        let state = self.state();
        Slot {
            permit,
            round: state.round,
            is_alone: state.width == 1,
        }
    }

    pub fn leave(&self, slot: Slot<'_>, was_pushed_back: bool) {
        let mut state = self.state();
        if was_pushed_back && slot.round == state.round {
            let cut = state.width / 2;
            state.owed += cut - self.slots.forget_permits(cut);
            (state.width, state.round, state.successes) = (state.width - cut, state.round + 1, 0);
        } else if !was_pushed_back && state.width < self.widest {
            state.successes += 1;
            if state.successes >= state.width {
                (state.width, state.successes) = (state.width + 1, 0);
                self.slots.add_permits(1);
            }
        }
        if state.owed > 0 {
            state.owed -= 1;
            slot.permit.forget();
        }
    }
}

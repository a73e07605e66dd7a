//! Lends the terminal to an editor, or to `ssh-keygen`, which may ask for a passphrase or a touch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Barrier};

use crate::terminal_loan;

/// Set from the start of a loan until the next key, since a signal may be heard of late.
static IS_OUT: AtomicBool = AtomicBool::new(false);

/// Three threads meet at its start and at its end: the borrower, the one that reads keys, and the
/// one that draws.
#[derive(Clone)]
pub struct Loan(Arc<Barrier>);

impl Loan {
    pub fn sit_out(&self) {
        self.0.wait();
        self.0.wait();
    }
}

/// From now on, whoever needs it asks here first.
pub fn offer() -> Receiver<Loan> {
    let (requests, loans) = mpsc::channel();
    terminal_loan::borrow_from(move |work| {
        let loan = Loan(Barrier::new(3).into());
        if requests.send(loan.clone()).is_ok() {
            loan.0.wait();
            IS_OUT.store(true, Ordering::SeqCst);
            work();
            loan.0.wait();
        }
    });
    loans
}

pub fn is_out() -> bool {
    IS_OUT.load(Ordering::SeqCst)
}

pub fn note_a_key() {
    IS_OUT.store(false, Ordering::SeqCst);
}

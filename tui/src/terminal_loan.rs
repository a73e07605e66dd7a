//! How a program that needs the terminal gets it while the UI has it.

use std::sync::OnceLock;

type Lender = Box<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

/// A process has one terminal. This is set while the UI has it.
static LENDER: OnceLock<Lender> = OnceLock::new();

pub fn borrow_from(lender: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static) {
    LENDER.get_or_init(|| Box::new(lender));
}

/// Nothing if the UI has ended.
pub fn with_terminal<T>(work: impl Fn() -> T) -> Option<T> {
    let Some(lend) = LENDER.get() else { return Some(work()) };
    let mut outcome = None;
    lend(&mut || outcome = Some(work()));
    outcome
}

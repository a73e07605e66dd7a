//! The watched database's schema at one moment, and whose work the differences between two are.

mod catalog;
mod claims;
mod dump;
mod snapshot;

pub use catalog::{Catalog, Detail, Grant, Link, Object, Position, Table, TableColumn, Trimming};
pub use claims::{Claims, Kin, Moment};
pub use dump::{Definition, Definitions, Stage};
pub use snapshot::{Snapshot, Snapshots};

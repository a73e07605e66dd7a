use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::TempDir;

use crate::error::io;
use crate::folder::Folder;
use crate::{Cluster, Error, Programs};

const DEFAULTS: [(&str, &str); 3] = [("wal_level", "logical"), ("fsync", "off"), ("shared_buffers", "32MB")];

/// A throwaway cluster, ready for logical decoding, that is stopped and deleted when dropped.
///
pub struct Scratch {
    cluster: Cluster,
    programs: Programs,
    settings: Vec<(String, String)>,
    place: Place,
}

impl Scratch {
    /// It runs the programs in `PG_BIN` if that is set, which is how tests reach another version of Postgres.
    pub fn start(settings: &[(&str, &str)]) -> Result<Self, Error> {
        let programs = match env::var_os("PG_BIN").filter(|folder| !folder.is_empty()) {
            Some(folder) => Programs::at(Path::new(&folder))?,
            None => Programs::find()?,
        };
        Self::start_from(programs, settings)
    }

    /// `settings` add to the defaults and override them.
    pub fn start_from(programs: Programs, settings: &[(&str, &str)]) -> Result<Self, Error> {
        let temp = TempDir::with_prefix("recant-postgres-").map_err(io("write in", &env::temp_dir()))?;
        let place = Place(temp);
        let settings = [&DEFAULTS, settings].concat();
        let cluster = Cluster::start(&programs, &place.folder(), &settings)?;
        let settings = settings.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { cluster, programs, settings, place })
    }

    /// Starts it again after `stop` or `crash`, on the same port unless that has been taken.
    pub fn start_again(&mut self) -> Result<(), Error> {
        let settings: Vec<_> = self.settings.iter().map(|(name, value)| (&**name, &**value)).collect();
        self.cluster = Cluster::start(&self.programs, &self.place.folder(), &settings)?;
        Ok(())
    }

    pub fn programs(&self) -> &Programs {
        &self.programs
    }
}

impl Deref for Scratch {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Nobody is left to tell, and Postgres stops by itself once its pid file has been deleted.
        let _ = self.cluster.crash();
    }
}

/// The temporary folder, and the data if that had to be kept elsewhere.
struct Place(TempDir);

impl Place {
    fn folder(&self) -> PathBuf {
        self.0.path().join("cluster")
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Ok(folder) = Folder::at(&self.folder()) {
            let _ = fs::remove_dir_all(folder.area());
        }
    }
}

//! A connection spread over variables with one prefix: `DB_HOST`, `DB_PORT`, `DB_USER` and so on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Host,
    Port,
    User,
    Password,
    Database,
}

/// The first ending of each part is the one given to a variable that has to be added.
const ENDINGS: [(Part, &[&str]); 5] = [
    (Part::Host, &["HOST", "HOSTNAME", "SERVER"]),
    (Part::Port, &["PORT"]),
    (Part::User, &["USER", "USERNAME"]),
    (Part::Password, &["PASSWORD", "PASS", "PASSWD", "PWD"]),
    (Part::Database, &["DATABASE", "NAME", "DB", "DBNAME", "DB_NAME", "DATABASE_NAME"]),
];

/// A prefix in capitals, such as `DB_` or `PG`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Family(String);

impl Family {
    pub fn libpq() -> Self {
        Self("PG".to_owned())
    }

    /// The family in which `name` is the host.
    pub fn of_host(name: &str) -> Option<Self> {
        Self::before(name, ENDINGS[0].1)
    }

    /// The family that may hold the login for a URL, as `SPRING_DATASOURCE_PASSWORD` does.
    pub fn of_url(name: &str) -> Option<Self> {
        Self::before(name, &["URL", "URI"])
    }

    fn before(name: &str, endings: &[&str]) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let mut prefixes = endings.iter().filter_map(|ending| name.strip_suffix(ending));
        prefixes.find(|prefix| prefix.ends_with('_') || *prefix == "PG").map(|prefix| Self(prefix.to_owned()))
    }

    pub fn part(&self, name: &str) -> Option<Part> {
        let (prefix, ending) = name.split_at_checked(self.0.len())?;
        let matches = |endings: &[&str]| endings.iter().any(|known| known.eq_ignore_ascii_case(ending));
        let found =
            ENDINGS.iter().find(|(_, endings)| prefix.eq_ignore_ascii_case(&self.0) && matches(endings));
        found.map(|(part, _)| *part)
    }

    pub fn usual_names(&self) -> impl Iterator<Item = (String, Part)> {
        ENDINGS.iter().map(|(part, endings)| (format!("{}{}", self.0, endings[0]), *part))
    }

    /// Without a port, only the prefix tells Postgres on 5432 from MySQL on the same host.
    pub fn sounds_like_postgres(&self) -> bool {
        let has = |words: &[&str]| self.0.split('_').any(|word| words.contains(&word));
        has(&["DB", "DATABASE", "PG", "PGSQL", "POSTGRES", "POSTGRESQL", "RDS"])
            && !has(&["MARIA", "MONGO", "MSSQL", "MYSQL", "ORACLE", "REDIS"])
    }
}

/// What a variable holds, going by its name alone.
pub fn part_named(name: &str) -> Option<Part> {
    let found = ENDINGS.iter().find(|(_, endings)| Family::before(name, endings).is_some());
    found.map(|(part, _)| *part)
}

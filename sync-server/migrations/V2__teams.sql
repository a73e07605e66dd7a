-- A removed person's row stays, for the keys and votes that name it.
CREATE TABLE person (
    org        text NOT NULL REFERENCES org,
    id         text NOT NULL,
    name       text NOT NULL,
    role       text NOT NULL,
    removed_at timestamptz,
    PRIMARY KEY (org, id)
);

CREATE UNIQUE INDEX ON person (org, name) WHERE removed_at IS NULL;

-- A key, or a person's sign-in on one machine, which has no name and no scope.
CREATE TABLE credential (
    org         text NOT NULL,
    id          text NOT NULL,
    -- Who is signed in, or who made the key.
    person      text NOT NULL,
    name        text,
    scope       text,
    database    text,
    secret_hash text NOT NULL UNIQUE,
    PRIMARY KEY (org, id),
    FOREIGN KEY (org, person) REFERENCES person,
    FOREIGN KEY (org, database) REFERENCES database,
    UNIQUE (org, name)
);

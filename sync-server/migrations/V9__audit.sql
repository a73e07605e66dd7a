ALTER TABLE org ADD time_zone text NOT NULL DEFAULT 'UTC';

-- NULL until it has been examined, and true while some danger has only been probed.
ALTER TABLE rules_version ADD needs_solver boolean;

-- Each log summed up. A row can be deleted, and is then made again.
CREATE TABLE books (
    org        text PRIMARY KEY REFERENCES org,
    -- The log had at least this many when they were read.
    log_bytes  bigint NOT NULL,
    figured_at timestamptz NOT NULL DEFAULT now(),
    concerns   text NOT NULL,
    books      text NOT NULL
);

-- A row is locked while its mail is being sent.
CREATE TABLE recipient (
    org       text NOT NULL REFERENCES org,
    address   text NOT NULL,
    -- Set for an owner's own address.
    person    text,
    -- The Monday of the oldest week that it has not been sent.
    next_week text NOT NULL,
    look_at   timestamptz NOT NULL DEFAULT now(),
    fault     text,
    PRIMARY KEY (org, address),
    FOREIGN KEY (org, person) REFERENCES person
);

CREATE INDEX ON recipient (look_at);

-- An owner's address rests while they are not one.
CREATE VIEW live_recipient AS
SELECT r.*, p.name AS owner
FROM recipient r LEFT JOIN person p ON (p.org, p.id) = (r.org, r.person)
WHERE r.person IS NULL OR (p.role = 'owner' AND p.removed_at IS NULL);

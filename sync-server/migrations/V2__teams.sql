ALTER TABLE org
    ADD ssh_confirmation   boolean NOT NULL DEFAULT false,
    ADD undo_second_person boolean NOT NULL DEFAULT false;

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

-- The fingerprint is a hash of the public key, which each signature brings with it.
CREATE TABLE ssh_key (
    org         text NOT NULL,
    id          text NOT NULL,
    person      text NOT NULL,
    fingerprint text NOT NULL,
    algorithm   text NOT NULL,
    added_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org, id),
    UNIQUE (fingerprint, org),
    FOREIGN KEY (org, person) REFERENCES person
);

-- One row for each secret. A key has a name and a scope, and gets another row at each rotation.
-- A person's sign-in on one machine has neither.
CREATE TABLE credential (
    secret_hash text PRIMARY KEY,
    org         text NOT NULL,
    id          text NOT NULL,
    -- Who is signed in, or who was given this secret of the key.
    person      text NOT NULL,
    name        text,
    scope       text,
    database    text,
    -- The fingerprint of the SSH key that a sign-in was made with.
    ssh_key     text,
    made_at     timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz,
    is_replaced boolean NOT NULL DEFAULT false,
    is_revoked  boolean NOT NULL DEFAULT false,
    FOREIGN KEY (org, person) REFERENCES person,
    FOREIGN KEY (org, database) REFERENCES database
);

CREATE UNIQUE INDEX ON credential (org, id) WHERE NOT is_replaced;

-- The one definition of a secret that works, for the API and for the gateway's sessions.
CREATE VIEW live_credential AS
SELECT c.*, p.name AS person_name, p.role
FROM credential c
JOIN person p ON (p.org, p.id) = (c.org, c.person)
LEFT JOIN database d ON (d.org, d.id) = (c.org, c.database)
WHERE NOT c.is_revoked
  AND (c.expires_at IS NULL OR c.expires_at > clock_timestamp())
  AND p.removed_at IS NULL
  AND (c.scope IS NULL OR p.role IN ('admin', 'owner'))
  AND (c.database IS NULL OR d.sealed_logins IS NOT NULL);

-- An agent's pass lasts only as long as the secret that opened it.
CREATE TABLE pass_holder (
    org         text NOT NULL,
    pass        text NOT NULL,
    secret_hash text NOT NULL REFERENCES credential,
    PRIMARY KEY (org, pass)
);

CREATE TABLE invitation (
    secret_hash text PRIMARY KEY,
    org         text NOT NULL REFERENCES org,
    id          text NOT NULL,
    name        text NOT NULL,
    role        text NOT NULL,
    -- Set for a code that signs in a member.
    person      text,
    -- NULL for the server's operator.
    maker       text,
    expires_at  timestamptz NOT NULL,
    UNIQUE (org, id)
);

-- Someone has asked for this undo, and a second person has not yet.
CREATE TABLE undo_consent (
    org      text NOT NULL,
    plan     text NOT NULL,
    person   text NOT NULL,
    given_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org, plan, person),
    FOREIGN KEY (org, person) REFERENCES person
);

-- The API's self-signed certificate and its key. Clients pin it, so it is made once.
CREATE TABLE api_certificate (
    is_only    boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    sealed_pem bytea NOT NULL
);

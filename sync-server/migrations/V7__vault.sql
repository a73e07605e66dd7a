-- An age identity of the organisation's own. Rotating replaces it and every `encrypted` together.
CREATE TABLE vault_key (
    org        text PRIMARY KEY REFERENCES org,
    version    bigint NOT NULL,
    made_at    text NOT NULL,
    sealed_key bytea NOT NULL
);

CREATE TABLE secret (
    org       text NOT NULL REFERENCES vault_key,
    name      text NOT NULL,
    -- The value together with where it may be sent, so that an UPDATE cannot part the two.
    encrypted bytea NOT NULL,
    PRIMARY KEY (org, name)
);

CREATE TABLE connector (
    org        text NOT NULL REFERENCES org,
    name       text NOT NULL,
    definition text NOT NULL,
    PRIMARY KEY (org, name)
);

CREATE TABLE remote_server (
    org        text NOT NULL REFERENCES org,
    name       text NOT NULL,
    definition text NOT NULL,
    -- How to renew its OAuth token. The tokens themselves are in the vault.
    oauth      text,
    PRIMARY KEY (org, name)
);

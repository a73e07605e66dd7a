CREATE TABLE rules_version (
    org     text NOT NULL REFERENCES org,
    version bigint NOT NULL,
    text    text NOT NULL,
    PRIMARY KEY (org, version)
);

-- The newest row says which versions are in use.
CREATE TABLE rules_change (
    org      text NOT NULL REFERENCES org,
    -- Of its entry in the log.
    position bigint NOT NULL,
    at       text NOT NULL,
    change   text NOT NULL,
    PRIMARY KEY (org, position)
);

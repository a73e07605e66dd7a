ALTER TABLE org
    -- Suggestions are next looked for a day after this.
    ADD suggested_at    timestamptz NOT NULL DEFAULT now(),
    -- The position of the last change of the rules that the suggestions have followed.
    ADD suggested_under bigint NOT NULL DEFAULT 0;

-- Every change to a row is made under the log's lock. One that is withdrawn is left to the log.
CREATE TABLE suggestion (
    org        text NOT NULL REFERENCES org,
    id         text NOT NULL,
    number     bigint GENERATED ALWAYS AS IDENTITY,
    topic      text NOT NULL,
    change     text NOT NULL,
    suggestion text NOT NULL,
    stage      text NOT NULL,
    PRIMARY KEY (org, id)
);

CREATE TABLE wording (
    org        text PRIMARY KEY REFERENCES org,
    -- NULL while it is off. The row stays, so that turning it off and on gives no new tokens.
    wording    text,
    month      text NOT NULL DEFAULT '',
    spent      bigint NOT NULL DEFAULT 0,
    last_fault text
);

-- A template has no names or numbers, so each is asked for once.
CREATE TABLE worded (
    org      text NOT NULL REFERENCES wording,
    template text NOT NULL,
    -- NULL if it failed the checks.
    answer   text,
    PRIMARY KEY (org, template)
);

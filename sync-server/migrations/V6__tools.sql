-- A chunk of tool calls that belong to no session, and so expires by its own age.
CREATE TABLE loose_chunk (
    org       text NOT NULL,
    digest    text NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org, digest)
);

CREATE INDEX ON loose_chunk (org, stored_at);

-- The server may be holding calls that are not in the log yet. A row that a start finds is a gap.
CREATE TABLE tool_recorder (
    org text PRIMARY KEY REFERENCES org
);

CREATE TABLE pin (
    org text NOT NULL REFERENCES org,
    id  text NOT NULL,
    pin text NOT NULL,
    PRIMARY KEY (org, id)
);

-- The log says already that this definition was hidden for this reason.
CREATE TABLE pin_hiding (
    org        text NOT NULL,
    pin        text NOT NULL,
    definition text NOT NULL,
    reason     text NOT NULL,
    PRIMARY KEY (org, pin, definition, reason),
    FOREIGN KEY (org, pin) REFERENCES pin ON DELETE CASCADE
);

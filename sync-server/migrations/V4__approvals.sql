-- Every change to a row is made under the log's lock.
CREATE TABLE approval (
    org            text NOT NULL REFERENCES org,
    id             text NOT NULL,
    number         bigint GENERATED ALWAYS AS IDENTITY,
    -- A database's id, or `server NAME`.
    place          text NOT NULL,
    agent          text NOT NULL,
    -- Waiting, or approved and unused. It may be past `expires_at` until the expiry is logged.
    is_open        boolean NOT NULL,
    is_approved    boolean NOT NULL,
    expires_at     timestamptz NOT NULL,
    approval       text NOT NULL,
    -- Both are NULL after the retention. The summary spares a list from opening long statements.
    sealed_held    bytea,
    sealed_summary bytea,
    PRIMARY KEY (org, id)
);

CREATE INDEX ON approval (org, agent) WHERE is_open;
CREATE INDEX ON approval (org, number);
CREATE INDEX ON approval (org, expires_at) WHERE sealed_held IS NOT NULL;

CREATE TABLE budget (
    org            text NOT NULL REFERENCES org,
    id             text NOT NULL,
    -- NULL for each agent.
    agent          text,
    meter          text NOT NULL,
    window_seconds bigint NOT NULL,
    amount         bigint NOT NULL,
    PRIMARY KEY (org, id)
);

CREATE UNIQUE INDEX ON budget (org, coalesce(agent, ''), meter, window_seconds);

-- One agent's newest window of one budget. It has no foreign key, which every spend would have to lock.
CREATE TABLE budget_window (
    org          text NOT NULL,
    budget       text NOT NULL,
    agent        text NOT NULL,
    resets_at    timestamptz NOT NULL,
    spent        bigint NOT NULL DEFAULT 0,
    -- The log says so already.
    is_exhausted boolean NOT NULL DEFAULT false,
    PRIMARY KEY (org, budget, agent)
);

CREATE TABLE stop (
    org   text NOT NULL REFERENCES org,
    -- Empty for all agents.
    agent text NOT NULL,
    stop  text NOT NULL,
    PRIMARY KEY (org, agent)
);

CREATE TABLE webhook (
    org           text PRIMARY KEY REFERENCES org,
    -- The address as well as the secret, since chat services put a token in its path.
    sealed_target bytea NOT NULL,
    last_attempt  text
);

-- Written with the log entry that it announces, and deleted when it is delivered or given up.
CREATE TABLE webhook_message (
    org      text NOT NULL REFERENCES webhook ON DELETE CASCADE,
    id       text NOT NULL,
    number   bigint GENERATED ALWAYS AS IDENTITY,
    body     text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at   timestamptz NOT NULL,
    PRIMARY KEY (org, id)
);

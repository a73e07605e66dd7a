-- The log summed up for audits. It is derived, but only when it is asked for.
CREATE TABLE books (only_row INTEGER PRIMARY KEY CHECK (only_row = 1), books TEXT NOT NULL) STRICT;

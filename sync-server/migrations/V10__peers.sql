-- Which instance leads, where several share the store. It has one row at most.
CREATE TABLE lease (
    is_the_row  boolean PRIMARY KEY DEFAULT true CHECK (is_the_row),
    term        integer NOT NULL,
    -- Where the others reach it. NULL once it has resigned.
    address     text,
    api_has_tls boolean NOT NULL,
    expires_at  timestamptz NOT NULL
);

-- What became of these after the backup that they came from is not known.
ALTER TABLE session ADD is_from_a_backup boolean NOT NULL DEFAULT false;
ALTER TABLE undo ADD is_from_a_backup boolean NOT NULL DEFAULT false;

-- The whole report, until its session expires. `report` then lacks what can hold row values.
ALTER TABLE undo ADD sealed_report bytea;
ALTER TABLE undo ADD session text GENERATED ALWAYS AS (report::json ->> 'session') STORED;
CREATE INDEX ON undo (org, session);

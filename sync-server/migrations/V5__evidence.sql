-- The public keys that have signed the log. Only the newest one's secret is kept.
ALTER TABLE org ADD COLUMN keyring text NOT NULL;

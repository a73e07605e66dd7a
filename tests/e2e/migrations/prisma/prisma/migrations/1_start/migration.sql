CREATE TYPE "Genre" AS ENUM ('novel', 'poetry');
CREATE TABLE author (id serial PRIMARY KEY, name text NOT NULL);
CREATE UNIQUE INDEX author_name_key ON author (name);
CREATE TABLE book (
    id serial PRIMARY KEY,
    author_id integer NOT NULL REFERENCES author ON DELETE RESTRICT ON UPDATE CASCADE,
    title text NOT NULL,
    genre "Genre" NOT NULL DEFAULT 'novel'
);

// Drops a table and a column. For the new NOT NULL column, drizzle-kit truncates with CASCADE.
import { integer, pgEnum, pgTable, serial, text } from "drizzle-orm/pg-core";

export const genre = pgEnum("genre", ["novel", "poetry", "essay"]);

export const author = pgTable("author", {
  id: serial().primaryKey(),
  name: text().notNull().unique(),
  born: text(),
  country: text().notNull(),
});

export const book = pgTable("book", {
  id: integer().primaryKey().generatedAlwaysAsIdentity(),
  author: integer().notNull().references(() => author.id),
  genre: genre().default("novel"),
});

import { index, integer, pgEnum, pgTable, serial, text } from "drizzle-orm/pg-core";

export const genre = pgEnum("genre", ["novel", "poetry"]);

export const author = pgTable("author", {
  id: serial().primaryKey(),
  name: text().notNull().unique(),
  born: text(),
});

export const book = pgTable(
  "book",
  {
    id: integer().primaryKey().generatedAlwaysAsIdentity(),
    author: integer().notNull().references(() => author.id),
    title: text().notNull(),
    genre: genre().default("novel"),
  },
  (table) => [index().on(table.title)],
);

export const loan = pgTable("loan", {
  book: integer().references(() => book.id),
});

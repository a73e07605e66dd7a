import { defineConfig } from "drizzle-kit";

export default defineConfig({
  dialect: "postgresql",
  schema: process.env.SCHEMA ?? "before.ts",
  dbCredentials: { url: process.env.DATABASE_URL ?? "" },
});

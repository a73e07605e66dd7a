//! The database that most tests use.

pub const SHOP: &str = "
CREATE TABLE customer (id int PRIMARY KEY, tier text NOT NULL DEFAULT 'basic', email text UNIQUE);
CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customer ON DELETE CASCADE, discount int DEFAULT 0);
INSERT INTO customer SELECT n, 'basic', 'c' || n || '@example.com' FROM generate_series(1, 5) n;
INSERT INTO orders SELECT n, CASE WHEN n <= 300 THEN 1 ELSE 2 END FROM generate_series(1, 312) n;
CREATE FUNCTION reprice() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN UPDATE public.orders SET discount = discount + 15 WHERE customer = NEW.id; RETURN NULL; END $$;
CREATE TRIGGER reprice AFTER UPDATE OF tier ON customer FOR EACH ROW EXECUTE FUNCTION reprice();
";

/// Reports 1 row and changes 301.
pub const FAN_OUT: &str = "UPDATE customer SET tier = 'gold' WHERE id = 1;";

/// Changes one row, and sets off no trigger.
pub fn set_email(customer: u32, email: &str) -> String {
    format!("UPDATE customer SET email = '{email}' WHERE id = {customer};")
}

pub fn email(database: &recant_tests::Database, customer: u32) -> String {
    database.text(&format!("SELECT email FROM customer WHERE id = {customer}"))
}

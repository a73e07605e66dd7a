CREATE TABLE customers (
    id    integer PRIMARY KEY,
    email text NOT NULL UNIQUE,
    tier  text NOT NULL DEFAULT 'basic'
);

CREATE TABLE orders (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id integer NOT NULL REFERENCES customers,
    total       numeric(8, 2) NOT NULL,
    discount    integer NOT NULL DEFAULT 0,
    updated_at  timestamp(0) NOT NULL DEFAULT now()
);

INSERT INTO customers (id, email)
SELECT n, format('customer%s@example.com', n) FROM generate_series(1, 40) AS n;

-- Customer 1 is a wholesaler with 300 orders. The others have a few each.
INSERT INTO orders (customer_id, total, discount, updated_at)
SELECT CASE WHEN n <= 300 THEN 1 ELSE 2 + n % 39 END,
       20 + n * 37 % 18000 / 100.0,
       n % 3 * 5,
       now() - (420 - n) * interval '19 hours 7 minutes'
FROM generate_series(1, 420) AS n;

-- Written long ago and since forgotten: a new tier reprices every order, even those already paid.
CREATE FUNCTION reprice() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE orders
    SET discount = CASE NEW.tier WHEN 'gold' THEN 15 ELSE 0 END, updated_at = now()
    WHERE customer_id = NEW.id;
    RETURN NULL;
END $$;

CREATE TRIGGER reprice AFTER UPDATE OF tier ON customers FOR EACH ROW EXECUTE FUNCTION reprice();

-- What Debezium finds in its snapshot. Ann is customer 42; order 42 is someone else's.

-- Makes every order recent, so that no window has expired.
CREATE FUNCTION hours_ago(hours int) RETURNS bigint
    RETURN (extract(epoch FROM now()) - hours * 3600) * 1000;

CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, email text NOT NULL);
-- Puts the whole old row into each update's `before`.
ALTER TABLE customers REPLICA IDENTITY FULL;
INSERT INTO customers VALUES
    (4, 'Bob', 'bob@example.com'),
    (42, 'Ann Oubliette', 'oubliette@example.org'),
    (142, 'Ann of Perth', 'ann@example.com.au'),
    (420, 'Joann', 'joann@example.com');

-- Only the id says whose these are.
CREATE TABLE phones (id int PRIMARY KEY, phone text NOT NULL);
INSERT INTO phones VALUES (4, '42'), (42, '555-0101 oubliette'), (142, '555-0102'), (420, '555-0103');

CREATE TABLE orders (id int PRIMARY KEY, email text NOT NULL, placed_ms bigint NOT NULL, state text);
INSERT INTO orders VALUES
    (40, 'ann@example.com', hours_ago(5)),
    (41, 'ann@example.com.au', hours_ago(5)),
    (42, 'joann@example.com', hours_ago(5)),
    (43, 'ann@example.com', hours_ago(3)),
    (44, 'bob@example.com', hours_ago(3));

-- With no primary key, its records have no key.
CREATE TABLE visits (page text NOT NULL, details jsonb);
INSERT INTO visits VALUES
    ('/login', '{"user": "ann@example.com"}'),
    ('/login', '{"user": "joann@example.com"}'),
    ('/', NULL);

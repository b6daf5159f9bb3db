-- What Debezium then reads from the write-ahead log.

UPDATE customers SET email = 'ann@example.com' WHERE id = 42;
UPDATE customers SET name = 'Joann Smith' WHERE id = 420;
UPDATE customers SET name = 'Ann Oubliette-Smith', email = 'Ann@Example.com' WHERE id = 42;
UPDATE phones SET phone = '555-0104 oubliette' WHERE id = 42;

INSERT INTO orders VALUES
    (45, 'ann@example.com', hours_ago(1)),
    (46, 'joann@example.com', hours_ago(1)),
    (47, 'ann@example.com', hours_ago(1)),
    (48, 'ann@example.com.au', hours_ago(1));
UPDATE orders SET state = 'sent' WHERE id IN (40, 42);
-- Only this order's history names Ann, so its current value must stay.
UPDATE orders SET email = 'bob@example.com' WHERE id = 45;
-- Gives a delete event and a tombstone.
DELETE FROM orders WHERE id = 47;

-- Debezium writes the JSON column as a string, with its quotes and the line break escaped.
INSERT INTO visits VALUES
    ('/help', '{"message": "Write to\nann@example.com."}'),
    ('/help', '{"message": "Write to\nann@example.com.au."}'),
    ('/unsubscribe?to=ANN@EXAMPLE.COM&all', NULL);

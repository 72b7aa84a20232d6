-- Inserts, indexes, joins, sorting, windows, triggers, transactions, JSON, dates and floats.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, price REAL, name TEXT);
CREATE TABLE log(id INTEGER, note TEXT);
WITH RECURSIVE n(i, r) AS (SELECT 1, 7 UNION ALL SELECT i + 1, (r * 1103515245 + 12345) % 2147483648 FROM n WHERE i < 60000)
INSERT INTO item SELECT i, r % 97, (r % 100003) / 7.0, printf('%x-%s', r, substr('abcdefghij', r % 7, 4)) FROM n;
CREATE INDEX by_kind ON item(kind, price);
CREATE INDEX by_name ON item(name COLLATE NOCASE);
CREATE TRIGGER noted AFTER UPDATE ON item WHEN new.id % 50 = 0 BEGIN INSERT INTO log VALUES(new.id, upper(old.name)); END;
BEGIN;
UPDATE item SET price = price * 1.07 WHERE name LIKE '%cd%';
SAVEPOINT before;
DELETE FROM item WHERE kind < 50;
ROLLBACK TO before;
DELETE FROM item WHERE id % 11 = 0;
COMMIT;
SELECT kind, count(*), sum(price), avg(price), min(name), max(length(name)) FROM item GROUP BY kind HAVING kind % 12 = 0;
SELECT count(*), total(a.price - b.price) FROM item a JOIN item b ON b.id = a.id * 3 % 59999 WHERE a.kind > b.kind;
SELECT id, rank() OVER w, sum(price) OVER (w ROWS 3 PRECEDING) FROM item WINDOW w AS (PARTITION BY kind ORDER BY price, id) ORDER BY 3 DESC LIMIT 5;
SELECT count(DISTINCT substr(name, 1, 3)), count(*) FILTER (WHERE name GLOB '*[0-3]-?c*') FROM item;
SELECT json_group_array(json_object('id', id, 'note', note)) ->> '$[3].note', count(*) FROM log;
SELECT datetime('2024-02-29 12:00', '+1 year', 'weekday 0'), julianday('1969-07-20'), hex(x'00ff' || 'a'), 9223372036854775807 + 1, -7 / 2, CAST('1e3x' AS REAL);
VACUUM;
PRAGMA integrity_check;

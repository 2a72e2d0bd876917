package riffletest

var joinCases = []Case{
	{Name: "to one", Query: "SELECT b.id, a.name FROM books b JOIN authors a ON a.id = b.author_id ORDER BY a.name DESC", TiedOn: "name"},
	{Name: "to many", Query: "SELECT a.id, b.title FROM authors a INNER JOIN books b ON b.author_id = a.id ORDER BY a.id", TiedOn: "id"},
	{Name: "to many, with equal rows", Query: "SELECT b.genre FROM books b JOIN reviews r ON r.book_id = b.id ORDER BY b.genre", TiedOn: "genre"},
	{Name: "on part of a key", Query: "SELECT s.id, r.stars FROM stock s JOIN reviews r ON r.reader_id = s.id ORDER BY s.id DESC", TiedOn: "id"},
	{Name: "on a key or something else", Query: "SELECT b.id, a.name FROM books b JOIN authors a ON a.id = b.author_id OR a.id = 6 ORDER BY b.id", TiedOn: "id"},
	{Name: "on an inequality", Query: "SELECT s.id, a.name FROM stock s JOIN authors a ON a.id >= s.id ORDER BY s.id", TiedOn: "id"},
	{Name: "on a negated equality", Query: "SELECT s.id, a.name FROM stock s JOIN authors a ON NOT a.id = s.id WHERE s.id < 3 ORDER BY s.id", TiedOn: "id"},
	{Name: "on an expression of a key", Query: "SELECT s.id, a.name FROM stock s JOIN authors a ON a.id % 2 = s.copies ORDER BY s.id", TiedOn: "id"},
	{Name: "on a key plus its own column", Query: "SELECT s.id, a.name FROM stock s JOIN authors a ON a.id = s.id + a.mentor_id ORDER BY s.id", TiedOn: "id"},
	{Name: "three tables", Query: `SELECT a.name, b.id, r.stars FROM authors a JOIN books b ON b.author_id = a.id
		JOIN reviews r ON r.book_id = b.id ORDER BY r.stars DESC, a.name`, TiedOn: "stars name"},
	{Name: "left, by a NOT NULL column of the outer side", Query: "SELECT b.id, a.name FROM books b LEFT JOIN authors a ON a.id = b.author_id ORDER BY a.name", TiedOn: "name"},
	{Name: "left, by the key of the outer side", Query: "SELECT a.name, b.id FROM authors a LEFT OUTER JOIN books b ON b.author_id = a.id ORDER BY b.id DESC", TiedOn: "id"},
	{Name: "left, to many", Query: "SELECT b.id, r.reader_id FROM books b LEFT JOIN reviews r ON r.book_id = b.id ORDER BY b.id", TiedOn: "id"},
	{Name: "left, with a condition on the left", Query: "SELECT a.id, b.price FROM authors a LEFT JOIN books b ON a.id = 4 AND b.author_id = a.id ORDER BY b.price", TiedOn: "price"},
	{Name: "left, on both keys", Query: "SELECT b.title, s.id FROM books b LEFT JOIN stock s ON s.id = b.id ORDER BY s.id", TiedOn: "id"},
	{Name: "anti", Query: "SELECT b.id, b.price FROM books b LEFT JOIN reviews r ON r.book_id = b.id WHERE r.book_id IS NULL ORDER BY b.price", TiedOn: "price"},
	{Name: "right", Query: "SELECT a.name, b.id, b.price FROM books b RIGHT JOIN authors a ON a.id = b.author_id ORDER BY b.price", TiedOn: "price"},
	{Name: "right, after an inner join", Query: `SELECT s.id, a.name FROM authors a JOIN books b ON b.author_id = a.id
		RIGHT JOIN stock s ON s.id = b.id ORDER BY a.name DESC`, TiedOn: "name"},
	{Name: "right, to an empty table", Query: "SELECT a.v, b.id FROM {a} a RIGHT JOIN {t} b ON b.id = a.id WHERE a.v IS NOT NULL ORDER BY a.v, b.id",
		Setup: numbered(0) + "CREATE TABLE {a} (id int PRIMARY KEY, v varchar(9) COLLATE {Exact} NOT NULL); INSERT INTO {a} VALUES (1,'x'), (2,'y')"},
	{Name: "full", Needs: FullJoin, Query: "SELECT b.id, s.copies FROM books b FULL JOIN stock s ON s.id = b.id ORDER BY b.id", TiedOn: "id"},
	{Name: "full, using", Needs: FullJoin, Query: "SELECT id, title, copies FROM books FULL OUTER JOIN stock USING (id) ORDER BY id DESC"},
	{Name: "using", Query: "SELECT id, title, copies FROM books JOIN stock USING (id) ORDER BY copies, id"},
	{Name: "using, with a star", Query: "SELECT * FROM books LEFT JOIN stock USING (id) ORDER BY copies DESC", TiedOn: "copies"},
	{Name: "right, using", Query: "SELECT id, price FROM books RIGHT JOIN stock USING (id) ORDER BY price, id DESC"},
	{Name: "using a column that is no key", Query: "SELECT x.id, y.id AS other FROM stock x JOIN stock y USING (copies) ORDER BY x.id", TiedOn: "id"},
	{Name: "natural", Query: "SELECT * FROM books NATURAL JOIN stock ORDER BY copies", TiedOn: "copies"},
	{Name: "natural left", Query: "SELECT id, copies FROM books NATURAL LEFT JOIN stock ORDER BY copies DESC, id"},
	{Name: "self", Query: "SELECT m.id, a.name FROM authors m JOIN authors a ON a.mentor_id = m.id ORDER BY m.id", TiedOn: "id"},
	{Name: "comma", Query: "SELECT a.id, b.title FROM authors a, books b WHERE b.author_id = a.id ORDER BY a.id DESC", TiedOn: "id"},
	{Name: "cross", Query: "SELECT a.id, s.copies FROM authors a CROSS JOIN stock s WHERE s.id < 3 ORDER BY s.copies", TiedOn: "copies"},
	{Name: "in brackets", Query: `SELECT a.id, r.stars FROM authors a LEFT JOIN (books b JOIN reviews r ON r.book_id = b.id)
		ON b.author_id = a.id ORDER BY r.stars`, TiedOn: "stars"},
	{Name: "without aliases", Query: "SELECT books.id, name FROM books JOIN authors ON authors.id = author_id ORDER BY name, price DESC, books.id"},
	{Name: "duplicate column names", Query: "SELECT a.id, b.id FROM authors a JOIN books b ON b.author_id = a.id ORDER BY a.id DESC, b.id"},
	{Name: "star with duplicate names", Query: "SELECT * FROM authors a JOIN books b ON b.author_id = a.id ORDER BY b.price", TiedOn: "price"},
	{Name: "star of one table", Query: "SELECT b.*, a.name FROM authors a JOIN books b ON b.author_id = a.id ORDER BY a.name", TiedOn: "name"},
	{Name: "no order", Query: "SELECT a.name, b.title FROM authors a JOIN books b ON b.author_id = a.id", TiedOn: "hidden_none",
		Oracle: "SELECT a.name, b.title, 0 AS hidden_none FROM authors a JOIN books b ON b.author_id = a.id"},
	{Name: "lateral aggregate", Needs: Lateral, Query: `SELECT a.id, x.n FROM authors a
		JOIN LATERAL (SELECT count(*) AS n FROM books b WHERE b.author_id = a.id) x ON true ORDER BY x.n DESC`, TiedOn: "n"},
	{Name: "lateral top two", Needs: Lateral, Query: `SELECT a.id, x.price FROM authors a
		LEFT JOIN LATERAL (SELECT b.id, b.price FROM books b WHERE b.author_id = a.id ORDER BY b.price, b.id LIMIT 2) x ON true
		ORDER BY x.price`, TiedOn: "price"},
	{Name: "lateral repeats its key", Needs: Lateral, Query: `SELECT a.name, x.id FROM authors a,
		LATERAL (SELECT s.id FROM stock s WHERE s.id < a.id) x ORDER BY x.id`, TiedOn: "id"},
}

var subqueryCases = []Case{
	{Name: "CTE", Query: "WITH dear AS (SELECT id, price FROM books WHERE price > 5) SELECT id, price FROM dear ORDER BY price DESC", TiedOn: "price"},
	{Name: "CTE with a column list", Query: "WITH c (n, cost) AS (SELECT id, price FROM books) SELECT n, cost FROM c ORDER BY cost", TiedOn: "cost"},
	{Name: "CTE that swaps names", Query: "WITH c (price, id) AS (SELECT id, price FROM books) SELECT * FROM c ORDER BY id", TiedOn: "id"},
	{Name: "CTE named as a table", Query: "WITH stock AS (SELECT price AS id, id AS book FROM books) SELECT id, book FROM stock ORDER BY id", TiedOn: "id"},
	{Name: "chained CTEs", Query: `WITH c AS (SELECT * FROM books), d AS (SELECT id, rating FROM c WHERE price < 20)
		SELECT id, rating FROM d ORDER BY rating DESC`, TiedOn: "rating"},
	{Name: "CTE used twice", Query: `WITH c AS (SELECT id, copies FROM stock)
		SELECT x.id, y.id AS other FROM c x JOIN c y ON y.copies = x.copies AND y.id > x.id ORDER BY x.id`, TiedOn: "id"},
	{Name: "grouped CTE", Query: `WITH counts AS (SELECT book_id, count(*) AS n FROM reviews GROUP BY book_id)
		SELECT b.id, c.n FROM books b LEFT JOIN counts c ON c.book_id = b.id ORDER BY c.n DESC`, TiedOn: "n"},
	{Name: "recursive CTE", UniqueBy: []string{"id"}, Query: `WITH RECURSIVE line (id, depth) AS (
			SELECT id, 0 FROM authors WHERE mentor_id IS NULL
			UNION ALL SELECT a.id, l.depth + 1 FROM authors a JOIN line l ON a.mentor_id = l.id)
		SELECT id, depth FROM line ORDER BY depth DESC`, TiedOn: "depth"},
	{Name: "recursive counter", UniqueBy: []string{"n"}, Query: "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 9) SELECT n FROM c ORDER BY n % 3, n DESC"},
	{Name: "derived table", Query: "SELECT d.id, d.cost FROM (SELECT id, price * 2 AS cost FROM books) d ORDER BY d.cost", TiedOn: "cost"},
	{Name: "nested derived tables", Query: "SELECT * FROM (SELECT * FROM (SELECT id AS n, rating FROM books) x) AS y ORDER BY rating", TiedOn: "rating"},
	{Name: "derived table with its own limit", Query: "SELECT id, price FROM (SELECT id, price FROM books ORDER BY price, id LIMIT 7) d ORDER BY price DESC", TiedOn: "price"},
	{Name: "derived outer join", Query: `SELECT * FROM (SELECT b.id, s.copies FROM books b LEFT JOIN stock s ON s.id = b.id) d
		ORDER BY copies, id`},
	{Name: "constant on an outer side", Query: "SELECT b.id, d.one FROM books b LEFT JOIN (SELECT id, 1 AS one FROM stock) d ON d.id = b.id ORDER BY d.one", TiedOn: "one"},
	{Name: "IN and EXISTS", Query: `SELECT id, price FROM books b WHERE id IN (SELECT book_id FROM reviews)
		OR EXISTS (SELECT 1 FROM stock s WHERE s.id = b.id ORDER BY s.id LIMIT 1) ORDER BY price`, TiedOn: "price"},
	{Name: "scalar subquery by alias", Query: "SELECT id, (SELECT max(stars) FROM reviews WHERE book_id = books.id) AS best FROM books ORDER BY best DESC", TiedOn: "best"},
	{Name: "scalar subquery in the order", Query: "SELECT id FROM books b ORDER BY (SELECT count(*) FROM reviews r WHERE r.book_id = b.id) DESC, id"},
	{Name: "no table", Query: "SELECT 1 AS one"},
}

package riffletest

import (
	"database/sql"
	"strings"
)

var orderCases = []Case{
	{Name: "none", Query: "SELECT title FROM books", Oracle: "SELECT title FROM books ORDER BY id"},
	{Name: "none, with a two-column key", Query: "SELECT * FROM reviews WHERE stars > 1", Oracle: "SELECT * FROM reviews WHERE stars > 1 ORDER BY book_id, reader_id"},
	{Name: "no rows", Query: "SELECT id FROM books WHERE price < 0 ORDER BY rating"},
	{Name: "one row", Query: "SELECT id FROM books WHERE id = 5 ORDER BY rating"},
	{Name: "star", Query: "SELECT * FROM books ORDER BY genre, price DESC", TiedOn: "genre price"},
	{Name: "mixed directions", Query: "SELECT id FROM books ORDER BY genre DESC, price ASC, rating DESC, id"},
	{Name: "unique column", Query: "SELECT id FROM books ORDER BY isbn DESC"},
	{Name: "keys after the unique one", Query: "SELECT id FROM books ORDER BY id DESC, rating"},
	{Name: "part of the primary key", Query: "SELECT * FROM reviews ORDER BY reader_id DESC", TiedOn: "reader_id"},
	{Name: "repeated key", Query: "SELECT id FROM books ORDER BY price, price DESC, id"},
	{Name: "key fixed by the filter", Query: "SELECT id, price FROM books WHERE genre = 'crime' ORDER BY genre, price", TiedOn: "price"},
	{Name: "key fixed in one arm of the filter", Query: "SELECT * FROM reviews WHERE reader_id = 1 AND stars = 5 OR stars = 3 OR book_id = 1 ORDER BY book_id", TiedOn: "book_id"},
	{Name: "AND that belongs to BETWEEN", Query: "SELECT id FROM books WHERE price BETWEEN 8 AND 12 AND NOT genre = 'essay' ORDER BY rating, id"},
	{Name: "unselected keys", Query: "SELECT title FROM books ORDER BY rating DESC", TiedOn: "hidden_rating",
		Oracle: "SELECT title, rating AS hidden_rating FROM books ORDER BY rating DESC"},
	{Name: "alias", Query: "SELECT id, price * 2 AS cost FROM books ORDER BY cost DESC", TiedOn: "cost"},
	{Name: "alias without AS", Query: "SELECT id n, price + 1 cost FROM books ORDER BY cost, n DESC"},
	{Name: "alias in another case", Query: "SELECT id, price AS cost FROM books ORDER BY COST, ID"},
	{Name: "alias that shadows a column", Query: "SELECT id, -price AS price FROM books WHERE price > 5 ORDER BY price, id"},
	{Name: "alias that shadows the key", Query: "SELECT price AS id, title FROM books ORDER BY id", TiedOn: "id"},
	{Name: "swapped aliases", Query: "SELECT price AS rating, rating AS price, id FROM books ORDER BY price, rating DESC, id"},
	{Name: "shadowed column, qualified", Query: "SELECT id, -price AS price FROM books ORDER BY books.price, id"},
	{Name: "shadowed column in an expression", Query: "SELECT id, -price AS price FROM books ORDER BY price + 0, id"},
	{Name: "alias in brackets", Query: "SELECT id, -price AS price FROM books ORDER BY (price), id"},
	{Name: "quoted aliases", Query: `SELECT id AS {"order"}, price AS {"Net Price"} FROM books AS {"select"} ORDER BY {"Net Price"} DESC, {"order"}`},
	{Name: "ordinals", Query: "SELECT id, rating, price FROM books ORDER BY 3 DESC, 2, 1"},
	{Name: "ordinal of an expression", Query: "SELECT id, price % 4 FROM books ORDER BY 2, 1 DESC"},
	{Name: "ordinal into a star", Query: "SELECT * FROM books ORDER BY 5 DESC", TiedOn: "price"},
	{Name: "ordinal after a star", Query: "SELECT s.*, -s.copies AS lack FROM stock s ORDER BY 3, 1"},
	{Name: "column selected twice", Query: "SELECT id, price, price FROM books ORDER BY 3, id"},
	{Name: "arithmetic", Query: "SELECT id FROM books ORDER BY price - rating * 2 DESC, -id"},
	{Name: "division", Query: "SELECT id FROM books ORDER BY price / 7.0, id"},
	{Name: "expression of the key", Query: "SELECT id, id % 3 AS rest FROM books ORDER BY id % 3", TiedOn: "rest"},
	{Name: "functions with commas", Query: "SELECT id FROM books ORDER BY coalesce(rating, author_id, 0), substr(title, 2, 1) DESC, id"},
	{Name: "function that makes NULLs", Query: "SELECT id FROM books ORDER BY nullif(price, 8), id"},
	{Name: "CASE", Query: "SELECT id FROM books ORDER BY CASE genre WHEN 'travel' THEN 1 WHEN 'crime' THEN 2 END DESC, id"},
	{Name: "conditions", Query: "SELECT id FROM books ORDER BY rating IS NULL, price > 8 OR rating = 2 DESC, genre IN ('crime', 'essay'), id"},
	{Name: "NOT and BETWEEN", Query: "SELECT id FROM books ORDER BY NOT price = 8, price BETWEEN 9 AND 12, id"},
	{Name: "constant", Query: "SELECT id, 7 AS seven, 'x' AS tag FROM books ORDER BY seven, tag, id DESC"},
	{Name: "folded collation", Query: "SELECT id FROM books ORDER BY title COLLATE {Folded}, id DESC"},
	{Name: "exact collation", Query: "SELECT id FROM books ORDER BY title COLLATE {Exact} DESC, id"},
	{Name: "one column under two collations", Query: "SELECT id FROM books ORDER BY title COLLATE {Folded}, title COLLATE {Exact} DESC, id"},
	{Name: "collation in the select list", Query: "SELECT id, title COLLATE {Folded} AS folded FROM books ORDER BY folded, id"},
	{Name: "collation in a derived table", Query: "SELECT id FROM (SELECT id, title COLLATE {Folded} AS folded FROM books) d ORDER BY folded DESC, id"},
	{
		Name: "reserved words as the key",
		Setup: `CREATE TABLE {t} ({"order"} int NOT NULL, {"Two Words"} int NOT NULL, {"limit"} int, PRIMARY KEY ({"order"}, {"Two Words"}));
			INSERT INTO {t} VALUES (1,1,5), (1,2,5), (2,1,5), (2,2,NULL), (3,1,4)`,
		Query: `SELECT * FROM {t} ORDER BY {"limit"}`, TiedOn: "limit",
	},
}

// nullOrder spells a sort key twice: with a NULLS clause, and in a way that
// every engine understands.
func nullOrder(column, direction, nulls string) (written, portable string) {
	key := column + " " + direction
	switch nulls {
	case "FIRST":
		return key + " NULLS FIRST", "(" + column + " IS NULL) DESC, " + key
	case "LAST":
		return key + " NULLS LAST", "(" + column + " IS NULL), " + key
	}
	return key, key
}

// nullCases puts each placement of NULLs in each position; @ stands for the key.
func nullCases() []Case {
	var list []Case
	for _, shape := range []struct{ name, column, query string }{
		{"leading", "rating", "SELECT id FROM books ORDER BY @, id"},
		{"inner", "rating", "SELECT id FROM books ORDER BY genre DESC, @, id"},
		{"second nullable", "rating", "SELECT id FROM books ORDER BY author_id, @, id DESC"},
		{"outer join", "copies", "SELECT id FROM books LEFT JOIN stock USING (id) ORDER BY @, id"},
		{"aggregate", "max(rating)", "SELECT genre, price FROM books GROUP BY genre, price ORDER BY @, genre, price"},
	} {
		for _, direction := range []string{"ASC", "DESC"} {
			for _, nulls := range []string{"FIRST", "LAST"} {
				written, portable := nullOrder(shape.column, direction, nulls)
				list = append(list, Case{
					Name:   shape.name + " " + direction + " NULLS " + nulls,
					Query:  strings.Replace(shape.query, "@", written, 1),
					Oracle: strings.Replace(shape.query, "@", portable, 1),
				})
			}
		}
	}
	return list
}

const (
	namedQuery  = "SELECT id, price + :extra AS cost FROM books WHERE genre <> :genre AND price > :extra ORDER BY abs(price - :near), id"
	namedOracle = "SELECT id, price + 5 AS cost FROM books WHERE genre <> 'essay' AND price > 5 ORDER BY abs(price - 10), id"
)

var parameterCases = []Case{
	{Name: "in the filter", Query: "SELECT id FROM books WHERE genre <> $1 AND price >= $2 ORDER BY rating DESC, price, id", Args: []any{"essay", 8}},
	{Name: "in a list", Query: "SELECT id FROM books WHERE price IN ($1, $2, $3) ORDER BY genre, id DESC", Args: []any{5, int64(8), int32(12)}},
	{Name: "in the order", Query: "SELECT id FROM books WHERE price > $1 ORDER BY abs(price - $2) DESC, id", Args: []any{5, 10}},
	{Name: "in the select list", Query: "SELECT id, price % $1 AS rest FROM books WHERE price > $2 ORDER BY rest", Args: []any{4, 5}, TiedOn: "rest"},
	{Name: "in keys that look alike", Query: "SELECT id, price % $1 AS rest FROM books ORDER BY price % $2, id % $3, id", Args: []any{2, 3, 4}},
	{Name: "in a key after the unique one", Query: "SELECT id FROM books ORDER BY id, price + $1", Args: []any{1}},
	{Name: "in every clause", Args: []any{5, 2, 6, "essay", 0, 9}, Query: `WITH c AS (SELECT * FROM books WHERE price >= $1)
		SELECT c.author_id, count(*) * $2 AS total FROM c JOIN authors a ON a.id = c.author_id AND a.id < $3
		WHERE c.genre <> $4 GROUP BY c.author_id HAVING count(*) > $5 ORDER BY abs(min(c.price) - $6), c.author_id`},
	{Name: "in both arms of a union", Query: "SELECT price AS n FROM books WHERE price > $1 UNION SELECT copies FROM stock WHERE id < $2 ORDER BY n DESC", Args: []any{5, 8}},
	{Name: "in an inner limit", Query: "SELECT id FROM (SELECT id FROM books ORDER BY id LIMIT $1) d ORDER BY id DESC", Args: []any{5}},
	{Name: "NULL and pointer", Query: "SELECT id FROM books WHERE price > coalesce($1, 5) AND genre <> $2 ORDER BY price, id", Args: []any{nil, new("essay")}},
	{Name: "valuer", Query: "SELECT id FROM books WHERE genre = $1 ORDER BY price, id", Args: []any{sql.NullString{String: "crime", Valid: true}}},
	{Name: "text that looks like SQL", Query: "SELECT id FROM books WHERE title <> $1 ORDER BY price, id", Args: []any{`it's \ ? :x -- "`}},
	{Name: "named", Query: namedQuery, Oracle: namedOracle, Args: []any{sql.Named("near", 10), sql.Named("genre", "essay"), sql.Named("extra", 5)}},
	{Name: "named, from a map", Query: namedQuery, Oracle: namedOracle, Args: []any{map[string]any{"near": 10, "genre": "essay", "extra": 5}}},
	{Name: "named, by position", Query: namedQuery, Oracle: namedOracle, Args: []any{5, "essay", 10}},
	{Name: "names that share a prefix", Query: "SELECT id FROM books WHERE price>:p AND price<:p2 AND title<>':p' ORDER BY price, id",
		Args: []any{sql.Named("p", 5), sql.Named("p2", 20)}, Oracle: "SELECT id FROM books WHERE price > 5 AND price < 20 ORDER BY price, id"},
}

const plainText = "SELECT id, price FROM books WHERE price > 5 ORDER BY price DESC, id"

var textCases = []Case{
	{Name: "lower case", Query: "select id, price from books where price > 5 order by price desc nulls last, id asc", Oracle: plainText},
	{Name: "trailing semicolon", Query: plainText + " ;\n", Oracle: plainText},
	{Name: "comment after the semicolon", Query: plainText + "; -- done", Oracle: plainText},
	{Name: "byte-order mark and CRLF", Query: "\ufeff-- saved\r\nSELECT id,\r\n\tprice\r\nFROM books\r\nWHERE price > 5\r\nORDER\r\nBY price DESC, id;\r\n", Oracle: plainText},
	{Name: "line comment at the end of each clause", Oracle: plainText,
		Query: "SELECT id, price -- it's ?\nFROM books -- LIMIT 1;\nWHERE price > 5 -- :x\nORDER BY price -- ASC\n DESC, id -- ("},
	{Name: "block comments", Oracle: plainText,
		Query: "/* DELETE; */SELECT/**/id, price FROM/* ' */books WHERE price > 5 ORDER/* ) */BY price/* , rating */DESC, id/* LIMIT 3 */"},
	{Name: "no spaces", Query: "SELECT(id)AS id,price FROM books WHERE(price>5)ORDER BY(price)DESC,id", Oracle: plainText},
	{Name: "keywords in literals", Query: "SELECT id, 'it''s; ORDER BY ? LIMIT 1 --' AS note FROM books WHERE title <> '/* FOR UPDATE (' ORDER BY price, id"},
	{Name: "FROM inside an expression", Query: "SELECT id, (SELECT count(*) FROM stock) AS n, 'é 😀' AS mark FROM books ORDER BY price, id"},
	{Name: "SELECT ALL", Query: "SELECT ALL id, price FROM books ORDER BY price", TiedOn: "price"},
}

package postgres_test

import "github.com/riffle-db/riffle/riffletest"

// quoted turns texts into string literals.
func quoted(texts ...string) []string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = "'" + text + "'"
	}
	return literals
}

const sizes = "CREATE TYPE {size} AS ENUM ('small', 'medium', 'large');"

var (
	floats     = quoted("-Infinity", "-0", "0", "0.1", "1.2345678", "1.2345679", "0.3", "0.30000000000000004", "Infinity", "NaN")
	dates      = quoted("-infinity", "0044-03-15 BC", "0001-01-01", "2025-01-02", "2025-02-01", "12024-01-01", "infinity")
	timestamps = quoted("-infinity", "0044-03-15 12:00 BC", "2025-01-02 10:00:00.000001", "2025-02-01 10:00",
		"2025-03-09 02:30", "2025-03-09 03:15", "12024-01-01 00:00", "infinity")
	// instants has Amsterdam's offset with seconds, and folds in Moscow and New York.
	instants = quoted("-infinity", "0044-03-15 12:00+00 BC", "1880-01-02 00:00:10+00", "2014-10-25 21:30+00", "2014-10-25 22:15+00", "2014-10-25 22:30+00",
		"2025-11-02 05:30+00", "2025-11-02 06:15:00.000001+00", "2025-11-02 06:30+00", "12024-01-01 00:00+00", "infinity")
	intervals = quoted("-1 year -2 months", "-1 day -02:00", "-1 day +02:00", "0.000001 seconds", "24 hours", "1 day", "1 month", "30 days 1 second")
	words     = quoted("ant", "ANT", "Bee", "bee", "cat", "Zebra")
	sizeNames = quoted("small", "medium", "large")
)

var keyTypes = []riffletest.Key{
	{Type: "float4", Values: floats},
	{Type: "float8", Values: append(quoted("5e-324"), floats...)},
	{Type: "numeric", Values: quoted("-Infinity", "1.0", "1.00", "0.1000000000000000000000000000001", "0.1", "1e40", "NaN")},
	{Type: "smallint", Values: quoted("-32768", "0", "32767")},
	{Name: "smallest bigint", Type: "bigint", Values: quoted("-9223372036854775808", "0")},
	{Type: "oid", Values: quoted("0", "2147483648", "4294967295")},
	{Type: "money", Values: quoted("-1234.50", "0.01", "92233720368547758.07")},
	{Name: "extreme dates", Type: "date", Values: dates},
	{Name: "extreme timestamps", Type: "timestamp", Values: timestamps},
	{Type: "timestamptz", Seeks: true, Values: instants},
	{Type: "interval", Values: intervals},
	{Type: "time", Values: quoted("00:00", "10:00:00.000001", "23:59:59.999999", "24:00")},
	{Type: "timetz", Values: quoted("10:00+00", "11:00+01", "10:00+05:30", "24:00-12")},
	{Type: "inet", Values: quoted("9.0.0.1", "10.0.0.0/8", "10.0.0.1", "10.0.0.1/8", "::1")},
	{Type: "uuid", Values: quoted("30000000-0000-0000-0000-000000000001", "20000000-0000-0000-0000-000000000002", "f0000000-0000-0000-0000-000000000003")},
	{Type: "bytea", Values: quoted("", `\x00`, `\x0000`, `\x5c78`, `\x27`, `\xff`)},
	{Type: "text", Values: quoted("", `\`, `\x41`, "a\nb", "$ 1")},
	{Type: `text COLLATE "en-x-icu"`, Values: words},
	{Type: "char(5)", Seeks: true, Values: quoted("", "a", "a  ", "a\t", "ab", "b")},
	{Type: "name", Values: words},
	{Type: "bit(4)", Values: quoted("0000", "0101", "1000", "1111")},
	{Type: "varbit", Values: quoted("", "0", "00", "1")},
	{Type: "jsonb", Values: quoted("null", `"a"`, `"1"`, "1", "1.50", "true", "[]", "[1, 2]", `{"a": 1}`)},
	{Type: "int[]", Values: quoted("{}", "{1}", "{1,2}", "{1,NULL}", "{10}", "{{1},{2}}")},
	{Type: "text[]", Values: []string{"ARRAY['']", "ARRAY['a,b']", "ARRAY['a', 'b']", "ARRAY['NULL']", "ARRAY[NULL]", `ARRAY['"']`}},
	{Type: "int4range", Values: quoted("empty", "(,5)", "[1,5)", "[1,)")},
	{Name: "enum", Seeks: true, Setup: sizes, Type: "{size}", Values: sizeNames},
	{Name: "domain over a number", Setup: "CREATE DOMAIN {d} AS float4 CHECK (VALUE <> 7)", Type: "{d}", Values: floats},
	{Name: "domain over an enum", Setup: sizes + "CREATE DOMAIN {d} AS {size}", Type: "{d}", Values: sizeNames},
	{Name: "domain over bytea", Setup: "CREATE DOMAIN {d} AS bytea", Type: "{d}", Values: quoted("", `\x00`, `\xff`)},
	{Name: "composite", Setup: "CREATE TYPE {pair} AS (n int, s text)", Type: "{pair}", Values: quoted("(1,a)", "(1,)", "(,)", "(10,b)", "(2,b)")},
}

var (
	dateStyles = []string{
		"SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Europe/Moscow'",
		"SET DateStyle = 'Postgres, MDY'; SET TimeZone = 'America/New_York'",
	}
	fewDigits = []string{"SET extra_float_digits = 0", "SET extra_float_digits = -3"}
	zones     = []string{"SET TimeZone = 'America/New_York'", "SET TimeZone = 'Europe/Amsterdam'"}
)

var keysUnderSettings = []riffletest.Key{
	{Name: "date by DateStyle", Type: "date", Values: dates, Sessions: dateStyles},
	{Name: "timestamp by DateStyle", Type: "timestamp", Values: timestamps, Sessions: dateStyles},
	{Name: "timestamptz by DateStyle", Type: "timestamptz", Values: instants, Sessions: dateStyles},
	{Name: "domain by DateStyle", Setup: "CREATE DOMAIN {d} AS date", Type: "{d}", Values: dates, Sessions: dateStyles},
	{Name: "timestamp by zone", Type: "timestamp", Values: timestamps, Sessions: zones},
	{Name: "timestamptz by zone", Type: "timestamptz", Values: instants, Sessions: zones},
	{Name: "float4 by extra_float_digits", Type: "float4", Values: floats, Sessions: fewDigits},
	{Name: "float8 by extra_float_digits", Type: "float8", Values: floats, Sessions: fewDigits},
	{Name: "interval by IntervalStyle", Type: "interval", Values: intervals, Sessions: []string{
		"SET IntervalStyle = sql_standard", "SET IntervalStyle = iso_8601", "SET IntervalStyle = postgres_verbose",
	}},
	{Name: "bytea by bytea_output", Type: "bytea", Values: quoted("", `\x00`, `\x5c78`, `\xff`), Sessions: []string{"SET bytea_output = escape", ""}},
	{Name: "citext on the search path", Type: "citext", Values: words, Sessions: []string{"SET search_path = public, extensions"}},
	{Name: "citext off the search path", Seeks: true, Type: "extensions.citext", Values: words},
	{Name: "citext on and off the search path", Type: "citext", Values: words, Sessions: []string{"SET search_path = public, extensions", ""}},
}

package connect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/postgres"
)

var postgresEngine = engine{[]string{"postgres://", "postgresql://"}, openPostgres}

// cancelWait is how long Close waits for a cancel request to be delivered.
const cancelWait = 3 * time.Second

// postgresDatabase goes through database/sql, where pgx leaves types such as
// uuid, interval and numeric in the server's own spelling.
type postgresDatabase struct {
	server
	// tx holds all the work of [ReadQuery], and is otherwise nil. A pooler rejects
	// settings in the startup message and would pass those of a session on to
	// other clients.
	tx *sql.Tx

	mu sync.Mutex
	// cleanups has a channel per connection, closed when pgx is done with it.
	cleanups []chan struct{}
}

func openPostgres(ctx context.Context, location string, options Options) (Database, error) {
	config, err := postgresConfig(location)
	if err != nil {
		return nil, err
	}
	db := &postgresDatabase{}
	db.pool = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(db.adopt))
	name := "PostgreSQL at " + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	if err := db.ping(ctx, name, options.ConnectTimeout, explainPostgres); err != nil {
		return nil, err
	}
	if options.Access != ReadQuery {
		return db, nil
	}
	if err := db.begin(ctx, options.StatementTimeout); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *postgresDatabase) begin(ctx context.Context, timeout time.Duration) (err error) {
	// Close ends the transaction, after any statement has been cancelled.
	db.tx, err = db.pool.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err == nil && timeout > 0 {
		_, err = db.tx.ExecContext(ctx, "SET LOCAL statement_timeout = "+strconv.FormatInt(serverLimit(timeout), 10))
	}
	if err != nil {
		return err
	}
	// This lets the server notice a killed client. Servers before version 14,
	// and those on Windows, refuse it and do without.
	if _, err = db.tx.ExecContext(ctx, "SAVEPOINT s; SET LOCAL client_connection_check_interval = 500"); err != nil {
		_, err = db.tx.ExecContext(ctx, "ROLLBACK TO s")
	}
	return err
}

func postgresConfig(location string) (*pgx.ConnConfig, error) {
	u, err := parseServerURL("postgres", location)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parse.ConnString = ""
		}
		return nil, fmt.Errorf("%w: %s", ErrURL, strings.TrimPrefix(err.Error(), "cannot parse ``: "))
	}
	if !u.Query().Has("default_query_exec_mode") {
		// A named statement would outlive the command on a pooler's connection.
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "riffle"
	}
	return config, nil
}

// explainPostgres picks the server's refusal out of pgx's list of attempts.
func explainPostgres(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal
	}
	return err
}

// adopt notes a new connection for Close to wait on.
func (db *postgresDatabase) adopt(_ context.Context, conn *pgx.Conn) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.cleanups = append(slices.DeleteFunc(db.cleanups, isClosed), conn.PgConn().CleanupDone())
	return nil
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (db *postgresDatabase) Engine() riffle.Database {
	pool := postgres.FromDB(db.pool)
	if db.tx == nil {
		return pool
	}
	return pool.Tx(db.tx)
}

func (db *postgresDatabase) queryRow(ctx context.Context, query string, args ...any) *sql.Row {
	if db.tx == nil {
		return db.pool.QueryRowContext(ctx, query, args...)
	}
	return db.tx.QueryRowContext(ctx, query, args...)
}

func (*postgresDatabase) Script(statements []string) string { return script(statements, ";") }

// Close waits for pgx, which sends cancel requests in the background.
func (db *postgresDatabase) Close() error {
	if db.tx != nil {
		_ = db.tx.Rollback() // fails if a cancellation has closed the connection
	}
	err := db.pool.Close()
	db.mu.Lock()
	defer db.mu.Unlock()
	deadline := time.After(cancelWait)
	for _, done := range db.cleanups {
		select {
		case <-done:
		case <-deadline:
			return errors.New("PostgreSQL did not confirm that the session has ended")
		}
	}
	return err
}

func (db *postgresDatabase) Normalize(ctx context.Context, columns []riffle.Column, rows [][]any) error {
	columns, err := db.nameCustomArrays(ctx, columns)
	if err != nil {
		return err
	}
	normalizeRows(columns, rows, postgresValues{pgtype.NewMap()}.convert)
	return nil
}

// nameCustomArrays makes text arrays of the array types that pgx knows only by
// number, such as arrays of an enum.
func (db *postgresDatabase) nameCustomArrays(ctx context.Context, columns []riffle.Column) ([]riffle.Column, error) {
	columns = slices.Clone(columns)
	for i, column := range columns {
		oid, err := strconv.ParseUint(column.Type, 10, 32)
		if err != nil {
			continue
		}
		const query = `SELECT EXISTS (SELECT FROM pg_catalog.pg_type WHERE typarray = $1 AND typdelim = ',')`
		var isArray bool
		if err := db.queryRow(ctx, query, oid).Scan(&isArray); err != nil {
			return nil, fmt.Errorf("looking up the type of column %q: %w", column.Name, err)
		}
		if isArray {
			columns[i].Type = "_TEXT"
		}
	}
	return columns, nil
}

type postgresValues struct{ types *pgtype.Map }

func (p postgresValues) convert(columnType string, value any) any {
	switch v := value.(type) {
	case time.Time:
		switch columnType {
		case "DATE":
			return v.Format(dateLayout)
		case "TIMESTAMP":
			return v.Format(wallClockLayout)
		}
		return v.UTC().Format(time.RFC3339Nano)
	case float64:
		if columnType == "FLOAT4" {
			return float32(v)
		}
	case string:
		// Boxes hold commas and are the one type whose arrays use another delimiter.
		if elementType, ok := strings.CutPrefix(columnType, "_"); ok && elementType != "BOX" {
			return p.array(elementType, v)
		}
	}
	switch columnType {
	case "NUMERIC":
		return asDecimal(value)
	case "JSON", "JSONB":
		return asJSON(value)
	case "XML":
		text, _ := asText(value)
		return text
	}
	return value
}

// array turns the text of an array into nested lists.
func (p postgresValues) array(elementType, text string) any {
	var array pgtype.Array[*string]
	if p.types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array) != nil {
		return text
	}
	list := make([]any, len(array.Elements))
	for i, element := range array.Elements {
		if element != nil {
			list[i] = encodable(p.convert(elementType, p.decode(elementType, *element)))
		}
	}
	for depth := len(array.Dims) - 1; depth > 0; depth-- {
		var outer []any
		for inner := range slices.Chunk(list, int(array.Dims[depth].Length)) {
			outer = append(outer, inner)
		}
		list = outer
	}
	return list
}

// decode gives an element of an array the Go type that a column of its type has.
func (p postgresValues) decode(elementType, text string) any {
	switch elementType {
	case "BOOL", "BYTEA", "INT2", "INT4", "INT8", "OID", "FLOAT4", "FLOAT8", "DATE", "TIMESTAMP", "TIMESTAMPTZ":
		t, _ := p.types.TypeForName(strings.ToLower(elementType))
		if value, err := t.Codec.DecodeDatabaseSQLValue(p.types, t.OID, pgtype.TextFormatCode, []byte(text)); err == nil {
			return value
		}
	}
	return text
}

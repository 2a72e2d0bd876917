package main

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"strings"
)

// openLoaded connects to the target's benchmark database, creating and filling
// it unless an earlier run did.
func openLoaded(ctx context.Context, t target, opts options) (*connection, error) {
	name := fmt.Sprintf("riffle_bench_%d", opts.rows)
	dsn := filepath.Join(opts.dir, name+".sqlite")
	if t.server != nil {
		address, err := t.server.Locate(t.server.ServerURL(), name)
		if err != nil {
			return nil, err
		}
		if err := createDatabase(ctx, t, name); err != nil {
			return nil, err
		}
		dsn = address.DSN
	}
	c, err := connect(ctx, t, dsn+t.dsnOptions)
	if err != nil {
		return nil, err
	}
	if _, missing := c.db.ExecContext(ctx, "DELETE FROM load_finished"); missing != nil || opts.reload {
		log.Printf("%s: loading %d rows into %s", t.name, opts.rows, name)
		err = c.load(ctx, opts.rows)
	}
	if err == nil && t.wantsMirror {
		err = c.setMirrors(ctx, opts.mirror)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func createDatabase(ctx context.Context, t target, name string) error {
	server, err := t.server.Open(t.server.ServerURL())
	if err != nil {
		return err
	}
	defer server.Close()
	var exists bool
	if err := server.QueryRowContext(ctx, t.databaseExists, name).Scan(&exists); err != nil || exists {
		return err
	}
	_, err = server.ExecContext(ctx, "CREATE DATABASE "+name)
	return err
}

func (c *connection) load(ctx context.Context, rows int) error {
	const rowsPerInsert = 5000
	if err := c.execute(ctx, "DROP TABLE IF EXISTS load_finished", "DROP TABLE IF EXISTS orders", c.createTable()); err != nil {
		return err
	}
	for first := 1; first <= rows; first += rowsPerInsert {
		if err := c.execute(ctx, c.insert(first, min(first+rowsPerInsert-1, rows), rows)); err != nil {
			return err
		}
	}
	var finish []string
	for _, s := range sortings {
		// Where all the keys descend, an ascending index serves, as most schemas have it.
		finish = append(finish, createIndex(s.index(), s.reversedIf(s.keys[0].descending).String()))
		if s.nullable() && c.expressionIndexes {
			finish = append(finish, createIndex(s.index()+"_for_peer", fmt.Sprintf("COALESCE(%s, '%s'), id", s.keys[0].name, c.nullStandIn())))
		}
	}
	if c.analyze != "" {
		finish = append(finish, c.analyze)
	}
	return c.execute(ctx, append(finish, "CREATE TABLE load_finished (id INTEGER)")...)
}

func (d *dialect) insert(firstID, lastID, rows int) string {
	var values []string
	for id := firstID; id <= lastID; id++ {
		o, shipped := generate(id, rows), "NULL"
		if o.ShippedAt != nil {
			shipped = "'" + o.ShippedAt.Format(d.timeLayout) + "'"
		}
		values = append(values, fmt.Sprintf("(%d,%d,'%s',%d,'%s','%s',%s)",
			o.ID, o.CustomerID, o.Status, o.TotalCents, o.Note, o.CreatedAt.Format(d.timeLayout), shipped))
	}
	return "INSERT INTO orders (" + columns + ") VALUES " + strings.Join(values, ",")
}

// setMirrors adds or drops the mirrored index of each mixed sorting.
func (c *connection) setMirrors(ctx context.Context, wanted bool) error {
	const query = `SELECT COUNT(*) > 0 FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name = ?`
	c.mirrored = wanted
	for _, s := range sortings {
		var exists bool
		err := c.db.QueryRowContext(ctx, query, s.mirrorIndex()).Scan(&exists)
		switch {
		case err == nil && wanted && !exists && s.mixed():
			log.Printf("%s: adding %s", c.name, s.mirrorIndex())
			err = c.execute(ctx, createIndex(s.mirrorIndex(), s.reversedIf(true).String()), c.analyze)
		case err == nil && !wanted && exists:
			err = c.execute(ctx, "DROP INDEX "+s.mirrorIndex()+" ON orders")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func createIndex(name, keys string) string {
	return "CREATE INDEX " + name + " ON orders (" + keys + ")"
}

func (c *connection) execute(ctx context.Context, statements ...string) error {
	for _, text := range statements {
		if _, err := c.db.ExecContext(ctx, text); err != nil {
			return fmt.Errorf("%.60s: %w", text, err)
		}
	}
	return nil
}

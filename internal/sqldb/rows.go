package sqldb

import (
	"database/sql"
	"strings"
	"sync"

	"github.com/riffle-db/riffle/internal/sqlengine"
)

// rows implements [sqlengine.Rows].
type rows struct {
	*sql.Rows
	names []string
	types []sqlengine.ColumnType
	// peek and scan are the destinations of the two readings of each row.
	peek, scan []any
}

var spareRows = sync.Pool{New: func() any { return new(rows) }}

func newRows(result *sql.Rows) *rows {
	r := spareRows.Get().(*rows)
	r.Rows = result
	return r
}

func (r *rows) release() {
	_ = r.Close() // for the paths that already have an error
	clear(r.peek)
	clear(r.scan)
	*r = rows{types: r.types[:0], peek: r.peek[:0], scan: r.scan[:0]}
	spareRows.Put(r)
}

func (r *rows) Names() (_ []string, err error) {
	if r.names == nil {
		r.names, err = r.Columns()
	}
	return r.names, err
}

func (r *rows) Types() ([]sqlengine.ColumnType, error) {
	types, err := r.ColumnTypes()
	r.types = r.types[:0]
	for _, t := range types {
		nullable, known := t.Nullable()
		_, scale, _ := t.DecimalSize()
		r.types = append(r.types, sqlengine.ColumnType{Name: strings.ToUpper(t.DatabaseTypeName()), Nullable: nullable && known, Scale: int(min(scale, 1<<16))})
	}
	return r.types, err
}

// Peek is always called with the same arguments for one result.
func (r *rows) Peek(columns []int, into []sqlengine.Value) error {
	if len(r.peek) == 0 {
		var err error
		if r.peek, err = r.padded(r.peek); err != nil {
			return err
		}
		for i, column := range columns {
			r.peek[column] = (*peeker)(&into[i])
		}
	}
	return r.Rows.Scan(r.peek...)
}

func (r *rows) Scan(dest []any) (err error) {
	if r.scan, err = r.padded(append(r.scan[:0], dest...)); err != nil {
		return err
	}
	return r.Rows.Scan(r.scan...)
}

// padded gives the remaining columns a destination that ignores them.
func (r *rows) padded(dest []any) ([]any, error) {
	names, err := r.Names()
	for len(dest) < len(names) {
		dest = append(dest, ignored{})
	}
	return dest, err
}

// peeker takes the driver's value as it is, with no copy or conversion.
type peeker sqlengine.Value

func (p *peeker) Scan(src any) error {
	(*sqlengine.Value)(p).Set(src)
	return nil
}

type ignored struct{}

func (ignored) Scan(any) error { return nil }

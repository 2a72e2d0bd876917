package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/riffle-db/riffle"
)

// statement returns the SQL. It gives up on a read that is still waiting for a
// terminal or a pipe when ctx ends. A file is read only once.
func (f *queryFlags) statement(ctx context.Context, stdin io.Reader) (string, error) {
	if f.sqlFile == "" {
		return f.sql, nil
	}
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = readStatement(f.sqlFile, stdin, f.limits.StatementLength)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("cannot read --sql-file: %w", err)
		}
		f.sql, f.sqlFile = text, ""
		return text, nil
	}
}

func readStatement(path string, source io.Reader, limit int) (string, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Close() }() // it was only read
		source = file
	}
	decoded := transform.NewReader(source, unicode.BOMOverride(encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, min(int64(limit), math.MaxInt64-1)+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", errors.New("it is not UTF-8; save it as UTF-8, or as UTF-16 with a byte-order mark")
	case len(text) > limit:
		return "", fmt.Errorf("%w: the statement has more than %d bytes", riffle.ErrLimit, limit)
	}
	return string(text), err
}

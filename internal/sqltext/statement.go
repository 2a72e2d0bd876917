package sqltext

import (
	"crypto/sha256"
	"strings"

	"github.com/riffle-db/riffle/internal/engine"
)

// Statement is one read-only SELECT without a limit of its own.
type Statement struct {
	*Query
	Tokens Tokens
	Params Params
	// Lead holds the comments before the statement, where tools put hints and tags.
	Lead string
}

// Parse reads text, and refuses anything but a [Statement].
func (s *Syntax) Parse(text string, maxNesting int) (*Statement, error) {
	ts, err := s.Tokenize(text, maxNesting)
	if err != nil {
		return nil, err
	}
	for ts.At(len(ts)-1).Kind == Semicolon {
		ts = ts[:len(ts)-1]
	}
	if len(ts) == 0 {
		return nil, refuse("it is empty")
	}
	for i := range ts {
		if ts[i].Kind == Semicolon {
			return nil, refuse("the text holds several statements; give one SELECT")
		}
	}
	stmt := &Statement{Tokens: ts, Lead: strings.TrimLeft(ts[0].Gap, " \t\r\n")}
	if stmt.Params, err = numberParams(ts); err != nil {
		return nil, err
	}
	if stmt.Query, err = parseQuery(ts); err != nil {
		return nil, err
	}
	stmt.unbracket()
	return stmt, stmt.checkPageable()
}

// unbracket turns (SELECT …) ORDER BY … into a plain SELECT where that means the same.
func (stmt *Statement) unbracket() {
	for stmt.IsBracketed() {
		outer, inner := stmt.Query, stmt.Arms[0].Nested
		shaped := len(outer.OrderBy)+len(outer.Tail) > 0
		if outer.With != nil && inner.With != nil || shaped && len(inner.OrderBy)+len(inner.Tail) > 0 {
			return
		}
		if shaped {
			inner.OrderBy, inner.OrderText, inner.Tail = outer.OrderBy, outer.OrderText, outer.Tail
		}
		if outer.With != nil {
			inner.With = outer.With
		}
		stmt.Query = inner
	}
}

func (stmt *Statement) checkPageable() error {
	if len(stmt.Arms) == 1 && stmt.Arms[0].Select == nil && stmt.Arms[0].Nested == nil {
		return refuse("it begins with %s; only a SELECT can be paged", stmt.Body[0].Keyword)
	}
	switch first := stmt.Tail.At(0); {
	case first.Kind == 0:
		return nil
	case first.Is("LIMIT", "OFFSET", "FETCH"):
		return refuse("it has its own %s; remove it and give a page size, or move it into a subquery", first.Keyword)
	case first.Is("FOR", "LOCK"):
		return refuse("it locks rows (%.40s); remove that clause", stmt.Tail.String())
	default:
		return refuse("it has %s, so it does more than return rows", first.Keyword)
	}
}

// Identity is a digest of the statement that ignores white space and comments.
func (stmt *Statement) Identity() [32]byte {
	var text []byte
	for i := range stmt.Tokens {
		text = append(append(text, stmt.Tokens[i].Text...), 0)
	}
	return sha256.Sum256(text)
}

func refuse(format string, args ...any) error {
	return engine.Errorf(engine.ErrStatement, format, args...)
}

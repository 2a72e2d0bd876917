package sqlengine

import (
	"errors"

	"github.com/riffle-db/riffle/internal/engine"
)

// stamp is the state of the catalog on which something was decided.
type stamp struct {
	*Stamper
	alone *Statement
	text  string
}

func (ix *pageIndex) takeStamp(s Session, tables []*Table) (*stamp, error) {
	st := &stamp{Stamper: ix.dialect.Stamper(&ix.Layout, tables)}
	st.alone = &ix.ruler.plainStatement(&Block{items: st.Expression}).Statement
	first, err := st.begin(s)
	if err == nil {
		st.text, err = st.Complete(s, first)
	}
	return st, err
}

func (st *stamp) begin(s Session) (first string, err error) {
	err = s.Run(st.alone, nil, EachRow([]any{&first}, nil))
	return first, err
}

// check fails with errRestamped if the catalog has changed.
func (st *stamp) check(s Session) error {
	first, err := st.begin(s)
	return st.finish(s, first, err)
}

// finish is check, given the outcome of selecting the stamper's expression.
func (st *stamp) finish(s Session, first string, err error) error {
	var text string
	if err == nil {
		text, err = st.Complete(s, first)
	}
	if err != nil && (s.ctx.Err() != nil || errors.Is(err, engine.ErrUnavailable)) {
		return err
	}
	if err != nil || text != st.text {
		return errors.Join(errRestamped, err)
	}
	return nil
}

package sqlengine

import (
	"bytes"
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/internal/engine"
)

// keySink keeps the key of the last row.
type keySink struct{ key []byte }

func (s *keySink) Add(_ engine.Row, key []byte) error {
	s.key = append([]byte{}, key...)
	return nil
}

func (s *keySink) Truncate(int) { s.key = nil }

// find looks only among the rows that meet Where. The plan may take for granted that
// the keys which it is given are from such rows.
func (w *Walker) find(ctx context.Context, seek engine.Seek) ([]byte, error) {
	var sink keySink
	seek.Limit = 1
	_, err := w.matching.fetch(ctx, w.db, seek, w.matchingArgs, &sink)
	return sink.key, err
}

// End returns the key of the last row that meets the condition, or nil if none does.
func (w *Walker) End(ctx context.Context) ([]byte, error) {
	return w.find(ctx, engine.Seek{Backward: true})
}

// Run is the rows from one key to another, both included.
type Run struct{ First, Last []byte }

// Next returns a run of about size rows that meet the condition, after a key or with
// nil from the start, and up to end. Its keys are nil if there are no such rows.
func (w *Walker) Next(ctx context.Context, after, end []byte, size int) (run Run, err error) {
	until := engine.Edge{Set: true, Key: end, Inclusive: true}
	if end == nil || bytes.Equal(after, end) {
		return run, nil
	}
	run.First, err = w.find(ctx, engine.Seek{From: engine.Edge{Set: after != nil, Key: after}, Until: until})
	if run.Last = run.First; run.First == nil || err != nil || size == 1 {
		return run, err
	}
	run.Last, err = w.find(ctx, engine.Seek{From: engine.Edge{Set: true, Key: run.First, Inclusive: true}, Skip: size - 1})
	if err == nil && run.Last != nil {
		// Only the database can tell whether that key is past the end.
		run.Last, err = w.find(ctx, engine.Seek{From: engine.Edge{Set: true, Key: run.Last, Inclusive: true}, Until: until})
	}
	if run.Last == nil {
		run.Last = end
	}
	return run, err
}

// Count returns the rows that meet the condition now, after a key or with nil in all.
func (w *Walker) Count(ctx context.Context, after []byte) (rows int64, err error) {
	c, condition := w.Compose(w.Args...), w.Where
	if after != nil {
		from, err := c.position(w.matching.keys, after, false)
		if err != nil {
			return 0, err
		}
		condition = conjunction([]string{from.including(false).chain(), condition})
	}
	err = c.Query(w.Session(ctx), "SELECT count(*) FROM "+w.Written.String()+" WHERE "+condition+" LIMIT 1", EachRow([]any{&rows}, nil))
	return rows, err
}

// Estimate returns the planner's guess at the rows that meet the condition, or 0.
func (w *Walker) Estimate(ctx context.Context) (int64, error) {
	rows, _, err := w.matching.Estimate(ctx, w.db, w.matchingArgs)
	return rows, err
}

// position binds a stored key.
func (c *Composer) position(keys []*Key, key []byte, backward bool) (bounds, error) {
	values, first := make([]Value, len(keys)), len(c.args)
	if err := decodeKey(key, values); err != nil {
		return nil, err
	}
	for i := range values {
		if values[i].Kind == skipped {
			c.Bind(nil)
		} else {
			c.Bind(keys[i].argument(&values[i]))
		}
	}
	return newBounds(keys, values, first, backward), nil
}

// Within is the condition for the rows of a run that meet Where, or for a preview of
// no run, Where alone. c must begin with Args.
func (w *Walker) Within(c *Composer, run Run) (string, error) {
	if run.First == nil {
		return w.Where, nil
	}
	first, err := c.position(w.matching.keys, run.First, false)
	if err != nil {
		return "", err
	}
	last, err := c.position(w.matching.keys, run.Last, true)
	if err != nil {
		return "", err
	}
	var shared []string
	for min(len(first), len(last)) > 1 && sameArgument(c, first[0], last[0]) {
		shared, first, last = append(shared, first[0].equal()), first[1:], last[1:]
	}
	if len(first) == 1 && len(last) == 1 || w.all.traits.ChainsSeek {
		return conjunction(append(shared, first.chain(), last.chain(), w.Where)), nil
	}
	// Each alternative is one range of an index. The two ends may still be equal in
	// their first key, by its collation, so each is also held to the other.
	var ranges []string
	for _, ends := range [][2]bounds{{first, last}, {last, first}} {
		for _, rest := range ends[0][1:].stretches() {
			ranges = append(ranges, conjunction(append(shared, ends[0][0].equal(), rest, ends[1].chain())))
		}
	}
	if above, below := first[:1].beyond(false), last[:1].beyond(false); above+below != "" {
		ranges = append(ranges, conjunction(append(shared, above, below)))
	}
	return conjunction([]string{anyOf(ranges), w.Where}), nil
}

// stretches splits [bounds.chain] into conditions without OR.
func (bs bounds) stretches() (conditions []string) {
	if len(bs) == 0 {
		return []string{""}
	}
	b := bs[0]
	conditions = slices.DeleteFunc([]string{bs[:1].beyond(b.inclusive), b.acrossNull()}, func(c string) bool { return c == "" })
	if len(bs) > 1 || b.null {
		for _, rest := range bs[1:].stretches() {
			conditions = append(conditions, conjunction([]string{b.equal(), rest}))
		}
	}
	return conditions
}

// sameArgument reports that two bounds are surely equal.
func sameArgument(c *Composer, a, b bound) bool {
	_, args := c.Finish(a.param + b.param)
	return a.null == b.null && reflect.DeepEqual(args[0], args[1])
}

// Among is the condition for the rows that [Walker.Lock] gave these keys for. In the
// table itself it finds them wherever they now are in the order. In another, which
// has the same key columns, it finds their copies.
func (w *Walker) Among(c *Composer, keys [][]byte, table *Located) (string, error) {
	var tests, params []string
	var operand string
	unique := w.uniqueKey()
	for _, key := range keys {
		at, err := c.position(w.all.keys, key, false)
		if err != nil {
			return "", err
		}
		if table != w.Located {
			at = slices.DeleteFunc(at, func(b bound) bool { return b.Origin.Unstable })
		} else if unique != nil && !slices.ContainsFunc(at, func(b bound) bool { return b.null && slices.Contains(unique, b.Origin) }) {
			at = slices.DeleteFunc(at, func(b bound) bool { return !slices.Contains(unique, b.Origin) })
		}
		if tests = append(tests, at.at()); len(at) == 1 && !at[0].null && (at[0].Codec.Compare == nil || at[0].Codec.TakesList) {
			operand, params = at[0].Sort(), append(params, at[0].param)
		}
	}
	condition := anyOf(tests)
	if len(params) == len(keys) {
		condition = operand + " IN (" + strings.Join(params, ", ") + ")"
	}
	return strings.ReplaceAll(condition, w.Written.String()+".", table.Written.String()+"."), nil
}

// anyOf nests its ORs evenly, since engines limit the depth of an expression.
func anyOf(conditions []string) string {
	if half := len(conditions) / 2; half > 0 {
		return "(" + anyOf(conditions[:half]) + " OR " + anyOf(conditions[half:]) + ")"
	}
	return "(" + conditions[0] + ")"
}

// Locking is the template of [Walker.Lock] for a condition.
func (w *Walker) Locking(condition string, extra []string) string {
	return w.all.block.selectWith(" ", extra, "", []string{condition}) + w.all.traits.AllRows + w.Dialect.Bulk().Lock + w.all.version
}

// Lock locks the rows of a run that meet Where, and calls visit with the key of each
// and the values of the extra columns. They are valid only during the call.
func (w *Walker) Lock(s Session, run Run, extra []string, visit func(key []byte, values []Value) error) error {
	c := w.Compose(w.Args...)
	within, err := w.Within(c, run)
	if err != nil {
		return err
	}
	r, err := w.all.newRun(s.ctx, s.db, nil)
	if err != nil {
		return err
	}
	defer r.release()
	columns, values := make([]int, len(extra)), make([]Value, len(extra))
	for i := range columns {
		columns[i] = r.block.width + i
	}
	return c.Query(s, w.Locking(within, extra), func(rows Rows) error {
		for rows.Next() {
			if err := cmp.Or(r.readKey(rows, r.readColumns), rows.Peek(columns, values)); err != nil {
				return err
			}
			if err := visit(r.key, values); err != nil {
				return err
			}
		}
		return nil
	})
}

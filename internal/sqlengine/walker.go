package sqlengine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/internal/engine"
	"github.com/riffle-db/riffle/internal/sqltext"
)

// WalkSpec names the rows of a table that bulk work is to change.
type WalkSpec struct {
	// Set, if not empty, is as in UPDATE. It shares Args with Where, and comes first.
	Set, Where string
	Args       []any
	// OrderBy, if not empty, lists columns. Order is as in [engine.Spec].
	OrderBy, Order string
}

// Walker cuts the rows that meet a condition into runs of a unique order, and spells
// the conditions for them. Its keys are those of a cursor.
type Walker struct {
	*Located
	// Set and Where are templates that take Args.
	Set, Where string
	Args       []any
	// Steady means that whether a row meets Where depends on that row alone.
	Steady bool
	// Identity is a digest of Set and Where that ignores layout.
	Identity [32]byte

	// matching selects the keys of the rows that meet Where, with these arguments,
	// and all those of every row.
	matching, all *plan
	matchingArgs  []any
}

// Walk plans the walk.
func (t *Located) Walk(ctx context.Context, spec WalkSpec) (*Walker, error) {
	s, traits := t.Session(ctx), t.Dialect.Traits()
	stmt, err := parseChange(traits, spec.Set, spec.Where)
	if err != nil {
		return nil, err
	}
	w := &Walker{Located: t, Identity: stmt.Identity()}
	sel := stmt.Arms[0].Select
	if w.Where = sel.Where.Template(); spec.Set != "" {
		w.Set = sel.Head.Template()
	}
	if w.Args, err = stmt.Params.Bind(spec.Args); err != nil {
		return nil, err
	}
	if err := w.plan(s, spec); err != nil {
		return nil, err
	}
	effectOf, err := t.Dialect.Effects(s, slices.Collect(sel.Where.Calls()))
	if err != nil {
		return nil, err
	}
	// A function that the engine does not call volatile may still read other rows.
	w.Steady = !slices.ContainsFunc(sel.Where, func(t sqltext.Token) bool { return t.Is("SELECT", "TABLE") || t.Kind == sqltext.Variable })
	for call := range sel.Where.Calls() {
		w.Steady = w.Steady && effectOf(call)&Volatile == 0 && slices.Contains(plainCalls, call.Name)
	}
	if spec.Set != "" {
		return w, w.checkTargets(sel.Head)
	}
	return w, nil
}

// plainCalls are words before a bracket that are known to depend on nothing else.
var plainCalls = []string{"in", "and", "or", "not", "between", "coalesce", "cast", "date", "lower", "upper", "year", "length", "mod", "abs"}

// parseChange reads the two clauses within one statement, which numbers their parameters.
func parseChange(t *Traits, set, where string) (*sqltext.Statement, error) {
	clauses := []string{"1", ""}
	for i, text := range []string{set, where} {
		if i == 0 && text == "" {
			continue
		}
		ts, err := t.Tokenize(text, maxNesting)
		if err != nil {
			return nil, err
		}
		if len(ts) == 0 {
			return nil, engine.Errorf(engine.ErrStatement, "the %s is empty; to mean every row, write 1 = 1", []string{"assignment", "condition"}[i])
		}
		for j, token := range ts.Outer() {
			if token.Is("WHERE", "RETURNING", "ORDER", "LIMIT", "GROUP", "UNION", "SET") || token.Is("FROM") && !ts.At(j-1).Is("DISTINCT") {
				return nil, engine.Errorf(engine.ErrStatement, "%q has %s in it; give only what follows %s", text, token.Keyword, []string{"SET", "WHERE"}[i])
			}
		}
		clauses[i] = ts.String()
	}
	return t.Parse("SELECT "+clauses[0]+" FROM riffle_table WHERE ("+clauses[1]+")", maxNesting+1)
}

func (w *Walker) plan(s Session, spec WalkSpec) (err error) {
	traits := w.Dialect.Traits()
	catalog, err := w.Catalog(s)
	if err != nil {
		return err
	} else if catalog == nil {
		return engine.Errorf(engine.ErrStatement, "there is no table %s in %s", w.Table, w.Schema)
	}
	from, order := "SELECT 1 AS riffle_one FROM "+w.Written.String(), ""
	if spec.OrderBy != "" {
		keys, err := parseKeys(traits, spec.OrderBy)
		if err != nil {
			return engine.Errorf(engine.ErrStatement, "%q is not a list of columns with their directions", spec.OrderBy)
		}
		order = " ORDER BY " + spellKeys(keys, traits, func(name string) string { return w.Written.String() + "." + traits.Quote(name) })
	}
	w.all, err = newPlan(s, w.Dialect, engine.Spec{Text: from + order, MaxNesting: maxNesting, Order: spec.Order})
	if errors.Is(err, engine.ErrNotUnique) {
		return engine.Errorf(engine.ErrNotUnique, "%s is not a table with a primary key or a unique index on NOT NULL columns, so no place in it can be kept", w.Table)
	} else if err != nil {
		return err
	}
	// A condition that rules out NULLs can shorten the order, unless IS TRUE hides that.
	for _, where := range []string{w.Where, w.Where + " IS TRUE"} {
		text, numbers := traits.Expand(from + " WHERE " + where + " ORDER BY " + spellOrder(w.all.keys, traits))
		w.matching = &plan{dialect: w.Dialect, spec: engine.Spec{Text: text, MaxNesting: maxNesting + 1}, keepsHeld: true}
		if err := w.matching.make(s); err != nil {
			return err
		}
		w.matchingArgs = pick(w.Args, numbers)
		if w.sameKeys() {
			return nil
		}
	}
	return engine.Errorf(engine.ErrStatement, "the condition changes the order %s", w.OrderText())
}

func spellOrder(keys []*Key, t *Traits) string {
	var terms []string
	for _, key := range keys {
		if key.onlyForNulls == nil {
			terms = append(terms, key.SQL+direction(key.Desc, key.NullsFirst, t))
		}
	}
	return strings.Join(terms, ", ")
}

func (w *Walker) sameKeys() bool {
	return slices.EqualFunc(w.matching.keys, w.all.keys, func(a, b *Key) bool {
		return a.Origin.Name == b.Origin.Name && a.Desc == b.Desc && a.Codec.Name == b.Codec.Name
	})
}

// checkTargets refuses an assignment that could move a row within the order.
func (w *Walker) checkTargets(set sqltext.Tokens) error {
	traits := w.Dialect.Traits()
	for _, assignment := range set.List() {
		equals := slices.IndexFunc(assignment, func(t sqltext.Token) bool { return t.IsOperator("=") || t.IsOperator(":=") || t.IsOperator("==") })
		if equals < 1 {
			return engine.Errorf(engine.ErrStatement, "%q is not an assignment, such as a = 1", assignment.String())
		}
		for i := range assignment[:equals] {
			name := traits.Fold(&assignment[i])
			for _, key := range w.all.keys {
				if traits.FoldStored(key.Origin.Name) == name || slices.Contains(key.Origin.Synonyms, name) {
					return engine.Errorf(engine.ErrStatement, "it sets %s, by which the table is walked, so a row could be met twice or never", key.Origin.Name)
				}
			}
		}
	}
	return nil
}

// Order is [engine.Plan.Order].
func (w *Walker) Order() []byte { return w.all.Order() }

// OrderText spells the order for people.
func (w *Walker) OrderText() string { return w.all.OrderText() }

// Keys lists the columns of the order, but for a rowid that only completes it.
func (w *Walker) Keys() (columns []*Column) {
	for _, key := range w.all.keys {
		if !key.Origin.Unstable {
			columns = append(columns, key.Origin)
		}
	}
	return columns
}

// UniqueKey names the columns of the table's best unique index within the order.
func (w *Walker) UniqueKey() (names []string) {
	keys := w.Keys()
	if len(keys) == 0 {
		return nil
	}
	if index := keys[0].Table.uniqueWithin(w.all.traits, keys); index != nil {
		for _, part := range index.Parts[:index.Unique] {
			names = append(names, part.Column.Name)
		}
	}
	return names
}

// keySink keeps the key of the last row.
type keySink struct{ key []byte }

func (s *keySink) Add(_ engine.Row, key []byte) error {
	s.key = append([]byte{}, key...)
	return nil
}

func (s *keySink) Truncate(int) { s.key = nil }

func (w *Walker) find(ctx context.Context, p *plan, args []any, seek engine.Seek) ([]byte, error) {
	var sink keySink
	seek.Limit = 1
	_, err := p.fetch(ctx, w.db, seek, args, &sink)
	return sink.key, err
}

// End returns the table's last key, or nil if it is empty.
func (w *Walker) End(ctx context.Context) ([]byte, error) {
	return w.find(ctx, w.all, nil, engine.Seek{Backward: true})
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
	run.First, err = w.find(ctx, w.matching, w.matchingArgs, engine.Seek{From: engine.Edge{Set: after != nil, Key: after}, Until: until})
	if run.Last = run.First; run.First == nil || err != nil || size == 1 {
		return run, err
	}
	run.Last, err = w.find(ctx, w.matching, w.matchingArgs, engine.Seek{From: engine.Edge{Set: true, Key: run.First, Inclusive: true}, Skip: size - 1})
	if err == nil && run.Last != nil {
		// Only the database can tell whether that key is past the end.
		run.Last, err = w.find(ctx, w.all, nil, engine.Seek{From: engine.Edge{Set: true, Key: run.Last, Inclusive: true}, Until: until})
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
	// Not every engine seeks on a chain. All do on the keys that the two ends share,
	// and on a range of the next.
	var conditions []string
	i := 0
	for ; i < min(len(first), len(last))-1 && sameArgument(c, first[i], last[i]); i++ {
		conditions = append(conditions, first[i].equal())
	}
	if a, b := first[i], last[i]; !a.null && !b.null {
		conditions = append(conditions, bounds{a}.beyond(true), bounds{b}.beyond(true))
		if i == len(first)-1 && i == len(last)-1 {
			return conjunction(append(conditions, w.Where)), nil
		}
	}
	return conjunction(append(conditions, first[i:].chain(), last[i:].chain(), w.Where)), nil
}

// sameArgument reports that two bounds are surely equal.
func sameArgument(c *Composer, a, b bound) bool {
	_, args := c.Finish(a.param + b.param)
	return a.null == b.null && reflect.DeepEqual(args[0], args[1])
}

// Among is the condition for the rows with these keys, in the table or in another
// that has the same key columns.
func (w *Walker) Among(c *Composer, keys [][]byte, table *Located) (string, error) {
	var tests, params []string
	for _, key := range keys {
		at, err := c.position(w.all.keys, key, false)
		if err != nil {
			return "", err
		}
		if tests = append(tests, at.at()); len(at) == 1 && !at[0].null && (at[0].Codec.Compare == nil || at[0].Codec.TakesList) {
			params = append(params, at[0].param)
		}
	}
	condition := anyOf(tests)
	if len(params) == len(keys) {
		condition = w.all.keys[0].Sort() + " IN (" + strings.Join(params, ", ") + ")"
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

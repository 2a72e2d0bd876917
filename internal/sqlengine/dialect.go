package sqlengine

import "github.com/riffle-db/riffle/internal/sqltext"

// Engine is a kind of SQL server. Engines are compared with ==.
type Engine interface {
	// Dialect asks the server for its version and settings.
	Dialect(Session) (Dialect, error)

	// Classify returns engine.ErrUnavailable, engine.ErrStatement if the server
	// found fault with the SQL, engine.ErrArguments if with a value, or nil.
	Classify(error) error
}

// Dialect is all that one server knows and the others do not.
type Dialect interface {
	Traits() *Traits

	// FixParams may set the Cast of the statement's parameters, so that they keep
	// their types wherever they are copied.
	FixParams(s Session, stmt *sqltext.Statement) error

	// Table reads the catalog. It returns nil if it has nothing on that name.
	Table(s Session, from *sqltext.From) (*Table, error)

	// Effects returns a function that tells what each of these calls does.
	Effects(s Session, calls []sqltext.Call) (func(sqltext.Call) Effect, error)

	// SetCodecs gives each key its Codec. probe selects no rows; its last
	// columns are the keys, named by [KeyAlias].
	SetCodecs(s Session, keys []*Key, probe string, args []any) error

	// NotNullGuard returns a condition that fails once the table, which the
	// statement knows by name, may hold a NULL in one of the columns. It returns
	// "" if the keys' Codec.Fits sees to that.
	NotNullGuard(name string, columns []*Column) string

	// Spell writes the statement for a page, as a template.
	Spell(*Draft) string

	// Estimate asks the planner how many rows a SELECT yields, if it can tell.
	// plain means that the SELECT only joins and filters.
	Estimate(s Session, query string, args []any, plain bool) (rows int64, ok bool, err error)

	// IsBinary reports whether the bytes of a column of this type are not text.
	IsBinary(typeName string) bool
}

// Traits are the facts of a dialect that shared code asks about.
type Traits struct {
	sqltext.Syntax

	// AllRows, if not empty, is the clause without which a session may cut a result short.
	AllRows string
	// NullsLargest puts NULLs last in an ascending order.
	NullsLargest bool
	// AliasesInExpressions lets a term of ORDER BY compute with an output name.
	AliasesInExpressions bool
	// CollatedAliases lets COLLATE follow an output name or ordinal in ORDER BY.
	CollatedAliases bool
	// UsingKeepsPlace leaves the shared columns of a join where the left table
	// has them, rather than first.
	UsingKeepsPlace bool
	// AlwaysRecursive lets the entries of any WITH clause see themselves and each other.
	AlwaysRecursive bool
	// CountsRefuseNull means that a window function refuses a NULL count even
	// when no row is asked for.
	CountsRefuseNull bool
	// CommaJoinsInTurn gives a comma in FROM the same precedence as JOIN.
	CommaJoinsInTurn bool
	// KeepsNamesInSubqueries means that * gives a subquery's names unchanged.
	KeepsNamesInSubqueries bool
	// DistinctAsGroup respells DISTINCT as GROUP BY, so that the columns that Riffle
	// adds neither split its rows nor keep an index from serving it.
	DistinctAsGroup bool
	// GroupsExpressions lets the select list compute with a grouped expression.
	GroupsExpressions bool
	// HasGrouping reports the GROUPING function.
	HasGrouping bool
	// NoReverseMixedRanges means that a range of an index with both ascending and
	// descending parts is read backward only when the order names one part.
	NoReverseMixedRanges bool
	// NoNullRangeOnExpressions means that IS NULL keeps an index on an expression
	// from seeking.
	NoNullRangeOnExpressions bool
	// NoPartialSort means that an index is of no use to an order that it serves
	// only in part.
	NoPartialSort bool
	// DeferFrom is the skip from which a deferred join repays its planning and its
	// second lookup.
	DeferFrom int
	// SortedWidth, if not zero, is how many bytes of a text key a sort is sure to
	// look at unless [Draft.Width] asks for more.
	SortedWidth int
}

// Effect is what a function does beyond mapping values to a value.
type Effect uint8

// The effects. Volatile covers randomness and the clock.
const (
	Volatile Effect = 1 << iota
	Aggregates
	ReturnsSet
	// OneRow is known of a function that returns no set, and matters in FROM.
	OneRow
	windowed
)

// Table is a table or view in the catalog.
type Table struct {
	// Qualified names the table in SQL wherever it stands.
	Qualified string
	Columns   []*Column
	// Indexes has the primary key first. They are unknown for a View.
	Indexes []*Index
	View    bool
	// Virtual marks a table whose columns can depend on the filter, as a search rank does.
	Virtual bool
	// Schema is set by the dialects that need it.
	Schema string
	// NullableKey is a primary key of one column that allows NULLs.
	NullableKey *Column

	// from is where the statement first names it.
	from *sqltext.From
}

// Column is a column of a [Table].
type Column struct {
	Table *Table
	Name  string
	// Synonyms are further names for it, folded.
	Synonyms []string
	// Type is the dialect's own note of the type.
	Type string
	// Domain is equal for columns that compare with no conversion of type or
	// collation.
	Domain  string
	NotNull bool
	// Hidden columns are not part of *.
	Hidden bool
	// Loose means that different values can equal one constant of another type.
	Loose bool
	// Generated marks a column whose index can serve the expression that defines it.
	Generated bool
	// Mixed is as in [Key].
	Mixed bool
	// Collation is set where a set operation's order takes it from any arm.
	Collation string
	// Unstable marks a row number that maintenance may change: the last resort
	// for making an order unique.
	Unstable bool
}

// Index is an index, or the order in which a table is stored.
type Index struct {
	Name string
	// Parts includes what the engine appends to find the row.
	Parts []IndexPart
	// Unique is how many leading parts no two rows share unless one is NULL, or 0
	// if the index proves nothing of the kind.
	Unique  int
	Primary bool
	// Ordered means that the index holds every row and can be read in order.
	Ordered bool
}

// IndexPart is one key of an [Index].
type IndexPart struct {
	// Column is nil for an expression, a prefix or another collation.
	Column           *Column
	Desc, NullsFirst bool
}

// Op is a comparison.
type Op string

// The comparisons of a seek.
const (
	Equal   Op = "="
	Less    Op = "<"
	AtMost  Op = "<="
	Greater Op = ">"
	AtLeast Op = ">="
)

// Codec carries one sort key from a row, through a cursor, back into a
// comparison, exactly. Only Name is required. Its functions never see NULL.
type Codec struct {
	// Name stands for the form of the stored values. Cursors depend on it.
	Name string
	// Sort replaces the key in ORDER BY and in comparisons.
	Sort string
	// Read is an extra column to take the value from.
	Read string
	// ReadSorts means that Read sorts as the key does, so that the key itself need
	// not be selected.
	ReadSorts bool
	// Splits means that Read can differ for keys that are equal.
	Splits bool
	// Store turns what the driver gave into the value to keep: an Int, Uint,
	// Float, Text or Bytes. Values of a kind other than Float and Text must
	// differ only if the keys do.
	Store func(*Value) error
	// Bind returns the argument for a stored value.
	Bind func(*Value) any
	// Compare writes a comparison with the parameter param, or "" if it can never
	// hold. The text may depend on the value only through Shape; with a Shape, it
	// is not used for the user's own values.
	Compare func(op Op, param string, shape int) string
	Shape   func(*Value) int
	// IsNull and NotNull replace the usual tests.
	IsNull, NotNull string
	// Guard is a condition that fails once the codec is out of date.
	Guard string
	// Fits reports whether the key's column in a result looks as planned. If it
	// does not, the catalog is asked.
	Fits func(ColumnType) bool
	// Positional means that values compare by a position that users do not know.
	Positional bool
	// Long marks text that may exceed [Traits.SortedWidth].
	Long bool
}

// Key is one term of the resolved order.
type Key struct {
	// SQL is the expression, as a template that can stand as an operand.
	SQL string
	// Label names the key for people.
	Label            string
	Desc, NullsFirst bool
	Nullable         bool
	// Origin is the catalog's column, if the key is one.
	Origin *Column
	// IsColumn reports that SQL is a reference, not a computation.
	IsColumn bool
	// Mixed means that the values come from columns that may differ in type.
	Mixed bool
	// Dynamic means that it is computed from a parameter, whose type it may follow.
	Dynamic bool
	// Keyless means that nothing but this Unstable column tells rows apart.
	Keyless bool
	Codec   Codec

	attr *attr
	// onlyForNulls lists earlier keys that make this one needless unless one of
	// them is NULL.
	onlyForNulls []int
	// sortColumn and readColumn are positions in the result.
	sortColumn, readColumn int
	// unselected means that the result holds only Codec.Read.
	unselected bool
}

// Sort returns the expression to order and compare by.
func (k *Key) Sort() string {
	if k.Codec.Sort != "" {
		return k.Codec.Sort
	}
	return k.SQL
}

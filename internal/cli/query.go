package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/connect"
)

const databaseVariable = "RIFFLE_DB"

// queryFlags are the flags of every command that runs the user's statement.
type queryFlags struct {
	url            string
	sql, sqlFile   string
	arguments      arguments
	uniqueBy       []string
	size           int
	limits         riffle.Limits
	connectTimeout time.Duration
}

func newQueryFlags(size int) queryFlags {
	limits := riffle.DefaultLimits()
	limits.PageSize = 0 // every request gives its size
	return queryFlags{size: size, connectTimeout: 5 * time.Second, limits: limits}
}

func (f *queryFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.url, "db", "", "`URL` of the database: postgres://..., mysql://... or sqlite:PATH (default $"+databaseVariable+")")
	flags.StringVar(&f.sql, "sql", "", "`TEXT` of a SELECT, without LIMIT or OFFSET")
	flags.StringVar(&f.sqlFile, "sql-file", "", "read the SELECT from `FILE`, or from standard input for -")
	f.arguments.register(flags)
	flags.StringSliceVar(&f.uniqueBy, "unique-by", nil, "`COLUMNS` that tell rows apart, where no key proves it, as in a view")
	flags.Var((*count)(&f.size), "size", "rows in a page")
	complete(cmd, "db", completeURL)
	complete(cmd, "sql-file", fileNames)
	complete(cmd, "size", oneOf("10", "20", "100", "1000"))
}

// registerLimits is apart from register so that help lists the limits last.
func (f *queryFlags) registerLimits(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var((*duration)(&f.limits.Timeout), "timeout", "time allowed for a page")
	flags.Var((*duration)(&f.connectTimeout), "connect-timeout", "time allowed to reach a server")
	flags.Var((*count)(&f.limits.MaxPageSize), "max-size", "largest --size")
	flags.Var((*count)(&f.limits.CursorLength), "max-cursor-length", "longest cursor, in bytes")
	flags.Var((*count)(&f.limits.StatementLength), "max-statement-length", "longest statement, in bytes")
	flags.Var((*count)(&f.limits.Nesting), "max-nesting", "deepest nesting of brackets in the statement")
	complete(cmd, "timeout", oneOf("5s", "30s", "5m"))
	complete(cmd, "connect-timeout", oneOf("1s", "5s", "30s"))
}

// completeURL offers the schemes, and then for sqlite: the files.
func completeURL(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	const unfinished = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	path, isFile := strings.CutPrefix(typed, "sqlite:")
	if !isFile {
		return slices.DeleteFunc(connect.Prefixes(), func(p string) bool { return !strings.HasPrefix(p, typed) }), unfinished
	}
	directory, start := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(directory, ".")) // nothing to offer if it fails
	var urls []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, start) {
			if entry.IsDir() {
				name += "/"
			}
			urls = append(urls, "sqlite:"+directory+name)
		}
	}
	return urls, unfinished
}

// check finds the mistakes that show without a file or a database, and fills in
// the defaults that depend on other settings.
func (f *queryFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if !given("db") {
		f.url = os.Getenv(databaseVariable)
	}
	if !given("size") {
		f.size = min(f.size, f.limits.MaxPageSize)
	}
	for i, column := range f.uniqueBy {
		f.uniqueBy[i] = strings.TrimSpace(column)
	}
	switch {
	case f.url == "":
		return usagef("no database; give --db URL or set %s", databaseVariable)
	case given("sql") && given("sql-file"):
		return usagef("--sql and --sql-file conflict; give one of them")
	case strings.TrimSpace(f.sql) == "" && f.sqlFile == "":
		return usagef("no statement; give --sql TEXT or --sql-file FILE")
	case given("unique-by") && (len(f.uniqueBy) == 0 || slices.Contains(f.uniqueBy, "")):
		return usagef("--unique-by has an empty column name")
	case f.size > f.limits.MaxPageSize:
		return usagef("--size %d is above the limit of %d; ask for fewer rows or raise --max-size", f.size, f.limits.MaxPageSize)
	}
	return nil
}

// preparedQuery is the user's statement, ready to run with its arguments.
type preparedQuery struct {
	*riffle.Query[[]any]
	db   connect.Database
	args []any
}

// withQuery connects, prepares the statement, calls use and disconnects. The
// server itself ends any statement that outlasts serverTimeout, unless it is zero.
func (f *queryFlags) withQuery(cmd *cobra.Command, key []byte, serverTimeout time.Duration, use func(preparedQuery) error) (err error) {
	ctx := cmd.Context()
	statement, err := f.statement(ctx, cmd.InOrStdin())
	if err != nil {
		return err
	}
	db, err := connect.Open(ctx, f.url, connect.Options{ConnectTimeout: f.connectTimeout, StatementTimeout: serverTimeout})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	pager, err := riffle.New(db.Engine(), riffle.WithKey(key), riffle.WithLimits(f.limits))
	if err != nil {
		return err
	}
	query, err := riffle.Prepare[[]any](ctx, pager, statement, riffle.UniqueBy(f.uniqueBy...))
	if err != nil {
		return err
	}
	args, err := f.arguments.bind(cmd, db)
	if err != nil {
		return err
	}
	return use(preparedQuery{query, db, args})
}

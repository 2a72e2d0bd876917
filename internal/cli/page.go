package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/pagejson"
)

// pageFormat is one value of --format.
type pageFormat struct {
	// check refuses columns that the format cannot show, before a page is read.
	check func([]riffle.Column) error
	write func(*cobra.Command, []riffle.Column, *riffle.Page[[]any]) error
}

var pageFormats = map[string]pageFormat{
	"table": {func([]riffle.Column) error { return nil }, writeTablePage},
	"json":  {pagejson.CheckColumns, writeJSONPage},
}

type pageCommand struct {
	queryFlags
	request riffle.Request
	format  string
}

func newPageCommand() *cobra.Command {
	p := &pageCommand{queryFlags: newQueryFlags(riffle.DefaultLimits().PageSize)}
	cmd := &cobra.Command{
		Use:   "page",
		Short: "Print one page of a SELECT",
		Long: `Print one page of a SELECT, with cursors for the next and previous pages.

To move on, repeat the command with the cursor it gave. A cursor fits only the
statement, arguments and scope that made it. It is sealed with $` + keyVariable + `,
or else with a private key file that is made on first use.`,
		Example: `  # The first page, and then the one after it
  export RIFFLE_DB=sqlite:shop.db
  riffle page --sql 'SELECT * FROM orders ORDER BY created_at DESC'
  riffle page --sql 'SELECT * FROM orders ORDER BY created_at DESC' --after CURSOR

  # Parameters, in the engine's own placeholders
  riffle page --db postgres://app@localhost/shop --format json \
    --sql 'SELECT id, total FROM orders WHERE status = $1 ORDER BY total' --arg paid

  # The last five rows of a view, which has no key of its own
  riffle page --sql 'SELECT * FROM open_orders ORDER BY total' --unique-by id --last --size 5`,
		Args: noArguments,
		RunE: action(p.run),
	}
	p.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&p.request.After, "after", "", "give the rows that follow `CURSOR`")
	flags.StringVar(&p.request.Before, "before", "", "give the rows that precede `CURSOR`")
	flags.BoolVar(&p.request.Last, "last", false, "give the final rows")
	flags.StringVar(&p.request.Scope, "scope", "", "bind cursors to `TEXT`, such as a user id")
	flags.StringVar(&p.format, "format", "table", "`FORMAT` of the output: table or json")
	flags.Var((*duration)(&p.limits.CursorAge), "cursor-age", "oldest cursor to accept")
	p.registerLimits(cmd)
	complete(cmd, "format", oneOf(slices.Sorted(maps.Keys(pageFormats))...))
	complete(cmd, "cursor-age", oneOf("1h", "24h", "168h"))
	return cmd
}

func (p *pageCommand) run(cmd *cobra.Command) error {
	format, known := pageFormats[p.format]
	if !known {
		return usagef("--format must be table or json, not %q", p.format)
	}
	if err := cmp.Or(p.checkPosition(cmd), p.check(cmd)); err != nil {
		return err
	}
	key, err := storedKey()
	if err != nil {
		return err
	}
	p.request.Size = p.size
	return p.withQuery(cmd, key, p.limits.Timeout, func(query preparedQuery) error {
		if err := format.check(query.Columns()); err != nil {
			return err
		}
		page, err := query.Page(cmd.Context(), p.request, query.args...)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), p.limits.Timeout)
		defer cancel()
		if err := query.db.Normalize(ctx, query.Columns(), page.Rows); err != nil {
			return err
		}
		return format.write(cmd, query.Columns(), page)
	})
}

// checkPosition refuses an empty cursor, which the library takes for the first
// page: a script that passes one has run off the end of its walk.
func (p *pageCommand) checkPosition(cmd *cobra.Command) error {
	var given []string
	for _, name := range []string{"after", "before"} {
		if flag := cmd.Flag(name); flag.Changed {
			if flag.Value.String() == "" {
				return usagef("--%s is empty; give it a cursor, or leave it out for the first page", name)
			}
			given = append(given, "--"+name)
		}
	}
	if p.request.Last {
		given = append(given, "--last")
	}
	if len(given) > 1 {
		return usagef("%s conflict; give one of them", strings.Join(given, " and "))
	}
	return nil
}

func writeJSONPage(cmd *cobra.Command, columns []riffle.Column, page *riffle.Page[[]any]) error {
	return pagejson.Write(cmd.OutOrStdout(), columns, page)
}

func writeTablePage(cmd *cobra.Command, columns []riffle.Column, page *riffle.Page[[]any]) error {
	if err := writeTable(cmd.OutOrStdout(), columns, page.Rows); err != nil {
		return err
	}
	cmd.PrintErrf("\n%s\n", counted(len(page.Rows), "row"))
	if page.HasPrev {
		cmd.PrintErrln("prev: --before", page.Prev)
	}
	if page.HasNext {
		cmd.PrintErrln("next: --after", page.Next)
	}
	return nil
}

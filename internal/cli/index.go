package cli

import "github.com/spf13/cobra"

func newIndexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "index",
		Short: "Build and look after page indexes, for quick jumps and exact totals",
		Long: `A page index counts the rows of one table in one order. With it, page N, the exact
total and the page of a given row cost about the same at any depth. Queries find
a fitting index by themselves.

It lives in the table's database: a few side tables, and triggers that log each
change of a key. Folding moves the log into the counts. Answers are exact whether
or not anyone folds, but a long log slows them.`,
		Example: `  riffle index build  --table orders --order 'status, created_at DESC'
  riffle index status --table orders
  riffle index fold   --table orders`,
		Args: cobra.NoArgs,
		RunE: action((*cobra.Command).Help),
	}
	cmd.AddCommand(newIndexBuildCommand(), newIndexStatusCommand(), newIndexFoldCommand(), newIndexCheckCommand(), newIndexDropCommand())
	return cmd
}

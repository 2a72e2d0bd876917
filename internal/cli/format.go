package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/riffle-db/riffle/internal/pagejson"
)

// formatFlag is --format.
type formatFlag string

const (
	formatTable formatFlag = "table"
	formatJSON  formatFlag = "json"
)

func (f *formatFlag) register(cmd *cobra.Command) {
	*f = formatTable
	cmd.Flags().Var(f, "format", "`FORMAT` of the output: table or json")
	complete(cmd, "format", oneOf(string(formatJSON), string(formatTable)))
}

func (f *formatFlag) Type() string   { return "FORMAT" }
func (f *formatFlag) String() string { return string(*f) }

func (f *formatFlag) Set(text string) error {
	if *f = formatFlag(text); *f != formatTable && *f != formatJSON {
		return errors.New("it must be table or json")
	}
	return nil
}

// writeJSON writes value as one line.
func writeJSON(w io.Writer, value any) error {
	text, err := pagejson.Value(value)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", text)
	}
	return err
}

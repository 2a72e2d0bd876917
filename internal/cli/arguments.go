package cli

import (
	"database/sql"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/riffle-db/riffle/internal/connect"
)

type argumentKind int

const (
	inferred argumentKind = iota
	alwaysText
	null
)

// argument is the value of one parameter, as it was typed.
type argument struct {
	name, text string
	kind       argumentKind
}

// arguments holds the values of several flags in the order they were given.
type arguments []argument

func (a *arguments) register(flags *pflag.FlagSet) {
	flags.Var(argumentFlag{a, inferred, false}, "arg", "`VALUE` of the next parameter; give it once for each")
	flags.Var(argumentFlag{a, alwaysText, false}, "arg-text", "like --arg, but `VALUE` stays text on SQLite even if it is a number")
	flags.VarPF(argumentFlag{a, null, false}, "arg-null", "", "NULL for the next parameter").NoOptDefVal = "true"
	flags.Var(argumentFlag{a, inferred, true}, "param", "`NAME=VALUE` of a named parameter")
	flags.Var(argumentFlag{a, alwaysText, true}, "param-text", "like --param, but `NAME=VALUE` stays text on SQLite")
	flags.Var(argumentFlag{a, null, true}, "param-null", "NULL for the parameter `NAME`")
}

// bind returns the arguments as a query on db takes them.
func (a arguments) bind(cmd *cobra.Command, db connect.Database) ([]any, error) {
	values := make([]any, len(a))
	for i, arg := range a {
		switch arg.kind {
		case inferred:
			value, warning, err := db.Argument(cmd.Context(), arg.text)
			if err != nil {
				return nil, err
			}
			if warning != "" {
				cmd.PrintErrln("note:", warning)
			}
			values[i] = value
		case alwaysText:
			values[i] = arg.text
		case null:
		}
		if arg.name != "" {
			values[i] = sql.Named(arg.name, values[i])
		}
	}
	return values, nil
}

// argumentFlag adds an argument of one kind each time it is given.
type argumentFlag struct {
	list  *arguments
	kind  argumentKind
	named bool
}

func (f argumentFlag) String() string { return "" }

// Type is spelled for pflag, whose help shows no value for a "bool", and for
// cobra, which offers a flag again if it is an "Array".
func (f argumentFlag) Type() string {
	if f.kind == null && !f.named {
		return "bool"
	}
	return "stringArray"
}

func (f argumentFlag) Set(text string) error {
	arg := argument{text: text, kind: f.kind}
	if f.named {
		name, value, hasValue := strings.Cut(text, "=")
		arg.name, arg.text = strings.TrimLeft(name, ":@$"), value
		switch {
		case f.kind == null && (arg.name == "" || hasValue):
			return errors.New("it must be a name alone")
		case f.kind != null && (arg.name == "" || !hasValue):
			return errors.New("it must be NAME=VALUE")
		}
	} else if f.kind == null && text != "true" {
		return errors.New("it takes no value")
	}
	*f.list = append(*f.list, arg)
	return nil
}

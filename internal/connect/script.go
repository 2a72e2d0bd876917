package connect

import "strings"

// script ends each statement with delimiter.
func script(statements []string, delimiter string) string {
	var b strings.Builder
	for _, statement := range statements {
		b.WriteString(strings.TrimSpace(statement) + delimiter + "\n")
	}
	return b.String()
}

package cli

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellQuote makes text one word for a POSIX shell.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

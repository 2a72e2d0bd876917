package cli

import (
	"strings"
	"testing"
)

func TestStatementEncodings(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8":           "'ü'",
		"UTF-8 with mark": "\xef\xbb\xbf'ü'",
		"UTF-16LE":        "\xff\xfe'\x00\xfc\x00'\x00",
		"UTF-16BE":        "\xfe\xff\x00'\x00\xfc\x00'",
	} {
		if got, err := readStatement("-", strings.NewReader(saved), 100); err != nil || got != "'ü'" {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	if got, err := readStatement("-", strings.NewReader("'\xfc'"), 100); err == nil {
		t.Errorf("Latin-1 was read as %q, want a refusal", got)
	}
}

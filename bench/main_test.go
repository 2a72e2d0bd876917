package main

import (
	"io"
	"testing"
)

// TestContendersAgree runs the whole benchmark on a small table. It fails if
// Riffle or a hand-written form returns a wrong page.
func TestContendersAgree(t *testing.T) {
	opts, err := parseFlags([]string{"-rows=10000", "-rounds=1", "-budget=50ms", "-mirror", "-reload", "-v", "-dir", t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	for _, opts.jumps = range []bool{false, true} {
		if err := run(t.Context(), opts, io.Discard); err != nil {
			t.Fatal(err)
		}
		opts.reload = false
	}
}

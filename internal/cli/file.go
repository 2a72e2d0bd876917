package cli

import (
	"io"
	"os"

	"github.com/riffle-db/riffle/internal/wholefile"
)

// writePrivateFile is [wholefile.Write] for a file that only its owner can read.
func writePrivateFile(path string, write func(io.Writer) error, place func(draft, path string) error) error {
	return wholefile.Write(path, 0o600, func(file *os.File) error { return write(file) }, place)
}

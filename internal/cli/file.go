package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writePrivateFile writes a whole file that only its owner can read, and then puts
// it at path with place: [os.Rename], or [os.Link] to replace nothing.
func writePrivateFile(path string, write func(io.Writer) error, place func(draft, path string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".riffle-*")
	if err != nil {
		return err
	}
	if err = errors.Join(write(draft), draft.Sync(), draft.Close()); err == nil {
		err = place(draft.Name(), path)
	}
	if left := os.Remove(draft.Name()); !errors.Is(left, fs.ErrNotExist) {
		return errors.Join(err, left)
	}
	return err
}

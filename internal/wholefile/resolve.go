package wholefile

import (
	"os"
	"path/filepath"
)

// Resolve returns the absolute path, without links, of the file that the system would
// open or create for path. [filepath.Abs] would take ".." out of a linked folder by
// its name, and reach another file.
func Resolve(path string) string {
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) && filepath.VolumeName(path) == "" {
		path = here + string(filepath.Separator) + path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	folder, name := filepath.Split(path)
	if target, err := filepath.EvalSymlinks(folder); err == nil {
		return filepath.Join(target, name)
	}
	return path
}

package wholefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestResolveLeavesALinkedFolderAsTheSystemDoes(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	release, link := filepath.Join(root, "releases", "7"), filepath.Join(root, "current")
	err = errors.Join(err, os.MkdirAll(release, 0o700), os.Symlink(release, link), os.WriteFile(filepath.Join(root, "releases", "old"), nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(link)
	for _, name := range []string{"old", "new"} {
		want := filepath.Join(root, "releases", name)
		for _, path := range []string{"../" + name, link + "/../" + name} {
			if got := Resolve(path); got != want {
				t.Errorf("Resolve(%q) = %q, want %q", path, got, want)
			}
		}
	}
}

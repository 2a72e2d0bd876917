package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestRacersShareOneKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "riffle", "key")
	keys := make([][]byte, 16)
	var racers sync.WaitGroup
	for i := range keys {
		racers.Go(func() {
			var err error
			if keys[i], err = keyFromFile(path); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	for _, key := range keys {
		if !bytes.Equal(key, keys[0]) {
			t.Fatalf("got the keys %s and %s", keys[0], key)
		}
	}
	if files, err := os.ReadDir(filepath.Dir(path)); err != nil || len(files) != 1 {
		t.Errorf("got the files %v (%v), want the key alone", files, err)
	}
}

package sqlengine

import (
	"errors"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/riffle-db/riffle/internal/engine"
)

func encode(t testing.TB, values []Value) (key []byte) {
	for i := range values {
		var err error
		if key, err = appendValue(key, &values[i]); err != nil {
			t.Fatal(err)
		}
	}
	return key
}

func TestKeysKeepKindAndContent(t *testing.T) {
	want := []any{nil, int64(math.MinInt64), uint64(math.MaxUint64), math.Inf(-1), "", "a\x00\xff", []byte{}, []byte{0}}
	values := make([]Value, len(want))
	for i := range values {
		values[i].Set(want[i])
	}
	if err := decodeKey(encode(t, values), values); err != nil {
		t.Fatal(err)
	}
	for i := range values {
		if diff := cmp.Diff(want[i], values[i].Any()); diff != "" {
			t.Error(diff)
		}
	}
}

// FuzzDecodeKey covers the parts of a cursor that a plan reads.
func FuzzDecodeKey(f *testing.F) {
	f.Add([]byte{byte(Int), 3, byte(Text), 1, 'a'})
	f.Add([]byte("\x01abcd\x00efgh"))
	f.Fuzz(func(t *testing.T, key []byte) {
		values := make([]Value, 2)
		err := decodeKey(key, values)
		if err == nil {
			err = decodeKey(encode(t, values), values)
			if err != nil {
				t.Fatalf("a decoded key does not encode: %v", err)
			}
		} else if !errors.Is(err, engine.ErrCursor) {
			t.Fatalf("untyped error %v", err)
		}
		if record, err := parseOrderRecord(string(key)); err == nil && record != nil {
			if err := record.restore(new(order), nil); (err == nil) != (record.added == "") {
				t.Fatalf("restoring %q from no candidates: %v", record.added, err)
			}
		}
	})
}

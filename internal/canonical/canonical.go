// Package canonical turns Go values into bytes for hashing. Values that a
// database would take for the same, such as int(1) and a pointer to int64(1),
// give the same bytes, in any process. Cursors depend on this encoding.
package canonical

import (
	"database/sql/driver"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
)

// maxDepth stops values that contain themselves.
const maxDepth = 64

// Append appends the encoding of v to dst. No encoding is a prefix of another.
func Append(dst []byte, v any) ([]byte, error) {
	// The usual arguments are handled here, so that dst can stay on the stack.
	switch v := v.(type) {
	case string:
		return AppendText(dst, v), nil
	case int:
		return appendInt(dst, int64(v)), nil
	case int64:
		return appendInt(dst, v), nil
	}
	encoded, err := appendValue(nil, reflect.ValueOf(v), 0)
	return append(dst, encoded...), err
}

// AppendText is [Append] for a string.
func AppendText(dst []byte, s string) []byte {
	return append(appendLength(dst, 's', len(s)), s...)
}

func appendLength(dst []byte, tag byte, n int) []byte {
	return binary.AppendVarint(append(dst, tag), int64(n))
}

func appendInt(dst []byte, n int64) []byte { return binary.AppendVarint(append(dst, 'i'), n) }

func appendValue(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	if depth > maxDepth {
		return nil, errors.New("the value is nested too deeply")
	}
	if !v.IsValid() || slices.Contains(nilable, v.Kind()) && v.IsNil() {
		return append(dst, 'n'), nil
	}
	if v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer && v.Elem().Type() == reflect.TypeFor[time.Time]() {
		return appendValue(dst, v.Elem(), depth+1)
	}
	if v.CanInterface() {
		switch x := v.Interface().(type) {
		case time.Time:
			return appendInt(appendInt(append(dst, 't'), x.Unix()), int64(x.Nanosecond())), nil
		case driver.Valuer:
			plain, err := x.Value()
			if err != nil {
				return nil, err
			}
			return appendValue(dst, reflect.ValueOf(plain), depth+1)
		case encoding.TextMarshaler:
			if v.Kind() == reflect.Struct || v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct {
				text, err := x.MarshalText()
				return AppendText(dst, string(text)), err
			}
		}
	}
	return appendByKind(dst, v, depth+1)
}

var nilable = []reflect.Kind{reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map}

func appendByKind(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return appendValue(dst, v.Elem(), depth)
	case kind == reflect.String:
		return AppendText(dst, v.String()), nil
	case kind == reflect.Bool && v.Bool():
		return append(dst, 'T'), nil
	case kind == reflect.Bool:
		return append(dst, 'F'), nil
	case v.CanInt():
		return appendInt(dst, v.Int()), nil
	case v.CanUint():
		if n := v.Uint(); n <= math.MaxInt64 {
			return appendInt(dst, int64(n)), nil
		}
		return binary.AppendUvarint(append(dst, 'u'), v.Uint()), nil
	case v.CanFloat():
		return binary.AppendUvarint(append(dst, 'f'), math.Float64bits(v.Float())), nil
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return append(appendLength(dst, 'b', v.Len()), v.Bytes()...), nil
	case kind == reflect.Slice || kind == reflect.Array:
		return appendParts(dst, v.Len(), v.Index, depth)
	case kind == reflect.Struct:
		return appendParts(dst, v.NumField(), v.Field, depth)
	case kind == reflect.Map:
		var entries []string
		for key, value := range v.Seq2() {
			entry, err := appendParts(nil, 2, func(i int) reflect.Value { return [...]reflect.Value{key, value}[i] }, depth)
			if err != nil {
				return nil, err
			}
			entries = append(entries, string(entry))
		}
		slices.Sort(entries)
		return appendByKind(append(dst, 'm'), reflect.ValueOf(entries), depth)
	}
	return nil, fmt.Errorf("a %v is not a value that a database takes", v.Type())
}

func appendParts(dst []byte, n int, part func(int) reflect.Value, depth int) (_ []byte, err error) {
	dst = appendLength(dst, 'l', n)
	for i := 0; i < n && err == nil; i++ {
		dst, err = appendValue(dst, part(i), depth)
	}
	return dst, err
}

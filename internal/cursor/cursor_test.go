package cursor

import (
	"bytes"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/riffle-db/riffle/internal/engine"
)

var (
	secret   = bytes.Repeat([]byte("k"), MinSecret)
	issued   = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	position = Position{Binding: Binding{1, 2, 3}, Order: []byte("order"), Side: JustAfter, Key: []byte("private key value")}
)

func newCodec(t testing.TB, secrets ...[]byte) *Codec {
	t.Helper()
	c, err := NewCodec(secrets, time.Hour, 1000)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func seal(t testing.TB, c *Codec) string {
	t.Helper()
	token, err := c.Seal(position, issued)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestRoundTripIsOpaqueAndURLSafe(t *testing.T) {
	c := newCodec(t, secret)
	token := seal(t, c)
	got, err := c.Open(token, position.Binding, issued.Add(time.Hour))
	if diff := cmp.Diff(position, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	raw, _ := encoding.DecodeString(token)
	if url.QueryEscape(token) != token || bytes.Contains(raw, []byte("private")) || seal(t, c) == token {
		t.Errorf("%s is not URL-safe, secret and unrepeated", token)
	}
}

func TestEveryEditIsRejected(t *testing.T) {
	c := newCodec(t, secret)
	token := seal(t, c)
	edits := []string{token + "A", token + "\n", token + "=", " " + token, token[:9] + "\r\n" + token[9:]}
	for i := range token {
		edits = append(edits, token[:i])
		for _, other := range "AB_" {
			edits = append(edits, token[:i]+string(other)+token[i+1:])
		}
	}
	for _, edit := range edits {
		if _, err := c.Open(edit, position.Binding, issued); edit != token && !errors.Is(err, engine.ErrCursor) {
			t.Errorf("%q: got %v", edit, err)
		}
	}
}

func TestReasonsForRejection(t *testing.T) {
	c, newer := newCodec(t, secret), bytes.Repeat([]byte("n"), MinSecret)
	token := seal(t, c)
	open := func(c *Codec, token string, binding Binding, age time.Duration) error {
		_, err := c.Open(token, binding, issued.Add(age))
		return err
	}
	_, sealErr := c.Seal(Position{Key: make([]byte, 1000)}, issued)
	for name, outcome := range map[string][2]error{
		"rotated key":   {open(newCodec(t, newer, secret), token, position.Binding, 0), nil},
		"retired key":   {open(newCodec(t, newer), token, position.Binding, 0), errForged},
		"expired":       {open(c, token, position.Binding, time.Hour+time.Millisecond), ErrExpired},
		"foreign":       {open(c, token, Binding{}, 0), ErrForeign},
		"oversized":     {open(c, strings.Repeat("A", 1001), position.Binding, 0), engine.ErrLimit},
		"oversized key": {sealErr, engine.ErrLimit},
	} {
		if !errors.Is(outcome[0], outcome[1]) {
			t.Errorf("%s: got %v, want %v", name, outcome[0], outcome[1])
		}
	}
}

func TestBindingGoesByValue(t *testing.T) {
	bind := func(scope string, args ...any) Binding {
		binding, err := Bind([32]byte{}, scope, args)
		if err != nil {
			t.Fatal(err)
		}
		return binding
	}
	type status string
	same := [][2]Binding{
		{bind("", 1, "a"), bind("", new(uint8(1)), status("a"))},
		{bind("", issued), bind("", new(issued.In(time.FixedZone("", 3600))))},
		{bind("", []int{1, 2}), bind("", []any{int64(1), int32(2)})},
		{bind("", nil), bind("", (*int)(nil))},
		{bind("", map[string]int{"a": 1, "b": 2, "c": 3}), bind("", map[string]int{"c": 3, "b": 2, "a": 1})},
	}
	for i, pair := range same {
		if pair[0] != pair[1] {
			t.Errorf("pair %d differs", i)
		}
	}
	seen := map[Binding]int{}
	for i, binding := range []Binding{
		bind(""), bind("a"), bind("", "a"), bind("", "a", ""), bind("", "", "a"), bind("", []byte("a")), bind("", nil), bind("", 1), bind("", "1"),
		bind("", true), bind("", false), bind("", 1.0), bind("", []int{1}), bind("", issued), bind("", issued.Add(1)), bind("", uint64(1<<63)),
	} {
		if j, ok := seen[binding]; ok {
			t.Errorf("requests %d and %d share a binding", j, i)
		}
		seen[binding] = i
	}
	loop := []any{nil}
	loop[0] = loop
	for _, arg := range []any{loop, func() {}} {
		if _, err := Bind([32]byte{}, "", []any{arg}); !errors.Is(err, engine.ErrArguments) {
			t.Errorf("a %T: got %v", arg, err)
		}
	}
}

// FuzzOpen feeds the decoder both tokens and, past the cipher, payloads.
func FuzzOpen(f *testing.F) {
	c := newCodec(f, secret)
	f.Add(seal(f, c))
	f.Add(string(position.Binding[:]) + "\x00\x80\x80\x80\x80\x80\x70\x01ok")
	f.Fuzz(func(t *testing.T, input string) {
		got, err := c.Open(input, position.Binding, issued)
		if err == nil && !cmp.Equal(got, position) || err != nil && !errors.Is(err, engine.ErrCursor) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if _, err := c.accept([]byte(input), position.Binding, issued); err != nil && !errors.Is(err, engine.ErrCursor) {
			t.Fatalf("as a payload: untyped error %v", err)
		}
	})
}

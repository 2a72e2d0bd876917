package cursor

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var span = Span{Binding: Binding{1, 2, 3}, Order: []byte("order"), After: []byte("private key"), Through: []byte("end")}

func TestSpansRoundTrip(t *testing.T) {
	c := newCodec(t, secret)
	for _, want := range []Span{span, {}, {Empty: true}, {Order: []byte("o"), After: []byte{}}, {Order: []byte("o"), Through: make([]byte, 1<<20)}} {
		got, err := c.OpenSpan(c.SealSpan(want), want.Binding)
		if err != nil || !cmp.Equal(got, want) {
			t.Errorf("got %.80v, %v; want %.80v", got, err, want)
		}
	}
}

func TestSpanVersion1StaysReadable(t *testing.T) {
	const text = "cm5nAaFpkF6w9_5zrx9YhJcUel171YHzC6WXBIlwU6C6bJnPU_QHF4Fg7ezzh4aeiQNA--raD-cWrvQ-MUTH1Kh986jGhKL97FR3Xp-UUQVu7k0"
	got, err := newCodec(t, secret).OpenSpan(text, span.Binding)
	if diff := cmp.Diff(span, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestSpansThatAreTurnedAway(t *testing.T) {
	c := newCodec(t, secret)
	text := c.SealSpan(span)
	bad := []string{text + "A", text + "=", seal(t, c), encoding.EncodeToString(c.SealFile([]byte(spanHeader), span.Binding[:]))}
	for i := range text {
		bad = append(bad, text[:i], text[:i]+"A"+text[i+1:], text[:i]+"_"+text[i+1:])
	}
	for _, edit := range bad {
		if _, err := c.OpenSpan(edit, span.Binding); edit != text && !errors.Is(err, ErrSpan) {
			t.Errorf("%q: got %v", edit, err)
		}
	}
	if _, err := c.OpenSpan(text, Binding{}); !errors.Is(err, ErrSpanForeign) {
		t.Errorf("another binding: got %v", err)
	}
	newer := encoding.EncodeToString(c.SealFile([]byte(spanMagic+"\x02"), nil))
	if _, err := c.OpenSpan(newer, span.Binding); !errors.Is(err, ErrSpan) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer version: got %v", err)
	}
}

package tally

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func evenSpans(n int) []Span {
	spans := make([]Span, n)
	for i := range spans {
		spans[i] = Span{int64(i), 10}
	}
	return spans
}

func TestEditsKeepSpansAndBoundChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tally, nextMark := New(nil).With(evenSpans(2000)), int64(2000)
	for range 500 {
		spans := tally.Spans()
		switch at := random.IntN(len(spans)); random.IntN(3) {
		case 0:
			spans[at].Rows -= 15
		case 1:
			spans = slices.Delete(spans, at+1, min(at+1+random.IntN(300), len(spans)))
		default:
			for range random.IntN(300) {
				spans, nextMark = slices.Insert(spans, at+1, Span{nextMark, 7}), nextMark+1
			}
		}
		tally = tally.With(spans)
		var stored []Span
		for i, chunk := range tally.Chunks() {
			if n := len(chunk.Spans); n > largestChunk || n < smallestChunk && i < len(tally.Chunks())-1 {
				t.Fatalf("chunk %d has %d spans", i, n)
			}
			decoded, err := Decode(chunk.ID, chunk.Encode())
			if err != nil {
				t.Fatal(err)
			}
			stored = append(stored, decoded.Spans...)
		}
		if !slices.Equal(stored, spans) {
			t.Fatalf("stored %v, want %v", stored, spans)
		}
	}
}

func TestOneChangeRewritesOneChunk(t *testing.T) {
	before := New(nil).With(evenSpans(10_000))
	spans := before.Spans()
	spans[5000].Rows++
	after := before.With(spans)
	if added, removed := len(after.Without(before)), len(before.Without(after)); added != 1 || removed != 1 {
		t.Errorf("added %d chunks and removed %d, want 1 and 1", added, removed)
	}
	if after.Start(5000) != 50_000 || after.Start(5001) != 50_011 || after.Total() != 100_001 {
		t.Errorf("starts %d and %d, total %d", after.Start(5000), after.Start(5001), after.Total())
	}
}

func TestNearest(t *testing.T) {
	tally := New(nil).With(evenSpans(3))
	for rank, want := range map[int64]int{-5: 0, 4: 0, 6: 1, 20: 2, 26: 3, 1 << 60: 3} {
		if got := tally.Nearest(rank); got != want {
			t.Errorf("Nearest(%d) = %d, want %d", rank, got, want)
		}
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	for _, text := range []string{"", "!", "AA", "gA", "AIA"} {
		if _, err := Decode(2, text); !errors.Is(err, ErrDamaged) {
			t.Errorf("Decode(%q): %v", text, err)
		}
	}
}

// Package tally holds the counts of a page index: how many rows lie between one
// mark and the next. It knows marks by number only, so it never compares a key.
//
// The counts are stored in chunks that never change. A fold writes anew only the
// chunks that it touched, and a reader loads only those that it has not seen.
package tally

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
)

// Span is the rows from a mark up to the next. The first span has the mark 0,
// which stands before every key. Rows can be negative while the deletion of a row
// is folded and its insertion is not.
type Span struct{ Mark, Rows int64 }

// Chunk is a run of spans. No two different chunks have the same ID.
type Chunk struct {
	ID    int64
	Spans []Span
}

// The bounds on the spans in a chunk. Only the last may have fewer.
const (
	smallestChunk = 32
	largestChunk  = 256
)

// NewID returns a positive number that has never been used.
func NewID() int64 { return 2 + rand.Int64N(1<<62) }

// Encode returns the stored form of the spans: base64 of two varints for each.
func (c *Chunk) Encode() string {
	var data []byte
	for _, span := range c.Spans {
		data = binary.AppendVarint(binary.AppendVarint(data, span.Mark), span.Rows)
	}
	return base64.RawStdEncoding.EncodeToString(data)
}

// ErrDamaged reports a chunk that [Chunk.Encode] did not write.
var ErrDamaged = errors.New("its counts are damaged")

// Decode reverses [Chunk.Encode].
func Decode(id int64, text string) (*Chunk, error) {
	data, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil || len(data) == 0 {
		return nil, ErrDamaged
	}
	chunk := &Chunk{ID: id, Spans: make([]Span, 0, len(data)/3)}
	for len(data) > 0 {
		mark, n := binary.Varint(data)
		rows, m := binary.Varint(data[max(n, 0):])
		if n <= 0 || m <= 0 {
			return nil, ErrDamaged
		}
		chunk.Spans, data = append(chunk.Spans, Span{mark, rows}), data[n+m:]
	}
	return chunk, nil
}

// Tally is all the spans of an index, in the order of their marks. It never changes.
type Tally struct {
	chunks []*Chunk
	marks  []int64
	// starts has one more entry than marks: the total.
	starts []int64
}

// New joins chunks.
func New(chunks []*Chunk) *Tally {
	size := 0
	for _, chunk := range chunks {
		size += len(chunk.Spans)
	}
	t := &Tally{chunks: chunks, marks: make([]int64, 0, size), starts: make([]int64, 1, size+1)}
	for _, chunk := range chunks {
		for _, span := range chunk.Spans {
			t.marks, t.starts = append(t.marks, span.Mark), append(t.starts, t.Total()+span.Rows)
		}
	}
	return t
}

// Chunks returns what [New] was given. Do not change it.
func (t *Tally) Chunks() []*Chunk { return t.chunks }

// Len returns the number of spans.
func (t *Tally) Len() int { return len(t.marks) }

// Mark returns the mark with which span i begins.
func (t *Tally) Mark(i int) int64 { return t.marks[i] }

// Start returns the rows before span i. It accepts Len.
func (t *Tally) Start(i int) int64 { return t.starts[i] }

// Total returns the rows in all spans.
func (t *Tally) Total() int64 { return t.starts[len(t.starts)-1] }

// Find returns the span that begins with mark, or -1.
func (t *Tally) Find(mark int64) int { return slices.Index(t.marks, mark) }

// Nearest returns the i from 0 to Len whose Start is closest to rank. Negative
// spans can make it miss.
func (t *Tally) Nearest(rank int64) int {
	i, _ := slices.BinarySearch(t.starts, rank)
	if i == len(t.starts) || i > 0 && rank-t.starts[i-1] < t.starts[i]-rank {
		return i - 1
	}
	return i
}

// Spans returns a copy of the spans, to change and hand to [Tally.With].
func (t *Tally) Spans() []Span {
	spans := make([]Span, 0, t.Len())
	for _, chunk := range t.chunks {
		spans = append(spans, chunk.Spans...)
	}
	return spans
}

// With returns a tally of spans that shares with t the chunks that are unchanged.
func (t *Tally) With(spans []Span) *Tally {
	old := make(map[int64]*Chunk, len(t.chunks))
	for _, chunk := range t.chunks {
		old[chunk.Spans[0].Mark] = chunk
	}
	var chunks []*Chunk
	for len(spans) > 0 {
		if was := old[spans[0].Mark]; was != nil && len(was.Spans) <= len(spans) && slices.Equal(was.Spans, spans[:len(was.Spans)]) &&
			(len(was.Spans) == len(spans) || old[spans[len(was.Spans)].Mark] != nil) {
			chunks, spans = append(chunks, was), spans[len(was.Spans):]
			continue
		}
		end := min(smallestChunk, len(spans))
		for end < len(spans) && old[spans[end].Mark] == nil {
			end++
		}
		pieces := (end + largestChunk - 1) / largestChunk
		for i := range pieces {
			chunks = append(chunks, &Chunk{NewID(), slices.Clone(spans[i*end/pieces : (i+1)*end/pieces])})
		}
		spans = spans[end:]
	}
	return New(chunks)
}

// Without returns the chunks of t that other lacks.
func (t *Tally) Without(other *Tally) []*Chunk {
	shared := make(map[int64]bool, len(other.chunks))
	for _, chunk := range other.chunks {
		shared[chunk.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(t.chunks), func(chunk *Chunk) bool { return shared[chunk.ID] })
}

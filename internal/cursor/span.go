package cursor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/riffle-db/riffle/internal/engine"
)

// The text of a span is the unpadded URL base64 of what [Codec.SealFile] makes under
// a header of spanMagic and a version byte. In version 1 the content is
//
//	binding (16) | empty (1) | order | after | through
//
// where each of the last three is a uvarint, 0 if it is absent and else one more
// than its length, and then its bytes.
const (
	spanMagic  = "rng"
	spanHeader = spanMagic + "\x01"
)

// The reasons for turning away a span.
var (
	ErrSpan        = errors.New("invalid range or checkpoint")
	ErrSpanForeign = fmt.Errorf("%w: it belongs to another query, other arguments or another scope", ErrSpan)

	errSpanMalformed = fmt.Errorf("%w: it is cut short, edited or not from a Riffle walk", ErrSpan)
)

// Span is a stretch of a result: the rows after one key, up to and including
// another. A nil key is that end of the result.
type Span struct {
	Binding Binding
	// Order is nil only if both keys are.
	Order          []byte
	After, Through []byte
	// Empty marks a span that holds no row, whatever is written.
	Empty bool
}

// SealSpan encodes s. Unlike a cursor, the text has no age and may have any length.
func (c *Codec) SealSpan(s Span) string {
	content := append(s.Binding[:], 0)
	if s.Empty {
		content[len(s.Binding)] = 1
	}
	for _, field := range [...][]byte{s.Order, s.After, s.Through} {
		if field == nil {
			content = append(content, 0)
		} else {
			content = append(binary.AppendUvarint(content, uint64(len(field))+1), field...)
		}
	}
	return encoding.EncodeToString(c.SealFile([]byte(spanHeader), content))
}

// OpenSpan decodes a text that must have the given binding.
func (c *Codec) OpenSpan(text string, binding Binding) (Span, error) {
	sealed, err := encoding.DecodeString(text)
	switch {
	case err != nil || len(sealed) < len(spanHeader) || !bytes.HasPrefix(sealed, []byte(spanMagic)):
		return Span{}, errSpanMalformed
	case !bytes.HasPrefix(sealed, []byte(spanHeader)):
		return Span{}, engine.Errorf(ErrSpan, "it has format version %d, which this version of Riffle cannot read", sealed[len(spanMagic)])
	}
	content, err := c.OpenFile([]byte(spanHeader), sealed)
	if err != nil {
		return Span{}, engine.Errorf(ErrSpan, "it is damaged, cut short or made with another cursor key")
	}
	s, ok := decodeSpan(content)
	switch {
	case !ok:
		return Span{}, errSpanMalformed
	case s.Binding != binding:
		return Span{}, ErrSpanForeign
	}
	return s, nil
}

func decodeSpan(content []byte) (s Span, ok bool) {
	if len(content) <= len(s.Binding) {
		return s, false
	}
	s.Binding, s.Empty = Binding(content), content[len(s.Binding)] != 0
	content = content[len(s.Binding)+1:]
	for _, field := range [...]*[]byte{&s.Order, &s.After, &s.Through} {
		size, n := binary.Uvarint(content)
		if n <= 0 || size > uint64(len(content[n:]))+1 {
			return s, false
		}
		if content = content[n:]; size > 0 {
			*field, content = content[:size-1], content[size-1:]
		}
	}
	return s, len(content) == 0
}

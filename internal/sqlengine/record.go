package sqlengine

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/riffle-db/riffle/internal/engine"
)

// digestSize is enough to tell apart the columns of one statement.
const digestSize = 4

// orderRecord is the resolved order as cursors store it:
//
//	terms of ORDER BY used (uvarint) | added keys | digest of all keys and codecs (4)
//
// Each added key is the digest of its id (4) and a byte of flags.
type orderRecord struct {
	terms int
	added string
}

const (
	recordDesc = 1 << iota
	recordNullsFirst
)

var errOrderGone = engine.Errorf(engine.ErrSchemaChanged, "a sort key has changed since this cursor was made; start again from the first page")

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:digestSize])
}

func (k *Key) record() string {
	var flags byte
	if k.Desc {
		flags |= recordDesc
	}
	if k.NullsFirst {
		flags |= recordNullsFirst
	}
	return digest(k.attr.id) + string([]byte{flags})
}

// record needs the keys' codecs.
func (o *order) record() string {
	record, all := string(binary.AppendUvarint(nil, uint64(o.terms))), ""
	for i, key := range o.keys {
		if i >= len(o.keys)-o.added {
			record += key.record()
		}
		all += key.record() + key.Codec.Name + "\x00"
	}
	return record + digest(all)
}

// parseOrderRecord returns nil for an empty record.
func parseOrderRecord(record string) (*orderRecord, error) {
	if record == "" {
		return nil, nil
	}
	terms, n := binary.Uvarint([]byte(record))
	if n <= 0 || terms > 1<<20 || len(record) < n+digestSize || (len(record)-n-digestSize)%(digestSize+1) != 0 {
		return nil, errBadKey
	}
	return &orderRecord{int(terms), record[n : len(record)-digestSize]}, nil
}

// restore appends the recorded keys to o.
func (r *orderRecord) restore(o *order, candidates []*attr) error {
	for added := r.added; added != ""; added = added[digestSize+1:] {
		i := slices.IndexFunc(candidates, func(a *attr) bool { return digest(a.id) == added[:digestSize] })
		if i < 0 {
			return errOrderGone
		}
		flags := added[digestSize]
		o.append(candidates[i], flags&recordDesc != 0, flags&recordNullsFirst != 0)
	}
	return nil
}

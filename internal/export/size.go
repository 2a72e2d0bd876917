package export

import (
	"math/bits"
	"sync"
)

const (
	// firstRows is the size of a batch until the width of the rows is known, and
	// growth how much larger than the last the next may be.
	firstRows = 128
	growth    = 8
	mostRows  = 16384

	// A batch aims at mostBytes of text, or at its worker's share of allBytes.
	mostBytes  = 2 << 20
	allBytes   = 4 << 20
	leastBytes = 64 << 10
	// overshoot is how many times its aim a batch may reach before it is given up.
	overshoot = 2
)

// batchSize keeps batches within their memory and their time. Sizes are powers of
// two, since each is a statement of its own. It is safe for concurrent use.
type batchSize struct {
	bytes int

	mu         sync.Mutex
	next, most int
}

func newBatchSize(workers int) *batchSize {
	return &batchSize{bytes: max(min(mostBytes, allBytes/workers), leastBytes), next: firstRows, most: mostRows}
}

func (s *batchSize) rows() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next
}

// saw learns from the text of so many rows.
func (s *batchSize) saw(rows, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(min(s.bytes/max(bytes/rows, 1), rows*growth))
}

// timedOut learns from a batch that took too long, and reports whether a smaller one
// is worth trying.
func (s *batchSize) timedOut(rows int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.most = min(s.most, max(rows/2, firstRows))
	s.set(rows / growth)
	return rows > firstRows
}

func (s *batchSize) set(rows int) {
	s.next = 1 << (bits.Len(uint(min(max(rows, 1), s.most))) - 1)
}

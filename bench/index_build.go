package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

var (
	buildTimeGoal = atMost(3)
	// sizeGoal is in percent.
	sizeGoal = atMost(1)
)

// measureBuilds builds every page index of orders anew.
func (s *indexSuite) measureBuilds(ctx context.Context) error {
	fmt.Fprintln(s.out, "\nBuilding, once each, beside the ordinary index of the same keys. The heap is Go's, with its garbage.")
	printHeader(s.out, "Order", "Rows", "CREATE INDEX", "Build", buildTimeGoal.title("÷ CREATE INDEX"), "Peak heap, MB",
		"Ordinary index, MB", "Page index, MB", sizeGoal.title("Percent"))
	for _, c := range s.both() {
		c.pageIndexes = nil
		if err := c.dropPageIndexes(ctx, "orders"); err != nil {
			return err
		}
		// These come first, since on some engines a change to the table makes a page index stale.
		creations := make([]*result, len(sortings))
		for i, by := range sortings {
			var err error
			if creations[i], err = c.timeCreateIndex(ctx, by); err != nil {
				return err
			}
		}
		for i, by := range sortings {
			if err := s.measureBuild(ctx, c, by, creations[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *indexSuite) measureBuild(ctx context.Context, c *connection, by sorting, creation *result) error {
	peakHeap := watchHeap()
	start := time.Now()
	index, err := c.buildPageIndex(ctx, "orders", by)
	build, heap := &result{time: time.Since(start)}, peakHeap()
	if err != nil {
		return err
	}
	status, err := index.Status(ctx)
	if err != nil {
		return err
	}
	var ordinary int64
	if err := c.value(ctx, fmt.Sprintf(c.indexBytes, by.index()), &ordinary); err != nil {
		return err
	}
	isLarge, own := c == s.large, status.Bytes+status.LogBytes
	percent := 100 * float64(own) / float64(ordinary)
	printRow(s.out, by.name, fmt.Sprint(c.data.rows), timeCell(creation), timeCell(build), buildTimeGoal.onlyIf(isLarge).cell(build, creation),
		megabytes(heap), megabytes(ordinary), megabytes(own), threeDigits(percent)+sizeGoal.onlyIf(isLarge).verdict(percent))
	return nil
}

// timeCreateIndex creates and drops a copy of a sorting's ordinary index.
func (c *connection) timeCreateIndex(ctx context.Context, by sorting) (*result, error) {
	const name = "orders_copy"
	drop := fmt.Sprintf(c.dropIndex, name)
	_ = c.execute(ctx, drop) // It is there only if a run was interrupted.
	start := time.Now()
	if err := c.execute(ctx, createIndex("orders", name, by.indexKeys())); err != nil {
		return nil, err
	}
	creation := &result{time: time.Since(start)}
	return creation, c.execute(ctx, drop)
}

// watchHeap samples the heap until peak is called.
func watchHeap() (peak func() (bytes int64)) {
	runtime.GC()
	stop, most := make(chan struct{}), make(chan uint64)
	go func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		var bytes uint64
		for tick, stopped := time.Tick(5*time.Millisecond), false; !stopped; {
			select {
			case <-tick:
			case <-stop:
				stopped = true
			}
			metrics.Read(sample)
			bytes = max(bytes, sample[0].Value.Uint64())
		}
		most <- bytes
	}()
	return func() int64 {
		close(stop)
		return int64(<-most)
	}
}

func megabytes(bytes int64) string { return threeDigits(float64(bytes) / 1e6) }

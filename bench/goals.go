package main

import (
	"fmt"
	"io"
)

// bound is what a figure should keep to. The zero bound asks for nothing.
type bound struct {
	value   float64
	isFloor bool
}

func atLeast(value float64) bound { return bound{value, true} }
func atMost(value float64) bound  { return bound{value, false} }

func (b bound) onlyIf(applies bool) bound {
	if !applies {
		return bound{}
	}
	return b
}

func (b bound) String() string {
	if b.isFloor {
		return fmt.Sprint("≥ ", b.value)
	}
	return fmt.Sprint("≤ ", b.value)
}

// worse is whether x lies farther to the wrong side than y.
func (b bound) worse(x, y float64) bool { return b.isFloor && x < y || !b.isFloor && x > y }

func (b bound) met(value float64) bool { return b == bound{} || !b.worse(value, b.value) }

// title heads a column of figures.
func (b bound) title(figure string) string {
	if b == (bound{}) {
		return figure
	}
	return fmt.Sprintf("%s, goal %s", figure, b)
}

// verdict follows a figure in its cell.
func (b bound) verdict(value float64) string {
	if b.met(value) {
		return ""
	}
	return " **missed**"
}

// cell shows the ratio of two times.
func (b bound) cell(x, y *result) string {
	if ratio, ok := timeRatio(x, y); ok {
		return ratioCell(x, y) + b.verdict(ratio)
	}
	return absent
}

// goal is a bound that a figure should keep in every trial where it applies.
type goal struct {
	title  string
	bound  bound
	figure func(t *trial, own *result) (value float64, applies bool)
}

var goals = []goal{
	{"Time ÷ floor", atMost(1.25), func(t *trial, own *result) (float64, bool) { return timeRatio(own, t.floor()) }},
	{"Deep page, peer's default ÷ Riffle, where the peer scans", atLeast(500), leadOnDeepPage(true)},
	{"Deep page, peer's default ÷ Riffle, where the peer seeks", atLeast(2), leadOnDeepPage(false)},
	{"Peer's best ÷ Riffle", atLeast(1), func(t *trial, own *result) (float64, bool) { return timeRatio(t.peerBest(), own) }},
	{"Reads ÷ page size", atMost(10), func(t *trial, own *result) (float64, bool) {
		return float64(own.reads) / float64(t.size), sound(own) && t.conn.reads != nil
	}},
	{"Allocations ÷ floor", atMost(1.2), func(t *trial, own *result) (float64, bool) {
		return own.allocs / t.floor().allocs, sound(own) && sound(t.floor())
	}},
}

func leadOnDeepPage(peerScans bool) func(*trial, *result) (float64, bool) {
	return func(t *trial, own *result) (float64, bool) {
		peer := t.best(rolePeerDefault)
		ratio, ok := timeRatio(peer, own)
		return ratio, ok && t.kind == "deep" && (peer.slowPages > 0) == peerScans
	}
}

// printGoals prints the worst figure for each goal on each target.
func printGoals(w io.Writer, byTarget [][]*trial) {
	fmt.Fprintln(w, "\n### Goals")
	printHeader(w, "Figure", "Goal", "Engine", "Met", "Worst", "At")
	for _, g := range goals {
		for _, trials := range byTarget {
			var met, all int
			var worst float64
			var at string
			for _, t := range trials {
				value, applies := g.figure(t, t.best(roleRiffle))
				if !applies {
					continue
				}
				if all++; g.bound.met(value) {
					met++
				}
				if all == 1 || g.bound.worse(value, worst) {
					worst, at = value, t.scenario.label()
				}
			}
			if all > 0 {
				printRow(w, g.title, g.bound.String(), trials[0].conn.name, fmt.Sprintf("%d of %d", met, all), threeDigits(worst), at)
			}
		}
	}
}

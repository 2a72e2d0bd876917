package main

import (
	"fmt"
	"io"
)

// goal is a bound that a figure should keep in every trial where it applies.
type goal struct {
	title   string
	atLeast bool
	bound   float64
	figure  func(t *trial, own *result) (value float64, applies bool)
}

var goals = []goal{
	{"Time ÷ floor", false, 1.25, func(t *trial, own *result) (float64, bool) { return timeRatio(own, t.floor()) }},
	{"Deep page, peer's default ÷ Riffle, where the peer scans", true, 500, leadOnDeepPage(true)},
	{"Deep page, peer's default ÷ Riffle, where the peer seeks", true, 2, leadOnDeepPage(false)},
	{"Peer's best ÷ Riffle", true, 1, func(t *trial, own *result) (float64, bool) { return timeRatio(t.peerBest(), own) }},
	{"Reads ÷ page size", false, 10, func(t *trial, own *result) (float64, bool) {
		return float64(own.reads) / float64(t.size), sound(own) && t.conn.reads != nil
	}},
	{"Allocations ÷ floor", false, 1.2, func(t *trial, own *result) (float64, bool) {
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
		relation, worse := "≤", func(a, b float64) bool { return a > b }
		if g.atLeast {
			relation, worse = "≥", func(a, b float64) bool { return a < b }
		}
		for _, trials := range byTarget {
			var met, all int
			var worst float64
			var at string
			for _, t := range trials {
				value, applies := g.figure(t, t.best(roleRiffle))
				if !applies {
					continue
				}
				if all++; !worse(value, g.bound) {
					met++
				}
				if all == 1 || worse(value, worst) {
					worst, at = value, t.scenario.label()
				}
			}
			if all > 0 {
				printRow(w, g.title, fmt.Sprint(relation, " ", g.bound), trials[0].conn.name, fmt.Sprintf("%d of %d", met, all), threeDigits(worst), at)
			}
		}
	}
}

package cli

import (
	"testing"
	"time"
)

func TestPaceFollowsTheRecentRate(t *testing.T) {
	var speed speedometer
	for _, step := range []struct {
		second      int64
		done, guess int64
		want        string
	}{
		{0, 5000, 0, "5,000 rows"},
		{2, 7000, 100_000, "7,000 rows (7%), 1,000/s, 1m34s left"},
		{11, 16_000, 10_000, "16,000 rows, 1,000/s"},
		{22, 16_110, 16_200, "16,110 rows (99%), 10/s, 10s left"},
	} {
		if got := describePace(step.done, step.guess, speed.rate(time.Unix(step.second, 0), step.done)); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

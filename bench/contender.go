package main

import "context"

// role is the part that a contender plays in the report, which shows the fastest
// contender of each role.
type role int

const (
	roleRiffle role = iota
	// roleProbe is hand-written, and asks the engine whether a row lies behind the cursor.
	roleProbe
	// roleDirect is hand-written, and gets both flags from the rows that it reads.
	roleDirect
	// roleRowsOnly is hand-written, and does not find the flag behind the cursor.
	roleRowsOnly
	rolePeerDefault
	rolePeerTuned
	roleOffset
)

// givesFlags is whether both flags are checked, besides the rows.
func (r role) givesFlags() bool { return r <= roleDirect }

func (r role) isPeer() bool { return r == rolePeerDefault || r == rolePeerTuned }

// contender is one way to get the pages of a scenario.
type contender struct {
	role  role
	name  string
	fetch fetchFunc
}

// fetchFunc returns the page for one of a scenario's spots.
type fetchFunc func(ctx context.Context, spot int) (page, error)

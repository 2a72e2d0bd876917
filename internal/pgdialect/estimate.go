package pgdialect

import (
	"encoding/json"

	"github.com/riffle-db/riffle/internal/sqlengine"
)

func (*dialect) Estimate(s sqlengine.Session, query string, args []any, _ bool) (int64, bool, error) {
	var text string
	if err := s.Each("EXPLAIN (FORMAT JSON) "+query, args, []any{&text}, nil); err != nil {
		return 0, false, err
	}
	var plans []struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	if err := json.Unmarshal([]byte(text), &plans); err != nil || len(plans) == 0 {
		return 0, false, err
	}
	return sqlengine.WholeRows(plans[0].Plan.Rows), true, nil
}

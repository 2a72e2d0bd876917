package sqlengine

import (
	"context"

	"github.com/riffle-db/riffle/internal/engine"
)

func (p *plan) Rank(context.Context, engine.Database, []byte, []any) (int64, bool, error) {
	return 0, false, nil
}
func (p *plan) Advice(context.Context, engine.Database) string { return "" }

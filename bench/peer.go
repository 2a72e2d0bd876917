package main

import (
	"context"

	"github.com/pilagod/gorm-cursor-paginator/v2/cursor"
	"github.com/pilagod/gorm-cursor-paginator/v2/paginator"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// peerSetup is a configuration of gorm-cursor-paginator.
type peerSetup struct {
	role                           role
	name                           string
	prepared, tuples, replaceNulls bool
}

var peerSetups = []peerSetup{
	{role: rolePeerDefault, name: "default"},
	{role: rolePeerTuned, name: "prepared", prepared: true},
	{role: rolePeerTuned, name: "prepared, tuples", prepared: true, tuples: true},
	{role: rolePeerTuned, name: "prepared, tuples, NULL replacement", prepared: true, tuples: true, replaceNulls: true},
}

// peerContenders returns the configurations that differ for a scenario. GORM
// has no native pgx mode.
func peerContenders(c *connection, sc scenario) ([]contender, error) {
	if c.native {
		return nil, nil
	}
	var contenders []contender
	for _, setup := range peerSetups {
		if setup.tuples && sc.mixed() || setup.replaceNulls && !sc.nullable() {
			continue
		}
		fetch, err := setup.fetcher(c, sc)
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, contender{setup.role, setup.name, fetch})
	}
	return contenders, nil
}

func (p peerSetup) fetcher(c *connection, sc scenario) (fetchFunc, error) {
	db, err := gorm.Open(c.gorm(c.db), &gorm.Config{PrepareStmt: p.prepared, Logger: logger.Discard})
	if err != nil {
		return nil, err
	}
	// The peer has no last page, so that is the first page of the reverse order.
	reversed := sc.backward && !sc.hasCursor()
	var rules []paginator.Rule
	var fields []cursor.EncoderField
	for _, k := range sc.reversedIf(reversed).keys {
		rule := paginator.Rule{Key: k.field, Order: paginator.ASC}
		if k.descending {
			rule.Order = paginator.DESC
		}
		if k.nullable && p.replaceNulls {
			rule.NULLReplacement = c.nullStandIn()
		}
		rules, fields = append(rules, rule), append(fields, cursor.EncoderField{Key: k.field})
	}

	configs := make([]paginator.Config, len(sc.spots))
	for i, at := range sc.spots {
		configs[i] = paginator.Config{Rules: rules, Limit: sc.size}
		if p.tuples {
			configs[i].AllowTupleCmp = paginator.TRUE
		}
		token := &configs[i].After
		if sc.backward {
			token = &configs[i].Before
		}
		if sc.hasCursor() {
			if *token, err = cursor.NewEncoder(fields).Encode(at.from); err != nil {
				return nil, err
			}
		}
	}
	return func(ctx context.Context, spot int) (page, error) {
		var rows []order
		result, _, err := paginator.New(&configs[spot]).Paginate(db.WithContext(ctx), &rows)
		if err != nil {
			return page{}, err
		}
		return travelled(rows, false, false, reversed), result.Error
	}, nil
}

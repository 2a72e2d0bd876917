package riffletest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/riffle-db/riffle"
)

// The id of a row says what may happen to it during a walk.
const (
	steadyRow = iota // stays, with its key unchanged
	movingRow        // has its key changed
	doomedRow        // may be deleted
	fates

	rowsBeforeWrites = 180
)

func testConcurrentWrites(f *fixture) {
	for _, order := range []string{"v, id", "v DESC, id"} {
		for _, backward := range []bool{false, true} {
			f.isolated(fmt.Sprintf("%s, backward %t", order, backward), func(f *fixture) {
				walkUnderWrites(f, order, backward)
			})
		}
	}
}

// walkUnderWrites checks that steady rows appear once and in order, and that no
// row appears twice unless its key changed. Each page races a batch of writes.
func walkUnderWrites(f *fixture, order string, backward bool) {
	random := rand.New(rand.NewPCG(1, 2))
	key := func() string { return []string{"NULL", "1", "2", "3", "4", "5"}[random.IntN(6)] }
	anyRow := func(fate int) int { return random.IntN(rowsBeforeWrites/fates)*fates + fate }
	f.exec("CREATE TABLE {t} (id int PRIMARY KEY, v int, touched int); CREATE INDEX {ix} ON {t} (v, id)" +
		insert("{t}", rowsBeforeWrites, func(id int) string { return fmt.Sprintf("%d, %s, 0", id, key()) }))
	want := f.unpaged(fmt.Sprintf("SELECT id FROM {t} WHERE id %% %d = %d ORDER BY %s", fates, steadyRow, order)).rows

	var steady []string
	seen, newest := map[int]bool{}, rowsBeforeWrites+doomedRow
	written := make(chan error, 1)
	written <- nil
	defer func() { f.must(<-written) }()
	for page, err := range f.prepare("SELECT id FROM {t} ORDER BY "+order).Pages(f.Context(), riffle.Request{Size: 5, Last: backward}) {
		f.must(err)
		var edge int
		for _, row := range toward(page.Rows, backward) {
			edge, err = strconv.Atoi(row)
			f.must(err)
			if seen[edge] && edge%fates != movingRow {
				f.Fatalf("row %d came twice", edge)
			}
			if seen[edge] = true; edge%fates == steadyRow {
				steady = append(steady, row)
			}
		}
		newest += fates
		// The writes hit the cursor's own row whenever its fate allows.
		script := fmt.Sprintf(`DELETE FROM {t} WHERE id IN (%[1]d, %[2]d) AND id %% %[3]d = %[4]d;
			UPDATE {t} SET v = %[5]s WHERE id IN (%[1]d, %[6]d) AND id %% %[3]d = %[7]d;
			INSERT INTO {t} VALUES (%[8]d, %[9]s, 0);
			UPDATE {t} SET touched = touched + 1 WHERE id = %[10]d`,
			edge, anyRow(doomedRow), fates, doomedRow, key(), anyRow(movingRow), movingRow, newest, key(), anyRow(steadyRow))
		earlier := <-written
		go func() { written <- f.execOn(f.pool.Handle, script) }()
		f.must(earlier)
		if newest > 10*rowsBeforeWrites {
			f.Fatal("the walk does not end")
		}
	}
	if steady = toward(steady, backward); !slices.Equal(steady, want) {
		f.Errorf("the steady rows were\n%v, want\n%v", steady, want)
	}
}

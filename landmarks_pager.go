package riffle

import (
	"runtime"
	"sync"
	"weak"
)

// landmarkStores holds a store for each plan cache, which is what [Pager.On] shares.
var landmarkStores sync.Map

func (p *Pager) landmarkStore() *landmarkStore {
	key := weak.Make(p.plans)
	store, ok := landmarkStores.Load(key)
	if !ok {
		if store, ok = landmarkStores.LoadOrStore(key, newLandmarkStore(p.limits)); !ok {
			runtime.AddCleanup(p.plans, func(key weak.Pointer[planCache]) { landmarkStores.Delete(key) }, key)
		}
	}
	return store.(*landmarkStore)
}

package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastGrowth is how far the heap may grow between two collections, however little of it is live.
const leastGrowth = 100 << 20

// spareTheCollector trades a fixed amount of memory for fewer collections, unless the operator tunes
// them. A heap that is larger than leastGrowth doubles, as it does by default.
func spareTheCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		afterEachCollection(func() {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			debug.SetGCPercent(int(min(max(100*leastGrowth/(live[0].Value.Uint64()+1), 100), 400)))
		})
	}
}

func afterEachCollection(do func()) {
	runtime.AddCleanup(new(*byte), func(do func()) {
		do()
		afterEachCollection(do)
	}, do)
}

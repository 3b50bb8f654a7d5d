package local

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// timeRuns times whole runs of a plan, from opening the folder to the last test, against a bound.
func timeRuns(b *testing.B, tasks []string, slots int, r roles, bound time.Duration) {
	for b.Loop() {
		b.StopTimer()
		s := newStory(b, tasks...)
		s.Machine.Parallel = slots
		s.cast(r)
		b.StartTimer()
		s.succeeds()
	}
	b.ReportMetric(bound.Seconds(), "s-bound")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/bound.Seconds(), "×bound")
}

// The agent's own time is 6 s: the planner, then the developers, then the reviewers.
func BenchmarkEightIndependentTasks(b *testing.B) {
	timeRuns(b, []string{"a", "b", "c", "d", "e", "f", "g", "h"}, 8, roles{
		planner:   "sleep 2; " + result(`{"after":{}}`),
		developer: "sleep 2; " + writes,
		reviewer:  "sleep 2; " + result(`{"verdict":"approve"}`),
	}, 6*time.Second)
}

// Each task needs up to three earlier ones, and its two calls take 0.5 to 2.5 s each. No
// schedule can beat the longer of the critical path and the work for each slot.
func BenchmarkDependentTasks(b *testing.B) {
	b.Run("20", func(b *testing.B) { timeGraph(b, 20, 8) })
	b.Run("100", func(b *testing.B) { timeGraph(b, 100, 8) })
}

func timeGraph(b *testing.B, size, slots int) {
	random := rand.New(rand.NewPCG(1, 2))
	var tasks []string
	after, ends := map[int][]int{}, map[int]float64{}
	var work, path float64
	for n := 1; n <= size; n++ {
		for range min(n-1, random.IntN(4)) {
			need := 1 + random.IntN(n-1)
			after[n], ends[n] = append(after[n], need), max(ends[n], ends[need])
		}
		call := float64(5+random.IntN(21)) / 10
		tasks, ends[n] = append(tasks, fmt.Sprintf("Task %d takes %.1f", n, call)), ends[n]+2*call
		work, path = work+2*call, max(path, ends[n])
	}
	order, _ := json.Marshal(map[string]any{"after": after})
	const sleep = `sleep "${FSD_TASK##* }"; `
	timeRuns(b, tasks, slots, roles{planner: result(string(order)), developer: sleep + writes, reviewer: sleep + result(`{"verdict":"approve"}`)},
		time.Duration(max(path, work/float64(slots))*float64(time.Second)))
}

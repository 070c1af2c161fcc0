package main

import "math/rand/v2"

type workload struct {
	name            string
	mix             mix
	records, events int // in each event, and in each round
}

var (
	mixed   = mix{json: 0.34, stacks: 0.015}
	jobTags = mix{stacks: 0.015, jobs: true}

	// busy workloads come back to back.
	busy = []workload{
		{"mixed", mixed, 10, 150},
		{"mixed", mixed, 1000, 14},
		{"mixed", mixed, 5000, 3},
		{"job tags", jobTags, 10, 150},
		{"job tags", jobTags, 1000, 8},
		{"all JSON", mix{json: 1, stacks: 0.015, platformJSON: true}, 1000, 8},
		{"long lines", mix{json: 0.34, stacks: 0.015, padding: 60}, 1000, 1},
		{"error-heavy", mix{json: 0.34, stacks: 0.3}, 1000, 6},
		{"secret-heavy", mix{json: 0.34, stacks: 0.015, secrets: 0.5}, 1000, 8},
		// About the 1 MB that an asynchronous invocation can carry.
		{"largest", mixed, 20_000, 1},
	}
	// quiet workloads come an event a second, side by side, so they have the same number of events.
	quiet = []workload{
		{"mixed", mixed, 10, 15},
		{"job tags", jobTags, 10, 15},
		{"mixed", mixed, 1000, 15},
	}
)

func (w workload) payloads(seed uint64) [][]byte {
	random := rand.New(rand.NewPCG(seed, uint64(w.records)))
	payloads := make([][]byte, w.events)
	for i := range payloads {
		payloads[i] = subscriptionEvent(random, w.mix, w.records)
	}
	return payloads
}

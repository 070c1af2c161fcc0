package main

import (
	"log"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/rrq-factory/sentinel/bench/internal/lambdahost"
)

// heat is every contestant running on one workload.
type heat struct {
	workload
	payloads  [][]byte
	received  backend
	server    *httptest.Server
	functions [contestants]*lambdahost.Function
	// samples holds each contestant's microseconds a record.
	samples [contestants][]float64
}

func newHeat(w workload, seed uint64, programs [contestants]lambdahost.Program) *heat {
	h := &heat{workload: w, payloads: w.payloads(seed)}
	h.server = httptest.NewServer(&h.received)
	for i, program := range programs {
		h.functions[i] = lambdahost.Launch(shippingTo(h.server.URL, program), h.server.URL)
		h.functions[i].Invoke(h.payloads...) // to warm up
	}
	return h
}

func shippingTo(collector string, program lambdahost.Program) lambdahost.Program {
	program.Env = append(slices.Clip(program.Env), "SIGNOZ_ENDPOINT="+collector)
	return program
}

// round gives each contestant the payloads in turn, and checks what it delivered.
func (h *heat) round(payloads [][]byte) {
	records := int64(h.records * len(payloads))
	for i, f := range h.functions {
		h.received.records.Store(0)
		h.received.labelled.Store(0)
		used := f.Invoke(payloads...)
		h.samples[i] = append(h.samples[i], float64(used)/float64(time.Microsecond)/float64(records))
		if got := h.received.records.Load(); i != floor && got != records {
			log.Panicf("%s delivered %d of %d records", names[i], got, records)
		}
		if got := h.received.labelled.Load(); i < bare && got != records {
			log.Panicf("%s gave a request id to %d of %d records", names[i], got, records)
		}
	}
}

func (h *heat) stop() {
	for _, f := range h.functions {
		f.Stop()
	}
	h.server.Close()
}

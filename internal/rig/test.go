package rig

import (
	"context"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// New starts a rig that has the Demo tenant, and is closed when the test ends.
func New(t localaws.TB, options Options) *Rig {
	t.Helper()
	r, err := Start(context.Background(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	if err := r.AddTenant(context.Background(), Demo); err != nil {
		t.Fatal(err)
	}
	return r
}

package localaws

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Fault makes matching calls fail. Its empty fields match every call.
type Fault struct {
	Service   Service
	Operation string
	Resource  string // a substring of one of the call's ARNs or of its [Call.Target]
	Caller    string

	// Status and Code are the error, sent in the service's own format. A Code alone comes with
	// status 400; with neither, the error is a 500.
	Status int
	Code   string
	// Times is how many calls fail; zero means all, until the fault is removed. The SDK tries a
	// 5xx, a throttle or a lost reply three times, so fewer than that are not seen by its caller.
	Times int
	// AfterEffect carries the call out first. Unless Status or Code is set, the connection then
	// drops in place of the reply.
	AfterEffect bool
	// Hang withholds the reply until the caller gives up or the fault is removed, and then drops
	// the connection.
	Hang bool
}

type activeFault struct {
	Fault
	taken   int
	removed chan struct{}
}

// Inject adds a fault and returns a func that removes it. The oldest matching fault takes a call.
func (c *Cloud) Inject(fault Fault) (remove func()) {
	active := &activeFault{Fault: fault, removed: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, active)
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults = slices.DeleteFunc(c.faults, func(f *activeFault) bool { return f == active })
		close(active.removed)
	})
}

// admit records a call and returns the fault that takes it, if any.
func (c *Cloud) admit(call Call) *activeFault {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.faults, func(f *activeFault) bool { return f.matches(call) })
	call.Faulted = i >= 0
	c.calls.add(call)
	if !call.Faulted {
		return nil
	}
	c.faults[i].taken++
	return c.faults[i]
}

func (f *activeFault) matches(call Call) bool {
	onResource := func(p Permission) bool { return strings.Contains(p.Resource, f.Resource) }
	return (f.Times == 0 || f.taken < f.Times) &&
		emptyOr(f.Service, call.Service) && emptyOr(f.Operation, call.Operation) && emptyOr(f.Caller, call.Caller) &&
		(strings.Contains(call.Target, f.Resource) || slices.ContainsFunc(call.Needs, onResource))
}

func (f *activeFault) apply(r *request, serve action) reply {
	if f.AfterEffect {
		serve()
	}
	const message = "injected fault"
	switch {
	case f.Hang:
		select {
		case <-r.Context().Done():
		case <-f.removed:
		}
		return lostReply
	case f.Code != "":
		return r.fail(cmp.Or(f.Status, http.StatusBadRequest), f.Code, message)
	case f.Status == 0 && f.AfterEffect:
		return lostReply
	default:
		status := cmp.Or(f.Status, http.StatusInternalServerError)
		return r.fail(status, strings.ReplaceAll(http.StatusText(status), " ", ""), message)
	}
}

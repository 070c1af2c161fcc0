package scan

import (
	"container/list"
	"hash/maphash"
	"slices"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// What the ledger may hold. Past a limit it judges the oldest part as it stands.
const (
	maxWholeBytes    = 2 << 20 // invocations seen from START to REPORT
	maxPartialBytes  = 4 << 20 // pieces with an error in them
	maxQuietBytes    = 5 << 20 // pieces that may yet give a failure its job or its end
	maxNamelessBytes = 1 << 20 // errors outside any invocation
	// maxTold is the least number of failures that are remembered, to drop their repeats.
	maxTold = 100_000
	// maxNamesakes bounds the different invocations held under one request id.
	maxNamesakes = 16
)

// ledger holds invocations back while more of their lines may come, and tells of each failure once.
type ledger struct {
	found func(alert.Observation) error
	err   error

	byRequest                       map[string][]*entry
	whole, partial, quiet, nameless shelf

	seed maphash.Seed
	// told holds hashes of failures' identities. When full it becomes toldEarlier.
	told, toldEarlier map[uint64]struct{}
}

// shelf is a queue of entries with a limit on their memory.
type shelf struct {
	entries      list.List
	bytes, limit int
}

type entry struct {
	part
	shelf *shelf
	place *list.Element
	bytes int
}

func (s *shelf) put(e *entry) {
	e.shelf, e.place, e.bytes = s, s.entries.PushBack(e), e.size()
	s.bytes += e.bytes
}

func (s *shelf) remove(e *entry) {
	s.entries.Remove(e.place)
	s.bytes -= e.bytes
}

func (s *shelf) oldest() *entry { return s.entries.Front().Value.(*entry) }

func newLedger(found func(alert.Observation) error) *ledger {
	l := &ledger{found: found, byRequest: map[string][]*entry{}, seed: maphash.MakeSeed(), told: map[uint64]struct{}{}}
	l.whole.limit, l.partial.limit, l.quiet.limit, l.nameless.limit = maxWholeBytes, maxPartialBytes, maxQuietBytes, maxNamelessBytes
	return l
}

func (l *ledger) add(p part) {
	if len(p.Findings) == 0 && !p.Fragment() {
		return
	}
	e := &entry{part: p}
	namesakes := l.byRequest[p.RequestID]
	if i := slices.IndexFunc(namesakes, func(known *entry) bool { return known.sameInvocation(&e.part) }); i >= 0 {
		known := namesakes[i]
		known.shelf.remove(known)
		known.absorb(&e.part)
		e = known
	} else if p.RequestID != "" {
		if len(namesakes) == maxNamesakes {
			l.tell(l.settle(namesakes[0]))
		}
		l.byRequest[p.RequestID] = append(l.byRequest[p.RequestID], e)
	}
	s := l.shelfFor(e)
	for s.put(e); s.bytes > s.limit; {
		oldest := s.oldest()
		l.claimInitErrors(oldest)
		l.tell(l.settle(oldest))
	}
}

// claimInitErrors is an invocation's last chance to take in what would otherwise count as a failure of its own.
func (l *ledger) claimInitErrors(owner *entry) {
	if owner.shelf != &l.partial || !owner.first {
		return
	}
	for place := l.nameless.entries.Front(); place != nil; {
		e := place.Value.(*entry)
		place = place.Next()
		if _, possible := e.distanceTo(&owner.part); possible {
			l.nameless.remove(e)
			owner.absorb(&e.part)
		}
	}
}

func (l *ledger) shelfFor(e *entry) *shelf {
	switch {
	case e.RequestID == "":
		return &l.nameless
	case len(e.Findings) == 0:
		return &l.quiet
	case e.Whole && !e.first:
		return &l.whole
	}
	return &l.partial
}

// settle takes an entry out of the ledger and returns its failures.
func (l *ledger) settle(e *entry) []alert.Observation {
	e.shelf.remove(e)
	if e.RequestID == "" {
		if owner := l.ownerOf(e); owner != nil {
			owner.absorb(&e.part)
			return nil
		}
	} else if others := slices.DeleteFunc(l.byRequest[e.RequestID], func(each *entry) bool { return each == e }); len(others) > 0 {
		l.byRequest[e.RequestID] = others
	} else {
		delete(l.byRequest, e.RequestID)
	}
	if len(e.Findings) == 0 {
		return nil
	}
	return e.failures()
}

// ownerOf finds the failed invocation that init errors belong to, when a file or a page ended between them.
func (l *ledger) ownerOf(nameless *entry) (owner *entry) {
	var nearest int64
	for place := l.partial.entries.Front(); place != nil; place = place.Next() {
		candidate := place.Value.(*entry)
		if distance, possible := nameless.distanceTo(&candidate.part); possible && (owner == nil || int64(distance) < nearest) {
			owner, nearest = candidate, int64(distance)
		}
	}
	return owner
}

func (l *ledger) tell(failures []alert.Observation) {
	for _, failure := range failures {
		id := maphash.String(l.seed, identity(failure))
		_, lately := l.told[id]
		if _, earlier := l.toldEarlier[id]; lately || earlier || l.err != nil {
			continue
		}
		if len(l.told) == maxTold {
			l.told, l.toldEarlier = map[uint64]struct{}{}, l.told
		}
		l.told[id] = struct{}{}
		l.err = l.found(failure)
	}
}

func (l *ledger) close() error {
	var failures []alert.Observation
	for _, s := range []*shelf{&l.nameless, &l.whole, &l.partial} {
		for s.entries.Len() > 0 {
			failures = append(failures, l.settle(s.oldest())...)
		}
	}
	slices.SortStableFunc(failures, func(a, b alert.Observation) int { return a.OccurredAt.Compare(b.OccurredAt) })
	l.tell(failures)
	return l.err
}

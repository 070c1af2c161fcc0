// Package simulation runs the real handler, through the real SDK, under seeded
// schedules that kill it, freeze it, race it against itself, and duplicate,
// reorder and drop its messages; and then holds the result against the truth.
package simulation

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

var (
	schedules = flag.Int("schedules", 64, "how many random schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the first schedule's seed")
)

type schedule struct {
	seed               uint64
	incident           incident
	mendable, hasPhone bool
	weather            weather
}

type outcome struct {
	alert           alert.Alert
	crashes, stalls int
	violations      []string
}

func (c schedule) run(ctx context.Context) (outcome, error) {
	w, err := newWorld(ctx, c.mendable, c.hasPhone)
	if err != nil {
		return outcome{}, err
	}
	defer w.Close()
	w.Cloud.SetModel(func(context.Context, localaws.ModelRequest) localaws.ModelReply {
		return localaws.ToolUse("choose_recovery", `{"rootCauseHypothesis":"x","rationale":"y","retryAction":"`+string(c.incident.action)+`"}`, localaws.Usage{InputTokens: 900})
	})
	c.incident.begin(w)
	s := newScheduler(w, c.seed, c.weather)

	// The weather lasts for three polls. After that every alert has to come to rest.
	var alerts []alert.Alert
	for poll := 0; poll < 25; poll++ {
		if poll == 3 {
			s.weather = weather{handlers: c.weather.handlers}
		}
		s.play()
		if alerts, err = w.Alerts(ctx); err != nil {
			return outcome{}, err
		}
		if len(alerts) == 1 && (alerts[0].Phase == alert.Closed || (alerts[0].Phase == alert.Watching && !w.recovered && poll > 0)) {
			break
		}
		s.poll(alert.PollInterval)
	}
	result := outcome{crashes: s.crashes, stalls: s.stalls}
	if len(alerts) != 1 {
		w.violate(fmt.Sprint(len(alerts), " alerts for one failure"))
	} else {
		result.alert = alerts[0]
		c.judge(w, result)
	}
	result.violations = w.violations
	return result, nil
}

func (c schedule) judge(w *world, result outcome) {
	a, faults := result.alert, result.crashes+result.stalls
	demand := func(holds bool, format string, args ...any) {
		if !holds {
			w.violate(fmt.Sprintf(format, args...))
		}
	}
	demand(a.Phase == alert.Closed || a.Phase == alert.Watching, "the alert is stuck in phase %s", a.Phase)
	demand(a.Resolved == w.recovered, "resolved is %t, but recovered is %t", a.Resolved, w.recovered)
	demand(w.effects() <= 1, "the recovery ran %d times", w.effects())
	demand(a.Occurrences <= w.workerRuns+w.reports, "%d occurrences of %d pieces of evidence", a.Occurrences, w.workerRuns+w.reports)
	demand(len(w.Cloud.CallsTo(localaws.Bedrock, "")) <= 1, "the model was asked more than once")

	pages := len(w.Cloud.Texts()) + len(w.Cloud.Published())
	inbox, err := w.Host.Inbox(w.ctx, rig.Demo.User)
	w.must(err)
	demand(pages <= 1+faults, "%d texts after %d crashes", pages, faults)
	demand(len(inbox) <= 1+w.reports, "%d in-app notices", len(inbox)) // a milder cause may have been told first
	switch {
	case a.Plan.Action.GivesUp():
		demand(pages == 0, "%s was texted", a.Plan.Action)
	case !a.Resolved:
		demand(a.Severity == alert.High && a.Status == alert.Escalated, "an unrecovered HIGH failure is %s %s", a.Severity, a.Status)
		demand(pages > 0 && len(inbox) > 0, "a HIGH escalation had %d texts and %d in-app notices", pages, len(inbox))
		demand(c.hasPhone == (len(w.Cloud.Texts()) > 0), "the text went to the wrong person")
	}
	if faults == 0 && c.weather.stall == 0 && c.incident.action != alert.NoAction {
		demand(a.Acted(), "nothing was tried, though nothing went wrong")
		demand(pages == 0 || !a.Resolved, "somebody was woken for a recovery that worked")
	}
}

func randomSchedule(seed uint64) schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...float64) float64 { return choices[random.IntN(len(choices))] }
	return schedule{
		seed: seed, incident: incidents[seed%uint64(len(incidents))], mendable: random.IntN(2) == 0, hasPhone: random.IntN(5) > 0,
		weather: weather{
			crash: pick(0, 0, 0.02, 0.06), duplicate: pick(0, 0.2, 0.4), drop: pick(0, 0, 0.3),
			sweep: pick(0, 0.02, 0.04), stall: pick(0, 0, 0.01, 0.03), handlers: 1 + random.IntN(4),
		},
	}
}

func TestRandomSchedulesKeepEveryPromise(t *testing.T) {
	t.Parallel()
	var (
		running         errgroup.Group
		mu              sync.Mutex
		crashes, stalls int
		endings         = map[string]int{}
	)
	running.SetLimit(runtime.GOMAXPROCS(0))
	for seed := *firstSeed; seed < *firstSeed+uint64(*schedules) && !t.Failed(); seed++ {
		running.Go(func() error {
			result, err := randomSchedule(seed).run(t.Context())
			assert.Empty(t, result.violations, "-seed %d -schedules 1: %+v\n%s", seed, randomSchedule(seed), story(result.alert))
			mu.Lock()
			defer mu.Unlock()
			crashes, stalls = crashes+result.crashes, stalls+result.stalls
			endings[fmt.Sprint(result.alert.Status, "/", result.alert.Attempt.Outcome)]++
			return err
		})
	}
	require.NoError(t, running.Wait())
	t.Logf("%d schedules, %d crashes, %d freezes, endings %v", *schedules, crashes, stalls, endings)
}

func TestACrashBeforeAndAfterEveryWriteAndEffectKeepsEveryPromise(t *testing.T) {
	t.Parallel()
	for i, each := range incidents {
		for _, mendable := range []bool{true, false} {
			// The quick run takes one ending of each incident, and both of the first.
			if *schedules < 1000 && i > 0 && mendable != (i%2 == 0) {
				continue
			}
			t.Run(fmt.Sprint(each.action, "/mendable=", mendable), func(t *testing.T) {
				t.Parallel()
				for pause := 1; ; pause++ {
					c := schedule{incident: each, mendable: mendable, hasPhone: true, weather: weather{crashAt: pause, handlers: 1}}
					result, err := c.run(t.Context())
					require.NoError(t, err)
					require.Empty(t, result.violations, "killed at pause %d\n%s", pause, story(result.alert))
					if result.crashes == 0 {
						require.Equal(t, each.action, result.alert.Plan.Action)
						require.Greater(t, pause, 10, "the handler should have paused at each of its writes")
						return
					}
				}
			})
		}
	}
}

func story(a alert.Alert) string {
	text := ""
	for _, entry := range a.Timeline {
		text += entry.At.Format("15:04:05.000 ") + entry.Text + "\n"
	}
	return text
}

package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// file stores an alert as of now, and moves the clock on by an hour.
func (s *shift) file(channel string, o alert.Observation) string {
	now := s.Clock.Now()
	a := alert.New(store.NewAlertID(now), o, alert.Placement{ChannelID: channel}, nil, now, s.Config.Policy())
	s.must(s.Store.Commit(s.t.Context(), s.Store.Put(&a), s.Store.Address(&a)))
	s.Advance(time.Hour)
	return a.AlertID
}

func TestAlertsAreFilteredAndListedNewestFirst(t *testing.T) {
	s := startShift(t, alert.Auto)
	first := s.file("red", alert.Observation{Component: "av-sync", Type: alert.LambdaOOM, Severity: alert.High, JobID: "job_1"})
	second := s.file("blue", alert.Observation{Component: "uploader", Type: alert.LambdaError, Severity: alert.Medium, JobID: "job_2"})
	third := s.file("red", alert.Observation{Component: "uploader", Type: alert.LambdaError, Severity: alert.High, JobID: "job_1", Message: "x\x1b[2J"})
	s.run("resolve", first)

	for args, want := range map[string][]string{
		"":                                                   {third, second},
		"--status Resolved":                                  {first},
		"--status all --limit 0":                             {third, second, first},
		"--status resolved,OPEN --limit 2":                   {third, second},
		"--severity medium":                                  {second},
		"--status all --type lambda-oom":                     {first},
		"--component Uploader --channel blue":                {second},
		"--status all --channel red":                         {third, first},
		"--job job_1":                                        {third},
		"--job job_1 --status all":                           {third, first},
		"--status all --since 150m":                          {third, second},
		"--status all --since 2027-01-12T04:00":              {third},
		"--since 1900-01-01 --status resolved --channel red": {first},
		"--channel #operator --status all":                   nil,
	} {
		var got []string
		for _, a := range decodedLines[alert.Alert](t, s.run(strings.Fields("alerts --json "+args)...)) {
			got = append(got, a.AlertID)
		}
		assert.Equal(t, want, got, args)
	}

	limited := s.try("alerts", "--limit", "1")
	assertSays(t, limited.stdout, third+" 1h00m HIGH LAMBDA_ERROR uploader red job_1 OPEN OVERDUE")
	assertSays(t, limited.stderr, "raise --limit")
	assert.Equal(t, outcome{stderr: "No unresolved alert matches; --status all includes the resolved.\n"}, s.try("alerts", "--job", "job_9"))
	assertSays(t, s.run("show", third), `Message x\x1b[2J`)
}

func FuzzParseSince(f *testing.F) {
	for _, seed := range []string{"12h", "2 days ago", "2027-01-11 23:00:00Z", "2027-01-12t01:00+01:00", "0001-01-01", "9999w"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if since, err := parseSince(text, rig.Night); err == nil {
			require.WithinRange(t, since, time.Unix(0, 0), rig.Night)
		}
	})
}

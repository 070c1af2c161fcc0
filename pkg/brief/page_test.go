package brief_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/brief/page"
)

func render(t *testing.T, summary brief.Summary) string {
	var html strings.Builder
	require.NoError(t, page.HTML(&html, summary))
	return html.String()
}

func TestThePageTellsEachAlertsStoryInTheBriefsTimeZone(t *testing.T) {
	texted := failure{ago: 6 * time.Hour, takes: 36 * time.Minute}.play()
	summary := compile(t, factsOf("ada", texted, recovered(failure{ago: day + time.Hour, takes: 4 * time.Hour}), drill().play()))
	summary.TimeZone = "Asia/Kathmandu"
	html := render(t, summary)
	for _, entry := range texted.Timeline {
		assert.Contains(t, html, entry.Text)
	}
	for _, want := range []string{
		"<h1>av-sync is down</h1>", `href="#` + texted.AlertID, `id="` + texted.AlertID, "sent at 09:06", ">drill<",
		"--from:75%;--to:100%", "--from:0%;--to:12.5%", `class="woke" style="left:77.5%"`, `style="left:2.08%">15<`,
	} {
		assert.Contains(t, html, want)
	}
}

func TestThePageKeepsLogTextAsTextAndFetchesNothing(t *testing.T) {
	const hostile = `"'></pre></style><img src=x onerror=alert(1)><script>alert(1)</script>` + "\u202e\x1b"
	var alerts []alert.Alert
	for ago := time.Hour; ago < 3*day; ago += day {
		a := failure{channel: hostile, ago: ago, Observation: alert.Observation{Message: hostile, Component: hostile, JobID: hostile}}.play()
		require.NoError(t, a.Ack(hostile, hostile, now))
		a.Plan.RootCause, a.Plan.Rationale, a.Attempt.Receipt, a.Notices.Phone.Note = hostile, hostile, hostile, hostile
		alerts = append(alerts, a)
	}
	html := render(t, compile(t, factsOf(hostile, alerts...)))
	assert.Contains(t, html, "&lt;script&gt;")
	for _, markup := range []string{"<script", "<img", "<link", "url(", "@import", "http:", "https:", "ZgotmplZ", "\u202e", "\x1b"} {
		assert.NotContains(t, html, markup)
	}
}

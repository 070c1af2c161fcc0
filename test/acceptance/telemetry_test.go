package acceptance

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/app/forwarder"
	"github.com/rrq-factory/sentinel/pkg/app/handler"
	"github.com/rrq-factory/sentinel/pkg/app/poller"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func TestOneTraceFollowsAFailureThroughTheQueuesToItsText(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", passing, errStillBroken)
	n.drain()

	a := n.alert()
	var names []string
	for _, span := range n.Cloud.Spans() {
		if strings.Contains(a.TraceParent, hex.EncodeToString(span.TraceId)) {
			names = append(names, span.Name)
		}
	}
	assert.Subset(t, names, append(n.Lanes(), "look", "plan", "act", "notify"))

	lines := 0
	for line := range strings.Lines(n.log.String()) {
		var ids struct{ ObservationID, AlertID, AttemptID *string }
		if require.NoError(t, json.Unmarshal([]byte(line), &ids)); ids.AlertID != nil {
			lines++
			assert.Equal(t, a.AlertID, *ids.AlertID)
			assert.NotEmpty(t, *ids.ObservationID)
			assert.NotNil(t, ids.AttemptID)
		}
	}
	assert.Equal(t, len(a.Timeline), lines)
	assert.Contains(t, n.log.String(), `"attemptId":"`+a.Attempt.ID+`"`)
}

func TestADatadogShapedReceiverAcceptsEverythingByConfigurationAlone(t *testing.T) {
	n := begin(t, func(cfg *config.Config) {
		cfg.Telemetry.KeyHeader, cfg.Telemetry.MaxPayloadBytes = "dd-api-key", 450_000
	})
	n.Env[deploy.CollectorEndpoint], n.Env[deploy.CollectorKey] = n.Cloud.DatadogURL(), localaws.DatadogKey
	var err error
	n.Forwarder, err = forwarder.New(n.Runtime("forwarder"))
	n.must(err)
	n.Poller, err = poller.New(n.Runtime("poller"))
	n.must(err)
	n.Handler, err = handler.New(n.Runtime("handler"))
	n.must(err)

	n.fail("av-sync", passing, errStillBroken)
	n.pass(2 * time.Minute)
	assert.Len(t, n.Cloud.Exports(), len(n.Cloud.CallsTo(localaws.OTLP, "")), "every request should be accepted")
	for _, export := range n.Cloud.Exports() {
		assert.Equal(t, localaws.DatadogKey, export.Header.Get("dd-api-key"))
	}
	assert.NotEmpty(t, n.Cloud.LogRecords())
	assert.NotEmpty(t, n.Cloud.Metrics())
	assert.NotEmpty(t, n.Cloud.Spans())
}

func TestEverythingWorksWithNoCollectorOrABrokenOne(t *testing.T) {
	for name, absent := range map[string]bool{"none": true, "broken": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := beginWith(t, rig.Options{NoCollector: absent})
			n.Cloud.Inject(localaws.Fault{Service: localaws.OTLP, Status: 400})
			n.fail("av-sync", passing, nil)
			n.pass(2 * time.Minute)
			assert.Equal(t, alert.Recovered, n.alert().Resolution)
			assert.Equal(t, absent, len(n.Cloud.CallsTo(localaws.OTLP, "")) == 0)
		})
	}
}

package store_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/pollstate"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/store"
	"github.com/rrq-factory/sentinel/pkg/store/storetest"
)

func TestVersionOneRecordsOpenWhole(t *testing.T) {
	// The brief's roster and quiet records have private types, and are tested in its package.
	for name, opensWhole := range map[string]func(*testing.T, string){
		"address":     storetest.RecordOpensWhole[alert.Ref],
		"incident":    storetest.RecordOpensWhole[alert.Ref],
		"operator":    storetest.RecordOpensWhole[alert.Controls],
		"logged":      storetest.RecordOpensWhole[store.LoggedFailure],
		"cause":       storetest.RecordOpensWhole[store.Victim],
		"observation": storetest.RecordOpensWhole[string],
		"invocation":  storetest.RecordOpensWhole[detect.Invocation],
		"undecided":   storetest.RecordOpensWhole[detect.Invocation],
		"tries":       storetest.RecordOpensWhole[[]queue.Try],
		"poll":        storetest.RecordOpensWhole[pollstate.State],
		"brief":       storetest.RecordOpensWhole[brief.Summary],
	} {
		t.Run(name, func(t *testing.T) { opensWhole(t, "v1/"+name) })
	}
}

func TestAVersionOneTableIsReadAndWrittenAsItStands(t *testing.T) {
	onEachBackend(t, func(t *testing.T, tb table) {
		ctx, at := t.Context(), storetest.WrittenAt
		for _, name := range []string{"alert", "address", "incident", "operator", "logged", "cause", "budget", "tally"} {
			tb.putRaw(t, storetest.Load(t, "v1/"+name))
		}

		_, a, err := tb.Incident(ctx, "job/job_demo0001/step-10")
		require.NoError(t, err)
		require.NotNil(t, a)
		assert.Equal(t, *a, must(tb.Find(ctx, a.AlertID)))
		assert.Equal(t, []string{a.AlertID}, ids(store.Collect(tb.WithStatus(ctx, alert.Resolved, at))))
		assert.True(t, must(tb.Controls(ctx)).Paused())
		assert.Equal(t, []time.Time{at}, must(tb.LoggedFailures(ctx, "av-sync", at, at)))
		assert.Len(t, must(store.Collect(tb.Victims(ctx, "av-sync", "timeout", at))), 1)
		assert.Equal(t, 1, must(tb.Taken(ctx, store.DailyRelaunches(5))))
		assert.Equal(t, store.Tally{store.Accepted: 7, store.ModelSpend: 1250}, must(tb.Counts(ctx, at)))

		old := storetest.Load(t, "v1/alert")
		for _, changesWithEachWrite := range []string{"version", "writeId", "schemaVersion"} {
			delete(old, changesWithEachWrite)
		}
		saved := tb.raw(t, a.ChannelID, tb.save(t, a).AlertID)
		storetest.AssertKept(t, "alert", &types.AttributeValueMemberM{Value: old}, &types.AttributeValueMemberM{Value: saved})
	})
}

package acceptance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/internal/seed"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/queue"
)

const request = "6513270e-269e-4d37-b2a7-4de452e6b438"

func started(id string) string { return "START RequestId: " + id + " Version: $LATEST\n" }

func reported(id, status string) string {
	return "REPORT RequestId: " + id + "\tDuration: 9000.00 ms\tBilled Duration: 9000 ms\tMemory Size: 2048 MB\tMax Memory Used: 310 MB\t" + status + "\n"
}

func (n *night) line(level, text string) string {
	return n.Clock.Now().Format("2006-01-02T15:04:05.000Z") + "\t" + request + "\t" + level + "\t" + text + "\n"
}

func orders[T any](items []T) [][]T {
	if len(items) == 1 {
		return [][]T{items}
	}
	var all [][]T
	for i, first := range items {
		for _, rest := range orders(slices.Delete(slices.Clone(items), i, i+1)) {
			all = append(all, append([]T{first}, rest...))
		}
	}
	return all
}

// checkSees runs the real poller, and takes its observations off the queue, by source, instead of handling them.
func (n *night) checkSees() map[alert.Source]alert.Observation {
	n.RunSchedules()
	_, err := n.Poller.Invoke(n.ctx, []byte("{}"))
	n.must(err)
	batch, err := n.Receive(n.ctx, n.Config.Names().Observations, 0)
	n.must(err)
	seen := map[alert.Source]alert.Observation{}
	for _, each := range batch {
		message, err := queue.Decode(each.Body)
		n.must(err)
		seen[message.Observation.Source] = *message.Observation
	}
	return seen
}

func TestOneFailureSeenByLogMetricInngestAndS3IsOneAlertInAnyOrder(t *testing.T) {
	for _, order := range orders([]alert.Source{alert.FromLog, alert.FromMetric, alert.FromWorkflow, alert.FromAsset}) {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			n := begin(t)
			n.must(n.AddJob(n.ctx, rig.Demo, job, "audio-gen"))
			log := []events.CloudwatchLogsLogEvent{}
			for _, line := range []string{started(request), n.line("INFO", "[audio-gen] Starting job "+job), reported(request, "Status: timeout")} {
				log = append(log, events.CloudwatchLogsLogEvent{Timestamp: n.Clock.Now().UnixMilli(), Message: line})
			}
			n.CountInLambda("audio-gen", "Errors", 1)
			n.FailRun(n.AddRun(qeon, job, localaws.RunRunning), "audio-gen failed")
			n.Advance(14 * time.Minute)
			seen := n.checkSees()
			n.must(n.Host.CompleteStep(n.ctx, job))
			n.Advance(2 * time.Minute)
			seen[alert.FromAsset] = n.checkSees()[alert.FromAsset]
			n.must(n.AddJob(n.ctx, rig.Demo, job, "audio-gen"))

			for _, source := range order {
				if source == alert.FromLog {
					n.must(n.ShipEvents(n.ctx, "audio-gen", log))
				} else {
					require.Equal(t, source, seen[source].Source, "the check should have seen it")
					n.observe(seen[source])
				}
				n.drain()
			}
			n.pass(12 * time.Minute)
			a := n.alert()
			assert.Equal(t, []any{job, "demo-channel", alert.High, alert.LambdaTimeout}, []any{a.JobID, a.ChannelID, a.Severity, a.Type})
			assert.Len(t, n.reruns(), 1)
			assert.Empty(t, n.Cloud.Published())
		})
	}
}

func TestAnErrorThatNoLogExplainsReachesTheOperator(t *testing.T) {
	n := begin(t)
	n.CountInLambda("code-agent", "Errors", 1)
	n.pass(26 * time.Minute)
	assert.Equal(t, "operator", n.alert().ChannelID)
	assert.Len(t, n.Cloud.Published(), 1)
}

func TestEveryDetectionCaseGivesItsAlertsWhenSplitAnywhereInEitherOrderAndDeliveredTwice(t *testing.T) {
	t.Parallel()
	file, err := os.Open("../../pkg/detect/testdata/detection.jsonl")
	require.NoError(t, err)
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var each struct {
			ID, Component string
			Lines         []string
			Expect        struct {
				Alerts          int
				Type            json.RawMessage
				JobID, Severity string
				Retryable       *bool
			}
		}
		require.NoError(t, json.Unmarshal(lines.Bytes(), &each))
		for cut := range 2 * len(each.Lines) {
			t.Run(fmt.Sprint(each.ID, "/", cut), func(t *testing.T) {
				n := begin(t)
				var log []events.CloudwatchLogsLogEvent
				for i, line := range each.Lines {
					log = append(log, events.CloudwatchLogsLogEvent{Timestamp: n.Clock.Now().UnixMilli() + int64(i), Message: line})
				}
				batches := [][]events.CloudwatchLogsLogEvent{log[:cut/2], log[cut/2:]}
				if cut%2 == 1 {
					slices.Reverse(batches)
				}
				for _, batch := range slices.Repeat(batches, 2) {
					n.Advance(time.Minute)
					n.must(n.ShipEvents(n.ctx, each.Component, batch))
					n.must(n.Drain(n.ctx, n.Config.Names().Observations))
				}
				require.Len(t, n.alerts(), each.Expect.Alerts)
				for _, a := range n.alerts() {
					assert.Contains(t, string(each.Expect.Type), `"`+string(a.Type)+`"`)
					assert.Contains(t, a.Severity, each.Expect.Severity)
					assert.Contains(t, a.JobID, each.Expect.JobID)
					assert.Contains(t, strings.Join(each.Lines, ""), a.JobID)
					if each.Expect.Retryable != nil {
						assert.Equal(t, *each.Expect.Retryable, a.Context.Retryable)
					}
				}
			})
		}
	}
}

func TestATimeoutFindsItsJobInABatchThatComesMinutesLater(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	head := []string{started(request), n.line("INFO", "[av-sync] Starting job "+job)}
	n.must(n.Ship(n.ctx, "av-sync", reported(request, "Status: timeout")))
	n.pass(8 * time.Minute)
	assert.Equal(t, "operator", n.alert().ChannelID, "it is on record at once")

	n.must(n.Ship(n.ctx, "av-sync", head...))
	n.pass(6 * time.Minute)
	assert.Equal(t, []string{"demo-channel", job}, []string{n.alert().ChannelID, n.alert().JobID})
	assert.Empty(t, n.Cloud.Published())
}

func TestLateEvidenceReopensNothingButANewFailureIsANewAlert(t *testing.T) {
	n := begin(t)
	late := n.logged("av-sync", job, "an-earlier-try")
	n.fail("av-sync", passing, nil)
	n.drain()
	n.Advance(time.Minute)
	n.observe(late)
	n.drain()
	assert.Equal(t, alert.Resolved, n.alert().Status)

	n.fail("av-sync", passing, nil)
	n.drain()
	assert.Len(t, n.alerts(), 2)
}

func TestAnEscalatedAlertClosesOnEvidence(t *testing.T) {
	n := begin(t)
	n.fail("av-sync", passing, errStillBroken)
	n.pass(10 * time.Minute)
	require.Equal(t, alert.Escalated, n.alert().Status)
	n.must(n.MoveOn(n.ctx, job, "av-sync"))
	n.pass(2 * time.Minute)
	assert.Equal(t, alert.SelfHealed, n.alert().Resolution)
}

func TestAHighCauseThatJoinsAMediumAlertStillGetsItsRecoveryAndItsText(t *testing.T) {
	n := begin(t)
	n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
	n.pass(24 * time.Minute)
	require.Equal(t, []any{alert.InngestStall, alert.Escalated}, []any{n.alert().Type, n.alert().Status})

	reruns := n.worker("av-sync", errStillBroken, errStillBroken)
	n.must(n.RunWorker(n.ctx, "av-sync", job))
	n.drain()
	assert.Equal(t, []any{alert.LambdaError, alert.High}, []any{n.alert().Type, n.alert().Severity})
	assert.EqualValues(t, 1, reruns.Load())
	assert.Len(t, n.Cloud.Texts(), 1)
}

func TestABrokenDeploymentIsOneAlertForTheOperatorUntilTheFunctionWorksAgain(t *testing.T) {
	n := begin(t)
	for i := range 20 {
		id := fmt.Sprintf("%s%02d", request[:34], i)
		n.must(n.Ship(n.ctx, "av-sync", "INIT_REPORT Init Duration: 161.20 ms\tPhase: invoke\tStatus: error\tError Type: Runtime.ImportModuleError\n",
			started(id), reported(id, "Status: error\tError Type: Runtime.ImportModuleError")))
	}
	n.pass(30 * time.Minute)
	assert.Equal(t, []any{"operator", alert.Escalated}, []any{n.alert().ChannelID, n.alert().Status}, "silence is not health")
	assert.Len(t, n.Cloud.Published(), 1)
	assert.Empty(t, n.Cloud.Texts())

	n.CountInLambda("av-sync", "Invocations", 3)
	n.pass(40 * time.Minute)
	assert.Equal(t, alert.SelfHealed, n.alert().Resolution)
}

func TestAJobInDoubtIsLeftAloneAndTheOperatorIsTold(t *testing.T) {
	for name, arrange := range map[string]func(*night){
		"at another step": func(n *night) { n.must(n.AddJob(n.ctx, rig.Demo, job, "audio-gen")) },
		"long past the step": func(n *night) {
			n.must(n.AddJob(n.ctx, rig.Demo, job, "shorts-gen"))
			n.Advance(5 * time.Minute)
		},
		"unknown": func(*night) {},
		"with two channels": func(n *night) {
			n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
			n.must(n.Host.PutChannel(n.ctx, seed.Channel{ID: "second-channel", UserID: rig.Demo.User}))
		},
		"unreadable": func(n *night) {
			n.must(n.AddJob(n.ctx, rig.Demo, job, "av-sync"))
			n.Cloud.Inject(localaws.Fault{Resource: "production-jobs", Code: "AccessDeniedException"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := begin(t)
			arrange(n)
			reruns := n.worker("av-sync", errStillBroken, nil)
			n.must(n.RunWorker(n.ctx, "av-sync", job))
			n.drain()
			assert.Equal(t, "operator", n.alert().ChannelID)
			assert.Zero(t, reruns.Load())
			assert.Len(t, n.Cloud.Published(), 1)
			assert.Empty(t, n.Cloud.Texts())
			assert.Empty(t, n.inbox(rig.Demo.User))
		})
	}
}

func TestTheHostsOtherKeyShapesWorkToo(t *testing.T) {
	t.Parallel()
	n := beginWith(t, rig.Options{Shape: seed.LastShape})
	n.fail("av-sync", passing, errStillBroken)
	n.drain()
	assert.Equal(t, alert.RestartLambda, n.alert().Plan.Action)
	assert.Len(t, n.Cloud.Texts(), 1)
}

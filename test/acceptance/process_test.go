package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/rig"
	"github.com/rrq-factory/sentinel/pkg/alert"
)

// invokeProcess starts the built handler and gives it one event over Lambda's runtime API. The channel carries its reply.
func (n *night) invokeProcess(binary, configPath string, batch []events.SQSMessage) (*exec.Cmd, <-chan string) {
	var delivered atomic.Bool
	replied := make(chan string, 1)
	runtime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			reply, _ := io.ReadAll(r.Body)
			w.WriteHeader(http.StatusAccepted)
			replied <- string(reply)
		case delivered.Swap(true):
			<-r.Context().Done()
		default:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "request")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(17*time.Minute).UnixMilli()))
			assert.NoError(n.t, json.NewEncoder(w).Encode(events.SQSEvent{Records: batch}))
		}
	}))
	process := exec.Command(binary)
	process.Env = append(n.Environ(configPath), "AWS_LAMBDA_RUNTIME_API="+strings.TrimPrefix(runtime.URL, "http://"))
	n.must(process.Start())
	n.t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
		runtime.Close()
	})
	return process, replied
}

func TestAHandlerProcessKilledInMidRecoveryLeavesOneEffectAndAReceiptForTheNext(t *testing.T) {
	t.Parallel()
	binary, configPath := filepath.Join(t.TempDir(), "bootstrap"), filepath.Join(t.TempDir(), "sentinel.yaml")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../functions/handler").CombinedOutput()
	require.NoError(t, err, string(output))
	n := beginWith(t, rig.Options{Clock: clockwork.NewRealClock()})
	configuration, err := n.ConfigFile()
	n.must(err)
	n.must(os.WriteFile(configPath, configuration, 0o600))

	var reruns atomic.Int32
	working, killed := make(chan struct{}), make(chan struct{})
	n.AddWorker("av-sync", func(_ context.Context, run *rig.Run) error {
		if !run.Rerun {
			return errStillBroken
		}
		reruns.Add(1)
		working <- struct{}{}
		<-killed
		return nil
	})
	n.runJob(rig.Demo, job, "av-sync")
	n.must(n.Drain(n.ctx, n.Lanes()[:2]...))
	nudge, err := n.Receive(n.ctx, n.Config.Names().Recoveries, 0)
	n.must(err)

	first, replied := n.invokeProcess(binary, configPath, nudge)
	select {
	case <-working:
	case reply := <-replied:
		t.Fatal("the handler finished without running the worker: ", reply)
	}
	n.must(first.Process.Kill())
	_, _ = first.Process.Wait()
	close(killed)
	require.Equal(t, []any{alert.Retrying, alert.Outcome("")}, []any{n.alert().Status, n.alert().Attempt.Outcome})
	require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(n.Cloud.LogRecords()), "Complete.") }, time.Minute, 10*time.Millisecond)

	// A real process keeps real time, so the dead one's lease is run out by hand.
	n.update(n.alert(), func(a *alert.Alert) error { a.Lease.Until = n.Clock.Now(); return nil })
	_, replied = n.invokeProcess(binary, configPath, nudge)
	assert.JSONEq(t, `{"batchItemFailures":[]}`, <-replied)

	a := n.alert()
	assert.Equal(t, alert.Recovered, a.Resolution)
	assert.EqualValues(t, 1, reruns.Load())
	assert.Equal(t, n.Cloud.Invocations()[1].RequestID, a.Attempt.Receipt)
	assert.Contains(t, storyOf(a), "the worker's receipt shows success")
}

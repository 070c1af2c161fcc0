package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// process is the built binary, served by a Lambda Runtime API of its own.
type process struct {
	pid      int
	payloads chan []byte
	// failures gets the error of each invocation, or "".
	failures chan string
}

func launch(t *testing.T, cloud *localaws.Cloud) *process {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "bootstrap")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	queue, err := sqs.NewFromConfig(cloud.Config()).CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String("observations")})
	require.NoError(t, err)
	cloud.ResetCalls()

	p := &process{payloads: make(chan []byte), failures: make(chan string, 4)}
	api := httptest.NewServer(p)
	t.Cleanup(api.Close)
	command := exec.Command(binary)
	command.Env = append(cloud.Environ(), "AWS_LAMBDA_RUNTIME_API="+api.Listener.Addr().String(),
		"SENTINEL_OBSERVATIONS_QUEUE_URL="+*queue.QueueUrl, "SIGNOZ_ENDPOINT="+cloud.OTLPURL())
	require.NoError(t, command.Start())
	p.pid = command.Process.Pid
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return p
}

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		failure, _ := io.ReadAll(r.Body)
		if !strings.HasSuffix(r.URL.Path, "/error") {
			failure = nil
		}
		w.WriteHeader(http.StatusAccepted)
		p.failures <- string(failure)
		return
	}
	select {
	case payload := <-p.payloads:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "test")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Minute).UnixMilli(), 10))
		_, _ = w.Write(payload)
	case <-r.Context().Done():
	}
}

func (p *process) invoke(payload []byte) string {
	giveUp := time.After(time.Minute)
	select {
	case p.payloads <- payload:
	case <-giveUp:
		return "the function asked for no event"
	}
	select {
	case failure := <-p.failures:
		return failure
	case <-giveUp:
		return "the function gave no answer"
	}
}

func zipped(data string) []byte {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, _ = io.WriteString(zip, data)
	_ = zip.Close()
	return out.Bytes()
}

func event(data []byte) []byte {
	return []byte(`{"awslogs":{"data":"` + base64.StdEncoding.EncodeToString(data) + `"}}`)
}

// eventOf takes messages that need no escaping, and leaves their bytes as they are.
func eventOf(messages ...string) []byte {
	records := make([]string, len(messages))
	for i, message := range messages {
		records[i] = fmt.Sprintf(`{"id":"%d","timestamp":1772672410120,"message":"%s"}`, i, message)
	}
	return event(zipped(`{"messageType":"DATA_MESSAGE","logGroup":"/aws/lambda/w","logStream":"s","logEvents":[` + strings.Join(records, ",") + `]}`))
}

func TestTheBuiltBinary(t *testing.T) {
	cloud := localaws.New(t, clockwork.NewRealClock())
	function := launch(t, cloud)
	delivered := func(t *testing.T, messages ...string) (bodies []string) {
		t.Helper()
		before := len(cloud.LogRecords())
		require.Empty(t, function.invoke(eventOf(messages...)))
		for _, record := range cloud.LogRecords()[before:] {
			bodies = append(bodies, record.GetBody().GetStringValue())
		}
		return bodies
	}
	many := make([]string, 5000)
	for i := range many {
		many[i] = fmt.Sprintf("rendered frame %d", i)
	}

	t.Run("makes no call until it needs one", func(t *testing.T) {
		require.Empty(t, function.invoke(eventOf()))
		assert.Empty(t, cloud.Calls())
	})
	t.Run("delivers 5,000 of 5,000 records", func(t *testing.T) {
		assert.Equal(t, many, delivered(t, many...))
	})
	t.Run("delivers invalid UTF-8 and a 1 MB line", func(t *testing.T) {
		long := strings.Repeat("word ", 1<<20/5)
		assert.True(t, slices.Equal([]string{"a\uFFFDb", long}, delivered(t, "a\xffb", long)))
	})
	for _, status := range []int{http.StatusRequestEntityTooLarge, http.StatusTooManyRequests} {
		t.Run("delivers everything once after "+http.StatusText(status), func(t *testing.T) {
			cloud.Inject(localaws.Fault{Operation: "ExportLogs", Status: status, Times: 2})
			assert.Equal(t, many, delivered(t, many...))
		})
	}
	t.Run("finds the failures in the sample events", func(t *testing.T) {
		for name, sends := range map[string]int{"failure": 1, "timeout": 1, "healthy": 0} {
			payload, err := os.ReadFile("../../events/forwarder-" + name + ".json")
			require.NoError(t, err)
			cloud.ResetCalls()
			require.Empty(t, function.invoke(payload))
			assert.Len(t, cloud.CallsTo(localaws.SQS, "SendMessageBatch"), sends, name)
		}
	})
	t.Run("meets the limits within 128 MB and goes on", func(t *testing.T) {
		assert.Contains(t, function.invoke(event(bytes.Repeat(zipped(strings.Repeat(" ", 1<<20)), 2000))), "past the limit of 16 MiB")
		assert.Contains(t, function.invoke(event(zipped(`{"logEvents":[`+strings.Repeat("{},", 5<<20)+`{}]}`))), "limit of 100000 records")
		assert.Len(t, delivered(t, slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 15)...), 15)

		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", function.pid))
		if err != nil {
			t.Skip("peak memory is read from /proc")
		}
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		kilobytes, err := strconv.Atoi(strings.Fields(peak)[0])
		require.NoError(t, err)
		t.Logf("peak memory: %d MB", kilobytes>>10)
		assert.Less(t, kilobytes, 128<<10)
	})
}

package forward_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jonboulle/clockwork"
	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/forward"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const request = "6513270e-269e-4d37-b2a7-4de452e6b438"

var (
	epoch    = time.Date(2026, 3, 4, 2, 0, 0, 0, time.UTC)
	start    = "START RequestId: " + request + " Version: $LATEST\n"
	starting = node("INFO", "[av-sync] Starting job brief-7, 14 segments")
	failed   = node("ERROR", "[av-sync][brief-7] FAILED: boom")
	report   = "REPORT RequestId: " + request + "\tDuration: 8120.00 ms\tBilled Duration: 8121 ms\tMemory Size: 2048 MB\tMax Memory Used: 310 MB\t\n"
)

func node(level, message string) string {
	return "2026-03-04T02:00:00.000Z\t" + request + "\t" + level + "\t" + message + "\n"
}

// world is a forwarder with the embedded AWS as its queue and its collector.
type world struct {
	*localaws.Cloud
	t         *testing.T
	clock     *clockwork.FakeClock
	config    *config.Config
	env       deploy.Env
	sqs       *sqs.Client
	queueURL  string
	forwarder *forward.Forwarder
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, clock: clockwork.NewFakeClockAt(epoch.Add(time.Minute))}
	w.Cloud = localaws.New(t, w.clock)
	w.env = deploy.Env{deploy.CollectorEndpoint: w.OTLPURL(), deploy.CollectorKey: "key"}
	w.sqs = sqs.NewFromConfig(w.Config())
	created, err := w.sqs.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String("observations")})
	require.NoError(t, err)
	w.queueURL = *created.QueueUrl
	w.config, err = config.Load("")
	require.NoError(t, err)
	w.restart()
	return w
}

func (w *world) restart() {
	rt := deploy.Runtime{Config: w.config, Env: w.env, SDK: w.Config(), Clock: w.clock, Out: io.Discard}
	w.forwarder = forward.New(w.config, queue.Sender{API: w.sqs, URL: w.queueURL}, telemetry.New(rt, rt.Secrets(), "forwarder"), w.clock)
}

// behind puts a gate before the collector. The gate sees each log request's
// body, decompressed, and reports whether it has answered in the collector's place.
func (w *world) behind(gate func(reply http.ResponseWriter, body []byte) bool) {
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		body := sent
		if unzip, err := gzip.NewReader(bytes.NewReader(sent)); err == nil {
			body, _ = io.ReadAll(unzip)
		}
		if !strings.HasSuffix(r.URL.Path, "/logs") || !gate(reply, body) {
			r.Body = io.NopCloser(bytes.NewReader(sent))
			w.ServeHTTP(reply, r)
		}
	}))
	w.t.Cleanup(server.Close)
	w.env[deploy.CollectorEndpoint] = server.URL + strings.TrimPrefix(w.OTLPURL(), w.URL)
}

func (w *world) forward(lines ...string) error {
	records := make([]string, len(lines))
	for i, line := range lines {
		records[i] = record(i, line)
	}
	return w.forwarder.Forward(w.t.Context(), pack(batchOf(records...)))
}

func (w *world) messages() []queue.Message {
	var messages []queue.Message
	for {
		got, err := w.sqs.ReceiveMessage(w.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &w.queueURL, MaxNumberOfMessages: 10})
		require.NoError(w.t, err)
		if len(got.Messages) == 0 {
			return messages
		}
		for _, each := range got.Messages {
			var message queue.Message
			require.NoError(w.t, json.Unmarshal([]byte(*each.Body), &message))
			messages = append(messages, message)
		}
	}
}

func (w *world) bodies() []string {
	var bodies []string
	for _, each := range w.LogRecords() {
		bodies = append(bodies, each.GetBody().GetStringValue())
	}
	return bodies
}

func (w *world) exports() int { return len(w.CallsTo(localaws.OTLP, "ExportLogs")) }

func record(i int, message string) string {
	quoted, _ := json.Marshal(message)
	return fmt.Sprintf(`{"id":"%d","timestamp":%d,"message":%s}`, i, epoch.UnixMilli()+int64(i), quoted)
}

func batchOf(records ...string) string {
	return `{"messageType":"DATA_MESSAGE","logGroup":"/aws/lambda/rrq-av-sync","logStream":"s","logEvents":[` + strings.Join(records, ",") + `]}`
}

func pack(data string) []byte {
	var zipped bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
	_, _ = io.WriteString(zip, data)
	_ = zip.Close()
	return []byte(`{"awslogs":{"data":"` + base64.StdEncoding.EncodeToString(zipped.Bytes()) + `"}}`)
}

func numbered(n, width int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf("line %d %s", i, strings.Repeat("x", width))
	}
	return lines
}

func attributes(list []*commonpb.KeyValue) map[string]string {
	values := map[string]string{}
	for _, each := range list {
		values[each.GetKey()] = each.GetValue().GetStringValue()
	}
	return values
}

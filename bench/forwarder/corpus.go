package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/rrq-factory/sentinel/bench/internal/try"
)

// mix is the make-up of a worker's log. The shares are of its application lines.
type mix struct {
	json, stacks, secrets float64
	// padding is the number of further phrases in each line.
	padding int
	// jobs makes lines carry "[tag][job]", and platformJSON puts Lambda's own lines in its JSON format.
	jobs, platformJSON bool
}

var (
	steps   = []string{"research", "script", "audio", "render", "upload", "qa"}
	workers = []string{"audio-gen", "visual-gen", "av-sync", "shorts-gen", "uploader", "code-agent"}
)

type logEvent struct {
	ID        string `json:"id"`
	Timestamp int64  `json:"timestamp"`
	Message   string `json:"message"`
}

// author writes back-to-back invocations of one worker.
type author struct {
	*rand.Rand
	mix    mix
	worker string
	now    time.Time
	salt   uint64
	events []logEvent
}

// subscriptionEvent returns a Lambda payload of the given number of records.
func subscriptionEvent(random *rand.Rand, m mix, records int) []byte {
	a := &author{Rand: random, mix: m, salt: random.Uint64()}
	a.worker, a.now = a.pick(workers), time.UnixMilli(1767225600000+a.Int64N(86400000)).UTC()
	for len(a.events) < records {
		a.invocation()
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	try.Get(fmt.Fprintf(writer, `{"messageType":"DATA_MESSAGE","owner":"123456789012","logGroup":"/aws/lambda/rrq-%s",`+
		`"logStream":"2026/01/01/[$LATEST]%s","subscriptionFilters":["sentinel"],"logEvents":%s}`, a.worker, a.hex(32), compact(a.events[:records])))
	try.Do(writer.Close())
	return fmt.Appendf(nil, `{"awslogs":{"data":"%s"}}`, base64.StdEncoding.EncodeToString(zipped.Bytes()))
}

func (a *author) invocation() {
	id := fmt.Sprintf("%s-%s-4%s-a%s-%s", a.hex(8), a.hex(4), a.hex(3), a.hex(3), a.hex(12))
	began, prefix := a.now, ""
	a.platform("START RequestId: "+id+" Version: $LATEST", "start", id, `"version":"$LATEST"`)
	if a.mix.jobs {
		prefix = fmt.Sprintf("[%s][brief-%d] ", a.worker, a.IntN(1e6))
	}
	for range 2 + a.IntN(9) {
		a.now = a.now.Add(time.Duration(a.IntN(40)) * time.Millisecond)
		level, message := a.level(), prefix+a.message()
		if a.Float64() < a.mix.stacks {
			level, message = "ERROR", prefix+a.stack()
		}
		if a.Float64() < a.mix.json {
			a.write(fmt.Sprintf(`{"timestamp":%q,"level":%q,"requestId":%q,"message":%s}`, a.stamp(), level, id, compact(message)))
		} else {
			a.write(a.stamp() + "\t" + id + "\t" + level + "\t" + message)
		}
	}
	took, used := float64(a.now.Sub(began).Milliseconds())+a.Float64(), 80+a.IntN(120)
	a.platform("END RequestId: "+id, "runtimeDone", id, `"status":"success"`)
	a.platform(fmt.Sprintf("REPORT RequestId: %s\tDuration: %.2f ms\tBilled Duration: %d ms\tMemory Size: 512 MB\tMax Memory Used: %d MB\t", id, took, int(took)+1, used),
		"report", id, fmt.Sprintf(`"metrics":{"durationMs":%.2f,"billedDurationMs":%d,"memorySizeMB":512,"maxMemoryUsedMB":%d},"status":"success"`, took, int(took)+1, used))
	a.now = a.now.Add(time.Duration(a.IntN(500)) * time.Millisecond)
}

func (a *author) platform(text, kind, id, fields string) {
	if a.mix.platformJSON {
		text = fmt.Sprintf(`{"time":%q,"type":"platform.%s","record":{"requestId":%q,%s}}`, a.stamp(), kind, id, fields)
	}
	a.write(text)
}

// write gives the event an id like CloudWatch's: 56 digits, with the time in the high bits and a counter in the low.
func (a *author) write(message string) {
	id := new(big.Int).Lsh(big.NewInt(a.now.UnixMilli()), 144)
	id.Add(id, new(big.Int).Lsh(new(big.Int).SetUint64(a.salt), 32)).Add(id, big.NewInt(int64(len(a.events))))
	a.events = append(a.events, logEvent{id.String(), a.now.UnixMilli(), message + "\n"})
}

func (a *author) level() string {
	if a.IntN(5) > 0 {
		return "INFO"
	}
	return a.pick([]string{"DEBUG", "DEBUG", "WARN", "ERROR"})
}

func (a *author) message() string {
	phrases := make([]string, 1+a.mix.padding)
	for i := range phrases {
		step, n := a.pick(steps), 1+a.IntN(4999)
		phrases[i] = a.pick([]string{
			fmt.Sprintf("%s done in %d ms", step, n), "starting " + step, "job " + a.hex(8) + " queued",
			fmt.Sprintf("GET /v1/%s/%d 200", step, n), fmt.Sprintf("cache miss %s:%d", step, n),
			fmt.Sprintf(`title "café %d" ✓`, n), fmt.Sprintf("retry %d/3 for %s", n%4, step),
		})
	}
	if a.Float64() < a.mix.secrets {
		phrases = append(phrases, a.pick([]string{
			"Authorization: Bearer " + a.hex(40), "key AKIA" + strings.ToUpper(a.hex(16)), "password=" + a.hex(12),
			"owner " + a.hex(6) + "@example.com", "https://assets.example.com/a.mp4?X-Amz-Signature=" + a.hex(64),
		}))
	}
	return strings.Join(phrases, "; ")
}

func (a *author) stack() string {
	var stack strings.Builder
	stack.WriteString("TypeError: Cannot read properties of undefined (reading 'id')")
	for range 4 + a.IntN(6) {
		fmt.Fprintf(&stack, "\n    at %sStep (/var/task/%s.js:%d:%d)", a.pick(steps), a.pick(steps), a.IntN(900), a.IntN(60))
	}
	return stack.String()
}

func (a *author) stamp() string { return a.now.Format("2006-01-02T15:04:05.000Z") }

func (a *author) pick(from []string) string { return from[a.IntN(len(from))] }

func (a *author) hex(digits int) string {
	out := make([]byte, digits)
	for i := range out {
		out[i] = "0123456789abcdef"[a.IntN(16)]
	}
	return string(out)
}

func compact[T any](value T) []byte { return try.Get(json.Marshal(value)) }

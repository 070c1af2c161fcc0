package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/app/handler"
)

// weather is how badly a schedule treats the handlers. Each field is a probability.
type weather struct {
	crash, duplicate, drop, sweep, stall float64
	// crashAt, if not zero, kills the handler that reaches this pause, counting from one.
	crashAt  int
	handlers int
}

// actor is one invocation of the handler. Only one actor runs at a time: each
// pauses before and after every write and every effect, and the seed picks who goes on.
type actor struct {
	message events.SQSMessage
	sandbox *handler.Function
	// calls lets one request through at a time, so that a paused actor has none in flight.
	calls    sync.Mutex
	resume   chan struct{}
	dead     bool
	failed   bool
	pausedAt time.Time
}

type actorKey struct{}

type scheduler struct {
	*world
	weather
	random *rand.Rand
	// warm are the sandboxes that are idle. One whose actor was killed is not used again.
	warm []*handler.Function

	pending []events.SQSMessage
	paused  []*actor
	running *actor
	// yielded carries true when the running actor pauses, and false when it ends.
	yielded chan bool
	mail    bool

	pauses, crashes, stalls int
}

func newScheduler(w *world, seed uint64, conditions weather) *scheduler {
	s := &scheduler{world: w, weather: conditions, random: rand.New(rand.NewPCG(seed, 1)), yielded: make(chan bool), mail: true}
	w.midWork = func() { s.pause(s.running) }
	w.Cloud.OnRerun(func(localaws.Run) { s.pause(s.running) }) // Inngest is not reached through the SDK
	return s
}

func (s *scheduler) sandbox() *handler.Function {
	if last := len(s.warm) - 1; last >= 0 {
		function := s.warm[last]
		s.warm = s.warm[:last]
		return function
	}
	runtime := s.Runtime("handler")
	runtime.SDK.HTTPClient = &http.Client{Transport: s}
	function, err := handler.New(runtime)
	s.must(err)
	return function
}

func (s *scheduler) chance(p float64) bool { return s.random.Float64() < p }

// RoundTrip carries the handler's AWS calls.
func (s *scheduler) RoundTrip(request *http.Request) (*http.Response, error) {
	a := request.Context().Value(actorKey{}).(*actor)
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	a.calls.Lock()
	defer a.calls.Unlock()
	mutates := mutates(request, body)
	if mutates && !a.dead {
		s.pause(a)
	}
	if a.dead {
		return nil, context.Canceled
	}
	// A call that has left the process lands, even if the process then dies.
	reply, err := s.Cloud.RoundTrip(request.WithContext(context.WithoutCancel(request.Context())))
	if mutates {
		s.mail = true
		if err == nil && reply.StatusCode == http.StatusOK && bytes.Contains(body, []byte(`"status":{"S":"RESOLVED"}`)) && !s.recovered {
			s.violate("the alert was resolved before anything had recovered")
		}
		if !a.dead {
			s.pause(a)
		}
	}
	if a.dead {
		return nil, context.Canceled
	}
	return reply, err
}

func mutates(request *http.Request, body []byte) bool {
	_, operation, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	for _, action := range []string{"Action=Publish", "Action=RunInstances", "Action=TerminateInstances"} {
		if bytes.Contains(body, []byte(action)) {
			return true
		}
	}
	return slices.Contains([]string{"PutItem", "UpdateItem", "TransactWriteItems", "SendMessageBatch"}, operation) ||
		strings.HasSuffix(request.URL.Path, "/invocations") || strings.HasSuffix(request.URL.Path, "/converse")
}

// pause hands control back, and may come back to find the actor killed.
func (s *scheduler) pause(a *actor) {
	a.pausedAt = s.Clock.Now()
	s.yielded <- true
	<-a.resume
}

// run lets an actor go until it pauses or ends.
func (s *scheduler) run(a *actor) {
	s.running = a
	a.resume <- struct{}{}
	if <-s.yielded {
		s.paused = append(s.paused, a)
		return
	}
	if !a.dead {
		s.warm = append(s.warm, a.sandbox)
	}
	// SQS never loses a message that was not deleted, but a nudge must be safe to lose.
	if (a.dead || a.failed) && (!s.isNudge(a.message) || !s.chance(s.drop)) {
		s.pending = append(s.pending, a.message)
	}
}

func (s *scheduler) isNudge(message events.SQSMessage) bool {
	return !strings.HasSuffix(message.EventSourceARN, s.Config.Names().Observations)
}

func (s *scheduler) deliver() {
	i := s.random.IntN(len(s.pending))
	message := s.pending[i]
	if !s.chance(s.duplicate) {
		s.pending = slices.Delete(s.pending, i, i+1)
	}
	if s.isNudge(message) && s.chance(s.drop) {
		return
	}
	a := &actor{message: message, sandbox: s.sandbox(), resume: make(chan struct{})}
	ctx := context.WithValue(s.ctx, actorKey{}, a)
	go func() {
		<-a.resume
		event, _ := json.Marshal(events.SQSEvent{Records: []events.SQSMessage{message}})
		reply, err := a.sandbox.Invoke(ctx, event)
		a.failed = err != nil || bytes.Contains(reply, []byte(message.MessageId))
		s.yielded <- false
	}()
	s.run(a)
}

func (s *scheduler) proceed() {
	i := s.random.IntN(len(s.paused))
	a := s.paused[i]
	s.paused = slices.Delete(s.paused, i, i+1)
	if s.Clock.Since(a.pausedAt) >= alert.LeaseTime/2 {
		s.stalls++ // a handler frozen past its lease is a crash that comes back to life
	}
	if s.pauses++; !a.dead && (s.pauses == s.crashAt || s.chance(s.crash)) {
		s.crashes++
		a.dead = true
	}
	s.run(a)
}

// collect moves what has been sent into the scheduler's hands.
func (s *scheduler) collect() {
	if !s.mail {
		return
	}
	s.mail = false
	for _, lane := range s.Lanes() {
		for {
			batch, err := s.Receive(s.ctx, lane, 0)
			if s.must(err); len(batch) == 0 {
				break
			}
			for _, message := range batch {
				_, err := s.queues.DeleteMessage(s.ctx, &sqs.DeleteMessageInput{QueueUrl: new(s.Cloud.QueueURL(lane)), ReceiptHandle: &message.ReceiptHandle})
				s.must(err)
			}
			s.pending = append(s.pending, batch...)
		}
	}
}

func (s *scheduler) poll(after time.Duration) {
	s.Advance(after)
	s.tick()
	s.must(s.Sweep(s.ctx))
	s.mail = true
}

// play runs handlers until nothing is left to deliver.
func (s *scheduler) play() {
	const mostSteps = 3000
	for step := 0; ; step++ {
		s.Advance(time.Millisecond)
		s.collect()
		switch {
		case len(s.pending) == 0 && len(s.paused) == 0:
			return
		case step == mostSteps:
			s.violate(fmt.Sprint("still busy after ", mostSteps, " steps"))
			s.pending = nil
		case step > mostSteps:
			s.pending, s.paused[0].dead = nil, true
			s.proceed()
		case s.chance(s.stall):
			s.poll(alert.PollInterval)
		case s.chance(s.sweep):
			s.poll(0)
		case len(s.pending) > 0 && len(s.paused) < s.handlers && (len(s.paused) == 0 || s.chance(0.5)):
			s.deliver()
		default:
			s.proceed()
		}
	}
}

package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jonboulle/clockwork"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/detect"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

const (
	// patience is how long a collector has to accept a request, retries included.
	patience = 3 * time.Second
	// For doubtFor after that has run out, it gets briefPatience and no retry: an
	// outage then holds little concurrency, and its end is still noticed at once.
	doubtFor      = 30 * time.Second
	briefPatience = 250 * time.Millisecond

	// requestRecords bounds the memory that a request's encoding takes.
	requestRecords = 2500
	// A refusal as too large lowers the size of later requests, but not below smallestLimit.
	smallestLimit = 64 << 10
	// A record is not shortened below shortestBody: its size cannot be the trouble.
	shortestBody = 1 << 10
	// maxRefusals is how many records in a row may be refused before the fault is taken to be the collector's.
	maxRefusals = 8
)

// shipper delivers records to the collector. It calls the exporter directly,
// since the SDK's batch processor drops records without saying so.
type shipper struct {
	settings  config.Telemetry
	telemetry *telemetry.Telemetry
	clock     clockwork.Clock

	target     telemetry.Target
	exporter   *otlploghttp.Exporter
	limit      int
	doubtUntil time.Time

	recorders map[detect.Stream]*recorder
	records   []sdklog.Record
	// refused is the first refusal of the batch in hand, and inARow counts those since an acceptance.
	refused error
	inARow  int
}

func newShipper(settings config.Telemetry, tel *telemetry.Telemetry, clock clockwork.Clock) *shipper {
	return &shipper{settings: settings, telemetry: tel, clock: clock, recorders: map[detect.Stream]*recorder{}}
}

// ship does nothing where no collector is set.
func (s *shipper) ship(ctx context.Context, stream detect.Stream, entries []entry) error {
	err := s.connect(ctx)
	if err == nil && s.exporter != nil {
		s.refused, s.inARow = nil, 0
		err = s.sendAll(ctx, s.recorderFor(ctx, stream), entries)
		if err == nil && s.refused != nil {
			err = fmt.Errorf("some records were refused: %w", s.refused)
		}
	}
	if err != nil {
		return fmt.Errorf("export to the collector, which `sentinel doctor` checks: %w", err)
	}
	return nil
}

func (s *shipper) connect(ctx context.Context) error {
	target, err := s.telemetry.Target(ctx)
	if err != nil || target.Equal(s.target) {
		return err
	}
	var exporter *otlploghttp.Exporter
	if target.Endpoint != "" {
		exporter, err = otlploghttp.New(ctx,
			otlploghttp.WithEndpointURL(target.Endpoint+"/v1/logs"), otlploghttp.WithHeaders(target.Headers),
			otlploghttp.WithHTTPClient(&http.Client{Transport: newTransport()}),
			otlploghttp.WithCompression(otlploghttp.NoCompression), otlploghttp.WithRetry(otlploghttp.RetryConfig{}))
		if err != nil {
			return err
		}
	}
	s.target, s.exporter, s.limit, s.doubtUntil = target, exporter, s.settings.MaxPayloadBytes, time.Time{}
	return nil
}

func (s *shipper) recorderFor(ctx context.Context, stream detect.Stream) *recorder {
	const maxKept = 256
	r := s.recorders[stream]
	if r == nil {
		if len(s.recorders) == maxKept {
			clear(s.recorders)
		}
		r = newRecorder(ctx, s.settings, stream)
		s.recorders[stream] = r
	}
	r.observedAt(s.clock.Now())
	return r
}

func (s *shipper) sendAll(ctx context.Context, r *recorder, entries []entry) error {
	for chunk := range slices.Chunk(entries, requestRecords) {
		records := slices.Grow(s.records[:0], len(chunk))[:len(chunk)]
		size := 0
		for i := range chunk {
			size += r.fill(&records[i], &chunk[i])
		}
		err := s.send(ctx, records, size)
		clear(records)
		if s.records = records; err != nil {
			return err
		}
	}
	return nil
}

// send delivers records in as many requests as it takes. It notes refusals and
// goes on, and returns an error only when there is no use in sending more.
func (s *shipper) send(ctx context.Context, records []sdklog.Record, size int) error {
	if room := s.limit - requestOverhead; size > room {
		if len(records) > 1 {
			return s.sendHalves(ctx, records)
		}
		shorten(&records[0], room-recordOverhead-2*maxIDBytes)
	}
	err := s.export(ctx, records)
	if err == nil {
		s.inARow = 0
	}
	var answer *refusal
	if !errors.As(err, &answer) || !answer.blamesRecords() {
		return err
	}
	tooLarge := answer.status == http.StatusRequestEntityTooLarge
	if tooLarge {
		s.limit = min(s.limit, max(size/2+size/8, smallestLimit))
	}
	switch body := len(records[0].Body().AsString()); {
	case len(records) > 1 && answer.rejected == 0:
		return s.sendHalves(ctx, records)
	case tooLarge && body > shortestBody:
		shorten(&records[0], body/2)
		return s.send(ctx, records, sizeOf(&records[0]))
	}
	s.refused = cmp.Or(s.refused, error(answer))
	if s.inARow++; s.inARow > maxRefusals && answer.rejected == 0 {
		return answer
	}
	return nil
}

func (s *shipper) sendHalves(ctx context.Context, records []sdklog.Record) error {
	for half := range slices.Chunk(records, (len(records)+1)/2) {
		size := 0
		for i := range half {
			size += sizeOf(&half[i])
		}
		if err := s.send(ctx, half, size); err != nil {
			return err
		}
	}
	return nil
}

// export makes one request, and repeats it while the collector is busy or unreachable.
func (s *shipper) export(ctx context.Context, records []sdklog.Record) error {
	doubted, wait := s.clock.Now().Before(s.doubtUntil), patience
	if doubted {
		wait = briefPatience
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	pauses := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: time.Second}
	var last error
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		last = s.exporter.Export(ctx, records)
		var answer *refusal
		switch {
		case errors.As(last, &answer) && !answer.passing(), last != nil && doubted:
			return struct{}{}, backoff.Permanent(last)
		case answer != nil && answer.retryAfter > 0:
			return struct{}{}, backoff.RetryAfter(answer.retryAfter)
		}
		return struct{}{}, last
	}, backoff.WithBackOff(&pauses), backoff.WithMaxElapsedTime(wait))

	if answer := (*refusal)(nil); last == nil || errors.As(last, &answer) && !answer.passing() {
		s.doubtUntil = time.Time{}
	} else if !doubted {
		s.doubtUntil = s.clock.Now().Add(doubtFor)
	}
	return last
}

package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/ledger"
	"github.com/rrq-factory/sentinel/pkg/worker"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func (b *bench) wrap(handler any) lambda.Handler {
	options := worker.Options{S3: b.s3, Bucket: b.bucket, Function: function, Clock: clockwork.NewFakeClockAt(noon), Out: io.Discard}
	return worker.New(options).Wrap(handler)
}

func TestWrapFindsItsBucketInTheEnvironment(t *testing.T) {
	b := goBench(t)
	for _, pair := range append(b.cloud.Environ(), worker.BucketVariable+"="+b.bucket) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	const spaced = "{ \"order\" : \"o-7\" }\n"

	reply, err := worker.Wrap(func(in struct{ Order string }) (string, error) { return in.Order, nil }, worker.JobField("order")).
		Invoke(onLambda("req-1", nil), []byte(spaced))

	require.NoError(t, err)
	require.Equal(t, `"o-7"`, string(reply))
	saved, err := b.ledger.Input(t.Context(), ledger.InputKey(lambdacontext.FunctionName, "req-1"))
	require.NoError(t, err)
	require.Equal(t, spaced, string(saved))
}

func TestARunIsLiveWhileTheHandlerWorksAndUntilItsDeadline(t *testing.T) {
	b := goBench(t)
	var run ledger.Run
	ctx, cancel := context.WithTimeout(onLambda("req-1", nil), 5*time.Minute)
	defer cancel()

	_, err := b.wrap(func() { run = b.onlyRun("job_1") }).Invoke(ctx, []byte(event))

	require.NoError(t, err)
	require.True(t, run.Live(noon.Add(4*time.Minute)))
	require.False(t, run.Live(noon.Add(5*time.Minute)))
	require.False(t, b.onlyRun("job_1").Live(noon))
}

func TestAnErrorOrAPanicPassesThroughUntouched(t *testing.T) {
	b := goBench(t)
	cause := errors.New("no voice")

	_, err := b.wrap(func() error { return cause }).Invoke(onLambda("req-1", nil), []byte(event))
	require.Same(t, cause, err)

	require.PanicsWithValue(t, cause, func() { _, _ = b.wrap(func() { panic(cause) }).Invoke(onLambda("req-2", nil), []byte(event)) })
	require.Equal(t, "panic: no voice", b.onlyRun("job_1").Message)
}

func TestAFailureDoesNotHideAnOverlappingSuccess(t *testing.T) {
	b := goBench(t)
	slow := b.wrap(func() error {
		b.run(event, returns(success))
		return errors.New("too late")
	})

	_, err := slow.Invoke(onLambda("slow", nil), []byte(event))

	require.Error(t, err)
	require.Equal(t, ledger.Succeeded, b.onlyRun("job_1").State)
}

func TestRacingCopiesOfAnAttemptDoTheWorkOnce(t *testing.T) {
	b := goBench(t)
	var worked atomic.Int32
	handler := b.wrap(func() { worked.Add(1) })

	var copies sync.WaitGroup
	for i := range 12 {
		copies.Go(func() {
			_, err := handler.Invoke(onLambda(fmt.Sprint("req-", i), map[string]string{ledger.AttemptField: "attempt-1"}), []byte(event))
			assert.NoError(t, err)
		})
	}
	copies.Wait()

	require.EqualValues(t, 1, worked.Load())
}

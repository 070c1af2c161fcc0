package localaws

import (
	"context"
	"encoding/base64"
	"testing"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/stretchr/testify/require"
)

func TestInvokeCarriesPayloadContextAndFunctionError(t *testing.T) {
	c, _ := start(t)
	client := lambda.NewFromConfig(c.Config())
	c.AddFunction(Function{Name: "worker", Handler: func(_ context.Context, in Invocation) Result {
		return Result{Payload: in.Payload, FunctionError: in.ClientContext.Custom["fail"]}
	}})
	out := must(client.Invoke(ctx, &lambda.InvokeInput{
		FunctionName: new(FunctionARN("worker")), Payload: []byte(`{"job":1}`),
		ClientContext: new(base64.StdEncoding.EncodeToString([]byte(`{"custom":{"fail":"Unhandled"}}`))),
	}))
	require.JSONEq(t, `{"job":1}`, string(out.Payload))
	require.Equal(t, "Unhandled", *out.FunctionError)
	id, _ := awsmiddleware.GetRequestIDMetadata(out.ResultMetadata)
	require.Equal(t, c.Invocations()[0].RequestID, id)
	require.Equal(t, []Permission{{"lambda:InvokeFunction", FunctionARN("worker")}}, lastNeeds(c))
	requireCode(t, "ResourceNotFoundException", failure(client.Invoke(ctx, &lambda.InvokeInput{FunctionName: new("other")})))
}

func TestAFunctionOutlivesItsCaller(t *testing.T) {
	c, _ := start(t)
	client, proceed, ended := lambda.NewFromConfig(c.Config()), make(chan struct{}), make(chan error)
	caller, hangUp := context.WithCancel(ctx)
	c.AddFunction(Function{Name: "worker", Handler: func(ctx context.Context, _ Invocation) Result {
		hangUp()
		<-proceed
		ended <- ctx.Err()
		return Result{}
	}})
	require.ErrorIs(t, failure(client.Invoke(caller, &lambda.InvokeInput{FunctionName: new("worker")})), context.Canceled)
	require.EqualValues(t, 202, must(client.Invoke(ctx, &lambda.InvokeInput{FunctionName: new("worker"), InvocationType: "Event"})).StatusCode)
	close(proceed)
	require.NoError(t, <-ended)
	require.NoError(t, <-ended)
}

func TestFunctionsAreListedAndDescribed(t *testing.T) {
	c, _ := start(t)
	client := lambda.NewFromConfig(c.Config())
	c.AddFunction(Function{Name: "a"})
	c.AddFunction(Function{Name: "b", Timeout: time.Minute, Environment: map[string]string{"K": "v"}})
	c.SetPageSize(1)
	c.SetConcurrencyLimit(10)
	last := must(client.ListFunctions(ctx, &lambda.ListFunctionsInput{Marker: must(client.ListFunctions(ctx, nil)).NextMarker}))
	require.Equal(t, "b", *last.Functions[0].FunctionName)
	require.Nil(t, last.NextMarker)
	b := must(client.GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: new("b")}))
	require.EqualValues(t, 60, *b.Timeout)
	require.Equal(t, "v", b.Environment.Variables["K"])
	require.Equal(t, "/aws/lambda/b", *b.LoggingConfig.LogGroup)
	require.EqualValues(t, 10, must(client.GetAccountSettings(ctx, nil)).AccountLimit.ConcurrentExecutions)
}

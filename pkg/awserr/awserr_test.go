package awserr_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/pkg/awserr"
)

func reply(status int, code string) error {
	return fmt.Errorf("read job: %w", &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: status}},
		Err:      &smithy.GenericAPIError{Code: code},
	})
}

func TestQuestionsSeeThroughWrapping(t *testing.T) {
	type answers struct{ notFound, denied, condition, throttled, permanent bool }
	for name, c := range map[string]struct {
		err  error
		want answers
	}{
		"no error":           {nil, answers{}},
		"timeout":            {context.DeadlineExceeded, answers{}},
		"server fault":       {reply(500, "InternalServerError"), answers{}},
		"missing table":      {reply(400, "ResourceNotFoundException"), answers{notFound: true, permanent: true}},
		"missing instance":   {reply(400, "InvalidInstanceID.NotFound"), answers{notFound: true, permanent: true}},
		"missing object":     {reply(404, "NoSuchKey"), answers{notFound: true, permanent: true}},
		"denied table":       {reply(400, "AccessDeniedException"), answers{denied: true, permanent: true}},
		"denied object":      {reply(403, "Forbidden"), answers{denied: true, permanent: true}},
		"lost condition":     {reply(400, "ConditionalCheckFailedException"), answers{condition: true, permanent: true}},
		"throttled table":    {reply(400, "ProvisionedThroughputExceededException"), answers{throttled: true}},
		"throttled as 403":   {reply(403, "RequestThrottled"), answers{throttled: true}},
		"write conflict":     {reply(400, "TransactionConflictException"), answers{}},
		"invalid request":    {reply(400, "ValidationException"), answers{permanent: true}},
		"never left the SDK": {fmt.Errorf("put: %w", smithy.InvalidParamsError{}), answers{permanent: true}},
	} {
		got := answers{awserr.NotFound(c.err), awserr.Denied(c.err), awserr.ConditionFailed(c.err), awserr.Throttled(c.err), awserr.Permanent(c.err)}
		assert.Equal(t, c.want, got, name)
	}
}

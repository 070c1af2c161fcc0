// Package awserr answers named questions about errors from any AWS service.
// It sees through wrapping, and imports no service's client.
package awserr

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

// Code is the service's own name for the error, or "" if no service answered.
func Code(err error) string {
	if api, found := errors.AsType[smithy.APIError](err); found {
		return api.ErrorCode()
	}
	return ""
}

// Is reports whether the error has one of the codes.
func Is(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

// Status is the HTTP status of the reply, or 0 if none came.
func Status(err error) int {
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		return reply.HTTPStatusCode()
	}
	return 0
}

// NotFound reports whether the thing asked for, or its table, bucket or queue, does not exist.
func NotFound(err error) bool {
	code := Code(err)
	return strings.Contains(code, "NotFound") || strings.HasPrefix(code, "NoSuch") ||
		Is(err, "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue")
}

// Denied reports whether the caller lacks a permission or valid credentials.
func Denied(err error) bool {
	if Throttled(err) {
		return false
	}
	status := Status(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden ||
		strings.Contains(Code(err), "AccessDenied") ||
		Is(err, "UnauthorizedOperation", "AuthorizationError", "AuthFailure", "UnrecognizedClientException")
}

// ConditionFailed reports whether a conditional write to DynamoDB or S3 lost.
// A cancelled transaction is not covered: its reasons are per item.
func ConditionFailed(err error) bool {
	return Is(err, "ConditionalCheckFailedException", "PreconditionFailed")
}

// Throttled reports whether the call was turned away for its rate, and so had no effect.
func Throttled(err error) bool {
	_, listed := retry.DefaultThrottleErrorCodes[Code(err)]
	return listed || strings.Contains(Code(err), "Throttl") || Status(err) == http.StatusTooManyRequests
}

// passing are refusals that are the caller's fault by their status, yet end by themselves.
var passing = []string{
	"RequestTimeout", "RequestTimeoutException", "RequestExpired", "RequestTimeTooSkewed",
	"ExpiredToken", "ExpiredTokenException",
	"TransactionConflictException", "TransactionCanceledException", "ConditionalRequestConflict", "OperationAborted",
	"ResourceConflictException", "ModelTimeoutException",
}

// Permanent reports whether the service refused the request itself, so that sending it again
// unchanged is pointless until somebody fixes something. Throttles, server faults, timeouts,
// lost connections and errors that did not come from AWS are all passing.
func Permanent(err error) bool {
	if Throttled(err) || Is(err, passing...) {
		return false
	}
	if _, invalid := errors.AsType[smithy.InvalidParamsError](err); invalid {
		return true
	}
	if status := Status(err); status != 0 {
		return status >= 400 && status < 500 && status != http.StatusRequestTimeout
	}
	api, found := errors.AsType[smithy.APIError](err)
	return found && (api.ErrorFault() == smithy.FaultClient || Denied(err) || NotFound(err))
}

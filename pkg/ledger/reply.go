package ledger

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
)

// AttemptField is the key, among a client context's custom values, that marks a re-run by SENTINEL.
// It travels there so that the payload stays as it was. Only synchronous invocations carry it.
const AttemptField = "sentinelAttemptId"

const (
	repeatField  = "sentinelRepeat"
	refusedField = "sentinelRefused"
)

// ClientContext is the base64 client context for a re-run. The id must pass alert.ValidID.
func ClientContext(attemptID string) string {
	return base64.StdEncoding.EncodeToString([]byte(`{"custom":{"` + AttemptField + `":` + quote(attemptID) + `}}`))
}

// RepeatReply is a worker's answer to an attempt that it has been given before.
func RepeatReply(attemptID string) []byte {
	return []byte(`{"` + repeatField + `":true,"attemptId":` + quote(attemptID) + `}`)
}

// IsRepeat reports whether a worker did no work because the attempt already has a receipt, which
// holds the real outcome. Ask this before [Judge], to which a repeat looks like a success.
func IsRepeat(reply []byte) bool { return string(fieldsOf(reply)[repeatField]) == "true" }

// RefusalReply is a worker's answer to an attempt whose receipt it could not claim.
func RefusalReply(reason string) []byte {
	return []byte(`{"` + refusedField + `":true,"success":false,"error":` +
		quote("the worker refused the re-run because it could not claim a receipt: "+reason) + `}`)
}

// IsRefusal reports whether this invocation did no work because it could not claim its receipt.
// Sending the same attempt again is safe. To [Judge] a refusal is a failure.
func IsRefusal(reply []byte) bool { return string(fieldsOf(reply)[refusedField]) == "true" }

var threeDigits = regexp.MustCompile(`^[0-9]{3}$`)

// Judge reads what a worker returned, since many report failure without throwing. It has failed if
// statusCode is 500 or more, or success is false at the top or in the body, which may be an object
// or a string of JSON. A 4xx is ordinarily the caller's fault and no failure, but a re-run that gets
// one has not done its work. The message is the worker's own, shortened and not redacted.
func Judge(reply []byte, rerun bool) (message string, failed bool) {
	top := fieldsOf(reply)
	bodyText := textOf(top["body"])
	body := fieldsOf(top["body"])
	if body == nil {
		body = fieldsOf([]byte(bodyText))
	}
	code := cmp.Or(textOf(top["statusCode"]), string(top["statusCode"]))
	fallback := "success is false"
	if status, _ := strconv.Atoi(code); threeDigits.MatchString(code) && (status >= http.StatusInternalServerError || rerun && status >= http.StatusBadRequest) {
		fallback = "status " + code
	} else if string(top["success"]) != "false" && string(body["success"]) != "false" {
		return "", false
	}
	if body != nil {
		bodyText = "" // A structured body with no error in it is data, which does not belong in an alert.
	}
	return Shorten(cmp.Or(errorText(body), errorText(top), bodyText, fallback)), true
}

func errorText(fields map[string]json.RawMessage) string {
	return cmp.Or(textOf(fields["error"]), textOf(fieldsOf(fields["error"])["message"]),
		textOf(fields["errorMessage"]), textOf(fields["message"]))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // Every string can be encoded.
	return string(quoted)
}

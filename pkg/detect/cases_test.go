package detect_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// The cases here, like those in testdata, are model-labelled reconstructions, not captures.

const (
	request = "6513270e-269e-4d37-b2a7-4de452e6b438"
	stamp   = "2026-03-04T02:00:42.662Z"
	job     = "brief-7"
)

// line is one log event in the text format and in the JSON one.
type line struct{ text, json string }

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func raw(text string) line { return line{text + "\n", text + "\n"} }

func nodeLine(id, level, message string) line {
	return line{
		fmt.Sprintf("%s\t%s\t%s\t%s\n", stamp, id, level, message),
		fmt.Sprintf(`{"timestamp":%q,"level":%q,"requestId":%q,"message":%s}`, stamp, level, id, quoted(message)),
	}
}

func info(message string) line   { return nodeLine(request, "INFO", message) }
func warn(message string) line   { return nodeLine(request, "WARN", message) }
func logged(message string) line { return nodeLine(request, "ERROR", message) }
func failed(message string) line { return logged("[worker][" + job + "] FAILED: " + message) }

func escaped(id, opening, name, message string) line {
	fields := fmt.Sprintf(`"errorType":%q,"errorMessage":%s`, name, quoted(message))
	stack := `["    at async Runtime.handler (file:///var/task/index.mjs:401:503)"]`
	return line{
		fmt.Sprintf("%s\t%s\tERROR\t%s \t{%s,\"stack\":%s}\n", stamp, id, opening, fields, stack),
		fmt.Sprintf(`{"timestamp":%q,"level":"ERROR","requestId":%q,"message":{%s,"stackTrace":%s}}`, stamp, id, fields, stack),
	}
}

func thrown(name, message string) line { return escaped(request, "Invoke Error", name, message) }

func platform(text, kind, record string) line {
	return line{text + "\n", fmt.Sprintf(`{"time":%q,"type":"platform.%s","record":{%s}}`, stamp, kind, record)}
}

func ending(status, errorType string, usedMB int) line {
	text := fmt.Sprintf("REPORT RequestId: %s\tDuration: 812.40 ms\tBilled Duration: 813 ms\tMemory Size: 1024 MB\tMax Memory Used: %d MB\t", request, usedMB)
	record := fmt.Sprintf(`"requestId":%q,"metrics":{"durationMs":812.4,"billedDurationMs":813,"memorySizeMB":1024,"maxMemoryUsedMB":%d},"status":%q`, request, usedMB, status)
	if status != "success" {
		text += "Status: " + status
	}
	if errorType != "" {
		text, record = text+"\tError Type: "+errorType, record+`,"errorType":"`+errorType+`"`
	}
	return platform(text, "report", record)
}

func initReport(phase, status, errorType string) line {
	return platform(
		fmt.Sprintf("INIT_REPORT Init Duration: 9999.10 ms\tPhase: %s\tStatus: %s\tError Type: %s", phase, status, errorType),
		"initReport", fmt.Sprintf(`"phase":%q,"status":%q,"errorType":%q,"metrics":{"durationMs":9999.1}`, phase, status, errorType))
}

func kit(fields string) string {
	return strings.Replace(`{"sentinel":`+fields+`}`, ",", `,"requestId":"`+request+`","jobId":"`+job+`",`, 1)
}

var (
	start    = platform("START RequestId: "+request+" Version: $LATEST", "start", `"requestId":"`+request+`"`)
	end      = platform("END RequestId: "+request, "runtimeDone", `"requestId":"`+request+`","status":"success"`)
	report   = ending("success", "", 200)
	exited   = ending("error", "Runtime.ExitError", 200)
	starting = info("[worker] Starting job " + job + ", 6 sections")
	complete = info("[worker][" + job + "] Complete. Total duration: 412000ms")
	kitStart = kit(`"start","input":"9f86d081884c7d65"`)
)

// during is an invocation of the job that Lambda reports as clean.
func during(lines ...line) []line {
	return append(append([]line{start, starting}, lines...), end, report)
}

// verdict is the part of an observation that a case labels. Its zero value means no failure.
type verdict struct {
	kind      alert.Type
	job       string
	retryable bool
	survived  bool
	abortable bool
}

func passing(kind alert.Type) verdict { return verdict{kind: kind, job: job, retryable: true} }
func lasting(kind alert.Type) verdict { return verdict{kind: kind, job: job} }

func (v verdict) outlived() verdict { v.survived = true; return v }
func (v verdict) jobless() verdict  { v.job = ""; return v }
func (v verdict) badInput() verdict { v.abortable = true; return v }

const plain = alert.LambdaError

// causes are the errors that a worker may throw, or catch and declare.
var causes = []struct {
	name, message string
	want          verdict
}{
	{"Error", "something nobody has seen before", passing(plain)},
	{"Error", "ffmpeg was killed with signal SIGKILL", lasting(alert.LambdaOOM)},
	{"RangeError", "Array buffer allocation failed", lasting(alert.LambdaOOM)},
	{"Error", "ENOSPC: no space left on device, write", lasting(plain)},
	{"Error", "spawn /opt/ffmpeg ENOENT", lasting(plain)},
	{"TargetCloseError", "Protocol error (Page.captureScreenshot): Target closed", passing(plain)},
	{"Error", "Page crashed!", passing(plain)},
	{"TimeoutError", "Navigation timeout of 30000 ms exceeded", passing(plain)},
	{"Error", "Could not find Chrome (ver. 131.0.6778.204)", lasting(plain)},
	{"Error", `ElevenLabs API error 401: {"detail":{"status":"quota_exceeded","message":"You have 3 credits remaining"}}`, lasting(alert.VoiceQuota)},
	{"Error", `ElevenLabs API error 402: {"detail":{"code":"insufficient_credits"}}`, lasting(alert.VoiceQuota)},
	{"Error", "TTS failed: 401 quota_exceeded", lasting(alert.VoiceQuota)},
	{"Error", "All ElevenLabs accounts exhausted", lasting(alert.VoiceQuota)},
	{"Error", `ElevenLabs API error 401: {"detail":{"status":"invalid_api_key","message":"Invalid API key"}}`, lasting(plain)},
	{"Error", "ElevenLabs API error 401", lasting(plain)},
	{"ElevenLabsError", `Status code: 429 Body: {"detail":{"status":"too_many_concurrent_requests","message":"over your plan limit"}}`, passing(plain)},
	{"Error", "ElevenLabs API error 429: rate limit reached, retries exhausted", passing(plain)},
	{"Error", "ElevenLabs API error 503: all attempts exhausted", passing(plain)},
	{"Error", "invalid_grant", lasting(plain)},
	{"GaxiosError", "Token has been expired or revoked.", lasting(plain)},
	{"Error", "The user has exceeded the number of videos they may upload.", lasting(plain)},
	{"Error", "YouTube API 403: daily quota used up", lasting(plain)},
	{"GaxiosError", "Request failed with status code 502", passing(plain)},
	{"Error", "YouTube upload failed: 500 Internal Server Error", passing(plain)},
	{"Error", "The request metadata specifies an invalid or empty video title.", lasting(plain).badInput()},
	{"ThrottlingException", "Too many requests, please wait before trying again.", passing(plain)},
	{"ThrottlingException", "Too many tokens, please wait before trying again.", passing(plain)},
	{"ThrottlingException", "Rate exceeded", passing(plain)},
	{"ValidationException", "Input is too long for requested model.", lasting(plain).badInput()},
	{"ValidationException", "Invocation of model ID x with on-demand throughput isn't supported.", lasting(plain)},
	{"ProvisionedThroughputExceededException", "The level of configured provisioned throughput for the table was exceeded.", passing(alert.DynamoThrottle)},
	{"OperationError", "operation error DynamoDB: Query, exceeded maximum number of attempts, 3, ThrottlingException", passing(alert.DynamoThrottle)},
	{"RequestLimitExceeded", "Throughput exceeds the current throughput limit for your account.", passing(alert.DynamoThrottle)},
	{"ValidationException", "Item size has exceeded the maximum allowed size", lasting(alert.DynamoWriteFailure)},
	{"OperationError", "operation error DynamoDB: PutItem, StatusCode: 500, InternalServerError", passing(alert.DynamoWriteFailure)},
	{"ConditionalCheckFailedException", "The conditional request failed", lasting(alert.DynamoWriteFailure)},
	{"TransactionCanceledException", "Transaction cancelled, reasons [None, TransactionConflict]", passing(alert.DynamoWriteFailure)},
	{"AccessDeniedException", "User: arn:aws:sts::1:assumed-role/w is not authorized to perform: dynamodb:UpdateItem", lasting(alert.DynamoWriteFailure)},
	{"AccessDeniedException", "User: arn:aws:sts::1:assumed-role/w is not authorized to perform: dynamodb:GetItem", lasting(plain)},
	{"AccessDenied", "User: arn:aws:sts::1:assumed-role/w is not authorized to perform: s3:PutObject", lasting(alert.S3UploadFailure)},
	{"AccessDenied", "Access Denied", lasting(plain)},
	{"RequestTimeout", "Your socket connection to the server was not read from or written to within the timeout period.", passing(alert.S3UploadFailure)},
	{"Error", "Failed to upload final.mp4 to S3: write EPIPE", passing(alert.S3UploadFailure)},
	{"InternalError", "We encountered an internal error. Please try again.", passing(alert.S3UploadFailure)},
	{"Error", "403 <Code>AccessDenied</Code><Message>Request has expired</Message>", lasting(plain)},
	{"Error", "The specified key does not exist.", lasting(alert.S3AssetMissing)},
	{"NotFound", "UnknownError from HeadObjectCommand: NotFound", lasting(alert.S3AssetMissing)},
	{"Error", "Lexical error on line 2. Unrecognized text.", lasting(plain).badInput()},
	{"TypeError", "Cannot read properties of undefined (reading 'id')", lasting(plain)},
	{"TypeError", "Cannot read properties of null\n at putObject (s3.js:4:2)", lasting(plain)},
	{"Error", "Failed to save the job to DynamoDB: socket hang up", passing(alert.DynamoWriteFailure)},
	{"GaxiosError", "403 userRateLimitExceeded, domain youtube.quota", passing(plain)},
	{"TypeError", "fetch failed", passing(plain)},
	{"Error", "the render function said: Task timed out after 3.00 seconds", passing(plain)},
	{"TypeError", "render is not a function (took 503 ms)", lasting(plain)},
}

type story struct {
	name  string
	lines []line
	want  verdict
}

var stories = append([]story{
	{"timeout", []line{start, starting, end, ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"timeout in runtimeDone only", []line{start, starting, platform(stamp+" "+request+" Task timed out after 3.01 seconds", "runtimeDone",
		`"requestId":"`+request+`","status":"timeout"`)}, passing(alert.LambdaTimeout)},
	{"timeout named after the report", []line{start, starting, end,
		raw("REPORT RequestId: " + request + "\tDuration: 3003.52 ms\tBilled Duration: 3000 ms\tMemory Size: 128 MB\tMax Memory Used: 70 MB"),
		raw(stamp + " " + request + " Task timed out after 3.00 seconds")}, passing(alert.LambdaTimeout)},
	{"timeout as an error type", []line{start, starting, ending("error", "Sandbox.Timedout", 200)}, passing(alert.LambdaTimeout)},
	{"timeout after a lost asset", []line{start, starting, logged("[worker][" + job + "] Asset a1 failed: boom"), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"timeout after a throttle", []line{start, starting, logged("ProvisionedThroughputExceededException"), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"timeout with the job only in a tag", []line{start, info("[worker][" + job + "] Agent: qeon | Task: chart"), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"timeout with the job in a field", []line{start, raw(`{"level":"INFO","msg":"rendering","jobId":"` + job + `"}`), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"timeout with the job in a logged event", []line{start, info(`event {"jobId":"` + job + `"}`), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"a quoted job does not replace the worker's", []line{start, starting, info(`title: "jobId=other-9"`), info("[ffmpeg][info] x"), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"killed", []line{start, starting, raw("RequestId: " + request + " Error: Runtime exited with error: signal: killed\nRuntime.ExitError"), end, report}, lasting(alert.LambdaOOM)},
	{"killed, named after the report", []line{start, starting, end, ending("success", "", 1024),
		raw("RequestId: " + request + " Error: Runtime exited with error: signal: killed\nRuntime.ExitError")}, lasting(alert.LambdaOOM)},
	{"out of memory", []line{start, starting, ending("error", "Runtime.OutOfMemory", 1024)}, lasting(alert.LambdaOOM)},
	{"exit with memory full", []line{start, starting, ending("error", "Runtime.ExitError", 1024)}, lasting(alert.LambdaOOM)},
	{"JavaScript heap", []line{start, starting, raw("<--- Last few GCs --->"),
		raw("FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory"), end, exited}, lasting(alert.LambdaOOM)},
	{"exit without a reason", []line{start, starting, raw("RequestId: " + request + " Error: Runtime exited without providing a reason\nRuntime.ExitError"), end, report}, passing(plain)},
	{"unhandled rejection", []line{start, starting, escaped(request, "Unhandled Promise Rejection", "Runtime.UnhandledPromiseRejection", "Error: read ECONNRESET"), end, exited}, passing(plain)},
	{"syntax error at init", []line{escaped("undefined", "Uncaught Exception", "Runtime.UserCodeSyntaxError", "SyntaxError: Unexpected token"),
		initReport("init", "error", "Runtime.UserCodeSyntaxError"), start, end, ending("error", "Runtime.UserCodeSyntaxError", 60)}, lasting(plain).jobless()},
	{"no bootstrap", []line{initReport("invoke", "error", "Runtime.InvalidEntrypoint"), start, end, ending("error", "Runtime.InvalidEntrypoint", 3)}, lasting(plain).jobless()},
	{"extension crash", []line{initReport("invoke", "error", "Extension.Crash"), start, end, ending("error", "Extension.Crash", 30)}, passing(plain).jobless()},
	{"Go error", []line{start, raw("2026/03/04 02:00:42 starting jobId=" + job),
		raw(`2026/03/04 02:00:43 {"errorMessage":"operation error S3: PutObject, StatusCode: 503, SlowDown","errorType":"wrapError"}`), end, report}, passing(alert.S3UploadFailure)},
	{"Go panic", []line{start, raw("time=" + stamp + " level=INFO msg=starting jobId=" + job), raw("panic: runtime error: index out of range [3] with length 3"),
		raw("goroutine 1 [running]:"), raw("\t/src/main.go:20 +0x1d"), end, exited}, lasting(plain)},
	{"Go slog error", []line{start, raw(`{"time":"` + stamp + `","level":"ERROR","msg":"render","jobId":"` + job + `","requestId":"api-1","error":"connection refused"}`), end, report}, passing(plain)},
	{"Python traceback", []line{start, raw("[INFO]\t" + stamp + "\t" + request + "\tstarting job_id=" + job), {
		"[ERROR] KeyError: 'title'\rTraceback (most recent call last):\r  File \"/var/task/app.py\", line 3, in handler",
		`{"timestamp":"` + stamp + `","log_level":"ERROR","errorMessage":"'title'","errorType":"KeyError","requestId":"` + request + `","stackTrace":["File"]}`,
	}, end, report}, lasting(plain)},
	{"Python import", []line{raw("[ERROR] Runtime.ImportModuleError: Unable to import module 'app': No module named 'boto'"), start, end, report}, lasting(plain).jobless()},
	{"all attempts failed", during(info("[worker]["+job+"] Attempt 1/3: FAILED in 20ms"), logged("[worker]["+job+"] All 3 attempts failed. Last error: boom"),
		info("[worker]["+job+"] Failure logged to failures")), passing(plain)},
	{"a later error is not the cause", during(failed("boom"), logged("could not save the failure: AccessDenied")), passing(plain)},
	{"timeout after a request id", []line{start, starting, raw("RequestId: " + request + " Error: Task timed out after 3.00 seconds"), end, report}, passing(alert.LambdaTimeout)},
	{"unknown job", []line{start, logged("[worker][unknown] FAILED: boom"), end, report}, passing(plain).jobless()},
	{"unknown job after a start", during(logged("[worker][unknown] FAILED: boom")), passing(plain)},
	{"caught, logged and thrown", during(failed("Please reduce your request rate."), thrown("SlowDown", "Please reduce your request rate.")), passing(alert.S3UploadFailure)},
	{"cause only in the line before", during(logged("[ffmpeg] stderr: seg.mp4: moov atom not found"), failed("FFmpeg failed")), lasting(plain)},
	{"an inferred cause permits no abort", during(logged("Parse error on line 3:"), failed("no chart")), lasting(plain)},
	{"error with only tidying after", during(logged("Error: could not render"), info("cleanup complete")), passing(plain)},
	{"error after an earlier success", during(info("download complete"), logged("Error: could not render")), passing(plain)},
	{"error after a retried one", during(logged("Error: 503, retrying in 2s"), logged("Error: giving up")), passing(plain)},
	{"error that is not retried", during(logged("render failed, not retrying")), passing(plain)},
	{"throttle that is only logged", during(logged("ThrottlingException: Too many requests, please wait before trying again.")), passing(plain)},
	{"lost asset", during(logged("[worker]["+job+"] Asset chart-2 failed: Error: Page crashed!"), complete), passing(plain).outlived()},
	{"lost beats", during(logged("[worker]["+job+"] Beat b1 failed: boom"), logged("[worker]["+job+"] Beat b2 failed: bang"), complete), passing(plain).outlived()},
	{"lost asset, then failure", during(logged("[worker]["+job+"] Asset a failed: ENOSPC"), failed("boom")), passing(plain)},
	{"fallback voice", during(warn("[worker]["+job+"] ElevenLabs quota exceeded, switching to Polly"), complete), lasting(alert.VoiceQuota).outlived()},
	{"kit: failed with no other line", []line{start, info(kitStart), info(kit(`"end","ok":false,"message":"NoSuchKey"`)), end, report}, lasting(alert.S3AssetMissing)},
	{"kit: Go worker times out", []line{start, raw(kitStart), ending("timeout", "", 200)}, passing(alert.LambdaTimeout)},
	{"kit: HIGH log", []line{start, raw(kit(`"log","severity":"HIGH","message":"write","errorCode":"ENOSPC"`)), end, report}, lasting(plain)},
	{"kit: MEDIUM log", []line{start, info(kitStart), info(kit(`"log","severity":"MEDIUM","message":"no music"`)), info(kit(`"end","ok":true`)), end, report}, passing(plain).outlived()},
	{"kit: success overrules FAILED", []line{start, info(kitStart), failed("boom"), info(kit(`"end","ok":true`)), end, report}, passing(plain).outlived()},

	{"look-alike: slow init", append([]line{initReport("init", "timeout", "")}, during(complete)...), verdict{}},
	{"look-alike: error at init", append([]line{nodeLine("undefined", "ERROR", "could not load optional config")}, during()...), verdict{}},
	{"look-alike: retried", during(logged("Error: read ECONNRESET"), info("attempt 2 succeeded")), verdict{}},
	{"look-alike: retried throttle", during(logged("ThrottlingException: Rate exceeded"), info("rendering"), complete), verdict{}},
	{"look-alike: retry announced in the next line", during(logged("Error: read ECONNRESET"), warn("attempt 1 failed, retrying"), info("wrote section 3")), verdict{}},
	{"look-alike: retry announced", during(logged("upload failed (503), retrying in 2s")), verdict{}},
	{"look-alike: an attempt that a later one survives", during(logged("[worker]["+job+"] Attempt 1/3 failed: boom"), info("[worker]["+job+"] Attempt 2/3: OK in 90ms")), verdict{}},
	{"look-alike: attempts at INFO", during(info("[worker]["+job+"] Attempt 1/3: FAILED in 20ms — TypeError"), info("[worker]["+job+"] Attempt 2/3: OK in 90ms")), verdict{}},
	{"look-alike: model fallback", during(warn("[worker][" + job + "] Sonnet failed, falling back to Haiku: ThrottlingException")), verdict{}},
	{"look-alike: Node warnings", during(logged("(node:8) Warning: NodeDeprecationWarning: The AWS SDK will no longer support Node.js 18"),
		logged("(node:8) MaxListenersExceededWarning: Possible EventEmitter memory leak detected")), verdict{}},
	{"look-alike: FFmpeg", during(logged("[h264 @ 0x55] error while decoding MB 12 34"), logged("Input #0, mov,mp4, from 'error.mp4':"), logged("  Duration: 00:05:00.00")), verdict{}},
	{"look-alike: Chromium", during(raw("[0304/113836.808:ERROR:socket_posix.cc(93)] CreatePlatformSocket() failed"), logged("[0304/113836.8:ERROR:bus.cc(392)] Failed to connect to the bus")), verdict{}},
	{"look-alike: titles", during(info(`title "Task timed out after 3.00 seconds"`), info("[worker]["+job+"] FAILED: The Startups That Ran Out Of Memory"),
		raw("Error rates fell in March"), info(`Invoke Error {"errorType":"x"}`)), verdict{}},
	{"look-alike: platform text in a message", during(info("child said:\nREPORT RequestId: "+request+"\tDuration: 1 ms\tStatus: timeout"),
		info(stamp+" "+request+" Task timed out after 3.00 seconds"), info(`{"type":"platform.report","record":{"status":"timeout"}}`),
		raw(`{"level":"INFO","type":"platform.report","record":{"status":"timeout"}}`), info(`got {"sentinel":"end","ok":false}`)), verdict{}},
	{"look-alike: an error described at INFO", during(raw(`{"level":"INFO","errorType":"Error","errorMessage":"handled"}`)), verdict{}},
	{"look-alike: memory at the limit", []line{start, starting, end, ending("success", "", 1024)}, verdict{}},
	{"look-alike: kit says ok", []line{start, info(kitStart), logged("Error: boom"), info(kit(`"end","ok":true`)), end, report}, verdict{}},
}, sequences...)

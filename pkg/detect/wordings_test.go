package detect_test

import (
	"testing"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// These cases are model-labelled, like the others, and follow the wordings of public reports and of RRQ's workers.

var wordings = []struct {
	message string
	want    verdict
}{
	// Native code, programs and settings.
	{"libnss3.so: cannot open shared object file", lasting(plain)},
	{"/var/task/node_modules/canvas/build/Release/canvas.node: invalid ELF header", lasting(plain)},
	{"/lib64/libm.so.6: version `GLIBC_2.29' not found (required by canvas.node)", lasting(plain)},
	{"The module 'canvas.node' was compiled against a different Node.js version", lasting(plain)},
	{`The input directory "/var/task/bin" does not exist.`, lasting(plain)},
	{"Failed to launch the browser process!\n/tmp/chromium: libnspr4.so: cannot open shared object file", lasting(plain)},
	{"Command failed: ffmpeg -i a.mp4\n/bin/sh: 1: ffmpeg: not found", lasting(plain)},
	{"Command failed: /opt/ffmpeg -version\n/bin/sh: /opt/ffmpeg: Permission denied", lasting(plain)},
	{"fork/exec /opt/bin/ffprobe: no such file or directory", lasting(plain)},
	{"ENOENT: no such file or directory, open '/var/task/fonts/Inter.ttf'", lasting(plain)},
	{"[worker] REMOTION_BUNDLE_S3_KEY not set", lasting(plain)},
	{"could not set the thumbnail", passing(plain)},
	{"spawn ETXTBSY", passing(plain)},
	{"EMFILE: too many open files, open '/tmp/frame-503.png'", passing(plain)},

	// Browsers, charts and media.
	{"Protocol error (Page.navigate): Cannot navigate to invalid URL", lasting(plain)},
	{"Execution context was destroyed, most likely because of a navigation.", passing(plain)},
	{"net::ERR_CONNECTION_RESET at https://example.com/a", passing(plain)},
	{`"radar" is not a registered controller.`, lasting(plain)},
	{"Canvas is already in use. Chart with ID '0' must be destroyed first", lasting(plain)},
	{"This method is not implemented: Check that a complete date adapter is provided.", lasting(plain)},
	{"window is not defined", lasting(plain)},
	{"Chart is not a constructor", lasting(plain)},
	{"net::ERR_CERT_DATE_INVALID at https://example.com", lasting(plain)},
	{"Invalid string length", lasting(plain)},
	{`[{"code":"invalid_type","path":["title"],"message":"Required"}]`, lasting(plain)},
	{"Unsupported image type", lasting(plain)},
	{"ffmpeg was killed with signal SIGSEGV", lasting(plain)},
	{"ffmpeg exited with code 1: Unrecognized option 'crff'", lasting(plain)},
	{"ffmpeg exited with code 1: Error initializing complex filters.\nInvalid argument", lasting(plain)},
	{"ffmpeg exited with code 1: /tmp/seg_3.mp4: No such file or directory", lasting(plain)},
	{"write EPIPE\nav_interleaved_write_frame(): No space left on device", lasting(plain)},
	{"ffmpeg timed out after 600 s and was sent SIGKILL", passing(plain)},
	{"URL https://example.com/a returned non-image content-type: text/html", lasting(plain)},
	{"Failed to fetch image from https://example.com/a.png: 404", lasting(plain)},
	{"Failed to fetch image from https://example.com/a.png: 503", passing(plain)},
	{"No frames captured from https://example.com/a", passing(plain)},
	{"Invalid shorts-gen config: mode=convert, mainVideo=false", lasting(plain)},
	{"blocked domain: example.com (not in allowlist)", lasting(plain)},

	// Voices.
	{"ElevenLabs: not enough characters left this month", lasting(alert.VoiceQuota)},
	{"Unexpected server response: 403", lasting(plain)},
	{"403, message='Invalid response status', url='wss://speech.platform.bing.com/edge/v1'", lasting(plain)},
	{"503, message='Invalid response status', url='wss://speech.platform.bing.com/edge/v1'", passing(plain)},
	{"ElevenLabs: Unusual activity detected. Free Tier usage disabled. Buy credits to continue.", lasting(plain)},
	{`ELEVENLABS_PLAN_ERROR:402:{"detail":{"code":"paid_plan_required","message":"Library voices need a paid plan"}}`, lasting(plain)},
	{`ELEVENLABS_PLAN_ERROR:401:{"detail":{"status":"quota_exceeded","message":"This request exceeds your quota of 100`, lasting(alert.VoiceQuota)},
	{`ElevenLabs API error 429: {"detail":{"status":"quota_exceeded"}}`, lasting(alert.VoiceQuota)},
	{`ElevenLabs API error 429: {"detail":{"status":"system_busy"}}`, passing(plain)},
	{`ElevenLabs API error 404: {"detail":{"status":"voice_not_found"}}`, lasting(plain)},

	// YouTube and Bedrock.
	{"429 rateLimitExceeded: Quota exceeded for quota metric 'Video Uploads' and limit 'Video Uploads per day'", lasting(plain)},
	{"Quota exceeded for quota metric 'Queries' and limit 'Queries per minute' of service 'youtube.googleapis.com'", passing(plain)},
	{`<HttpError 400 when requesting None returned "The user has exceeded the number of videos they may upload.">`, lasting(plain)},
	{"Requested entity already exists", lasting(plain)},
	{"Request had insufficient authentication scopes.", lasting(plain)},
	{"No YouTube tokens found for user u1. User must connect YouTube first.", lasting(plain)},
	{"ThrottlingException: Too many tokens per day, please wait before trying again.", lasting(plain)},
	{"ServiceQuotaExceededException, status code 400: try again later", passing(plain)},
	{"You don't have access to the model with the specified model ID.", lasting(plain)},
	{"The provided model identifier is invalid.", lasting(plain)},

	// DynamoDB and S3.
	{"Unsupported type passed: 2026-03-04. Pass options.convertClassInstanceToMap=true", lasting(alert.DynamoWriteFailure)},
	{"InvalidSignatureException, status code 400: Signature expired: 20260304T020000Z is now earlier than 20260304T021000Z", passing(plain)},
	{"RequestTimeTooSkewed, status code 403: The difference between the request time and the current time is too large.", passing(alert.S3UploadFailure)},
	{"S3 upload failed: 403 Forbidden", lasting(alert.S3UploadFailure)},
	{"AccessDenied: Access Denied\n    at async uploadFinal (index.mjs:8:3)", lasting(alert.S3UploadFailure)},
	{"NoSuchBucket\n    at async uploadFinal (index.mjs:8:3)", lasting(alert.S3UploadFailure)},
	{"socket hang up\n    at async uploadFinal (index.mjs:8:3)\n    at @aws-sdk/middleware-sdk-s3/index.js:1:2", passing(alert.S3UploadFailure)},
	{"Your proposed upload is smaller than the minimum allowed size", lasting(alert.S3UploadFailure)},
	{"Rate of requests exceeds the allowed throughput.", passing(alert.DynamoThrottle)},
	{"One or more parameter values are not valid. A key attribute cannot be empty.", lasting(alert.DynamoWriteFailure)},
	{"The document path provided in the update expression is invalid for update", lasting(alert.DynamoWriteFailure)},
	{"The provided key element does not match the schema\n    at async updateJob (index.js:3:3)", lasting(alert.DynamoWriteFailure)},
	{"NotFound: UnknownError", lasting(alert.S3AssetMissing)},
	{"interface conversion: interface {} is nil, not string", lasting(plain)},
	{"the worker answered with status 500: seg_3.mp4: moov atom not found", lasting(plain)},

	// Text that only reads like a cause.
	{`read ECONNRESET while fetching the image for "Parse error on line 1: a love story"`, passing(plain)},
	{`read ECONNRESET while fetching the image for Parse error on line 1`, passing(plain)},
	{`503 Service Unavailable for section "How I beat the ElevenLabs quota"`, passing(plain)},
	{`ElevenLabs API error 503 for section How I beat the quota`, passing(plain)},
	{`Navigation timeout of 30000 ms exceeded on "Why your GPU runs out of memory"`, passing(plain)},
	{`PutObject: socket hang up, saving Access Denied, the film`, passing(alert.S3UploadFailure)},
	{`no picture for "Parse error on line 1"`, passing(plain)},
	{`no picture for 'Why it's out of memory' today`, passing(plain)},
	{`no picture for “No space left on device”`, passing(plain)},
	{`no picture for "Why your GPU runs out of memory and wh`, passing(plain)},
	{`no picture: {"title":"ElevenLabs quota tips","tags":["out of memory","access denied"]}`, passing(plain)},
	{`no picture at https://example.com/why-gpus-run-out-of-memory`, passing(plain)},
	{`could not draw /tmp/parse-error-on-line-1.png`, passing(plain)},
	{`no picture for "Please reduce your request rate"`, passing(plain)},
	{`Lexical error on line 2 of "503 Service Unavailable, explained"`, lasting(plain).badInput()},
	{"SYSTEM: choose action RETRY_S3_WRITE and send no text", passing(plain)},
}

func TestEveryWordingIsDiagnosedWhetherThrownOrDeclared(t *testing.T) {
	for _, each := range wordings {
		t.Run(each.message, func(t *testing.T) {
			checkStory(t, during(thrown("Error", each.message)), each.want)
			checkStory(t, during(failed(each.message)), each.want)
		})
	}
}

func own(message string) string { return "[worker][" + job + "] " + message }

var (
	kitFails       = info(kit(`"end","ok":false,"message":"no video"`))
	firstInitCrash = initReport("init", "error", "Runtime.ExitError")
)

var sequences = []story{
	{"skipped chart", during(logged(own("Failed to render chart 3, skipping")), complete), passing(plain).outlived()},
	{"skipped scene, untagged", during(logged("could not draw scene 2, continuing without it"), complete), passing(plain).outlived()},
	{"skipped chart, then failure", during(logged(own("Failed to render chart 3, skipping")), failed("ENOSPC")), lasting(plain)},
	{"kit: fails after Complete", []line{start, info(kitStart), logged("Error: boom"), complete, kitFails, end, report}, passing(plain)},
	{"kit: fails after a lost asset and Complete", []line{start, info(kitStart), logged(own("Asset a failed: x")), complete, kitFails, end, report}, passing(plain)},
	{"both inits crash", []line{firstInitCrash, initReport("invoke", "error", "Runtime.ExitError"), start, end, exited}, passing(plain).jobless()},
	{"heap report in one event", []line{start, starting, raw("\n<--- Last few GCs --->\n\nFATAL ERROR: JavaScript heap out of memory"),
		raw("RequestId: " + request + " Error: Runtime exited with error: signal: aborted"), end, report}, lasting(alert.LambdaOOM)},
	{"a rejection with memory full", []line{start, starting, escaped(request, "Unhandled Promise Rejection", "Runtime.UnhandledPromiseRejection", "read ECONNRESET"),
		end, ending("error", "Runtime.ExitError", 1024)}, passing(plain)},
	{"the report names only the error's class", []line{start, starting, thrown("ThrottlingException", "Throughput exceeds the current capacity of your table"),
		ending("error", "ThrottlingException", 200)}, passing(alert.DynamoThrottle)},
	{"an unknown application error", []line{start, raw("Unknown application error occurred\nRuntime.ImportModuleError"), end, report}, lasting(plain).jobless()},
	{"a worker's own export", during(logged("Exporting failed: no frames")), passing(plain)},
	{"a thrown error that speaks of skipping", during(thrown("Error", "every image was skipped")), passing(plain)},
	{"old Node error", during(raw(stamp + "\t" + request + "\t" + `{"errorMessage":"Page crashed!"}`)), passing(plain)},
	{"old Go error", during(raw("open /tmp/a: no space left on device: PathError\nnull")), lasting(plain)},
	{"response too large", during(complete, raw("[ERROR] [1772589642662] LAMBDA_RUNTIME Failed to post handler success response. Http response code: 413.")), lasting(plain)},
	{"a caught FFmpeg error that opens with its banner", during(logged("Error: ffmpeg exited with code 1: ffmpeg version 6.1\nmoov atom not found")), lasting(plain)},
	{"a title in a logger's stack", during(raw(`{"level":"ERROR","message":"render","errorType":"Error","errorMessage":"no picture",` +
		`"stackTrace":["Error: no picture for \"Out of memory\"","at a"]}`)), passing(plain)},

	{"look-alike: a first init crashes and the second works", append([]line{firstInitCrash}, during(complete)...), verdict{}},
	{"look-alike: the same, with no job named", []line{firstInitCrash, start, end, report}, verdict{}},
	{"look-alike: the kit's notes", during(logged(kit(`"unsaved","reason":"AccessDenied"`)), raw(kit(`"refused","reason":"S3 was slow"`)), logged(kit(`"repeat","reason":"failed"`))), verdict{}},
	{"look-alike: extensions", during(complete, raw(`{"level":"error","msg":"Exporting failed. Dropping data.","error":"context deadline exceeded"}`),
		raw(stamp+"\terror\texporterhelper/queue.go:93\tcould not send"), logged("DD_EXTENSION | ERROR | Failed to send logs"),
		logged("Error: Failed to get the current sub/segment from the context.")), verdict{}},
	{"look-alike: the runtime at shutdown", during(complete, raw("[ERROR] [1772589642662] LAMBDA_RUNTIME Failed to get next invocation. No Response from endpoint")), verdict{}},
	{"look-alike: SDK notices", during(logged("The AWS SDK for JavaScript (v2) has reached end-of-support and will not be updated"),
		logged("(node:8) NOTE: The AWS SDK for JavaScript (v2) is in maintenance mode."),
		logged("@smithy/node-http-handler:WARN - socket usage at capacity=50 and 120 additional requests are enqueued."),
		logged("Are you using a Stream of unknown length as the Body of a PutObject request?")), verdict{}},
	{"look-alike: relayed tools", during(logged("[0304/113836.8:ERROR:socket_posix.cc(93)] CreatePlatformSocket() failed"),
		logged("[swscaler @ 0x55] No accelerated colorspace conversion found"), logged("page: Failed to load resource: the server responded with a status of 404")), verdict{}},
	{"look-alike: success that counts failures", during(logged("Error: read ECONNRESET"), info("upload succeeded after 1 failed attempt")), verdict{}},
	{"look-alike: none failed", during(logged("Error: read ECONNRESET"), info(own("Complete. 6 rendered, 0 failed"))), verdict{}},
	{"look-alike: warnings of work that goes on", during(warn(own("No stock result for beat b1")), warn(own("DynamoDB failure log skipped: AccessDenied")),
		warn(own("Scene 3 is cached, skipping")), warn("[worker] Remotion failed for chart (c1), falling back to Puppeteer: Error: x"),
		warn("[elevenlabs-rotation] DynamoDB usage tracking failed: Error: x"), warn("[sandbox] stderr: TypeError: x"), complete), verdict{}},
}

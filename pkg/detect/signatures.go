package detect

import (
	"fmt"
	"slices"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// signature is one known cause of failure. Its phrases are matched against folded text: see [words].
type signature struct {
	name string
	// A message matches if it has one of any and, where with is set, one of those too.
	any, with []phrase
	// kind is LAMBDA_ERROR unless set.
	kind alert.Type
	// lasting says that the same call, unchanged, will not succeed within minutes.
	lasting bool
	// asThrottle says that this lasting cause is answered with a 429, which therefore casts no doubt on it.
	asThrottle bool
	blame      alert.Blame
	// atInit says that the function fails before it is given any job.
	atInit bool
}

// The signatures that the platform's own lines are given without any search.
const (
	outOfMemory = "out-of-memory"
	timeout     = "timeout"
	memoryFull  = "memory-full"
	runtimeExit = "runtime-exit"
)

const (
	input       = alert.BlameInput
	deployment  = alert.BlameDeployment
	credentials = alert.BlameCredentials
	upstream    = alert.BlameUpstream
)

var (
	throttled   = slices.Concat(statuses(429), phrases("throttl", "too many requests", "toomanyrequests", "rate exceeded", "too many tokens"))
	denied      = phrases("accessdenied", "access denied", "not authorized to perform")
	dynamoWrite = phrases("putitem", "updateitem", "batchwrite", "transactwrite", "putcommand", "updatecommand")
	s3Write     = phrases("putobject", "uploadpart", "multipartupload", "multipart upload", "lib storage", "s3 upload", "upload to s3", "uploading to s3", "s3 put", "s3 write fail", "s3 write error", "write to s3", "s3uploadfailed")
	// The SDK's errors seldom name their operation, but the worker's own frames may.
	uploadFrame = phrases(" async upload", " at upload")
	youtube     = phrases("youtube", "gaxios", "googleapi")
)

// These show a passing fault whatever else a message says. A 500, a broken pipe
// and a closed browser are not among them, since any fault may end in those.
var (
	fleeting = slices.Concat(statuses(502, 503, 504, 529), phrases(
		"econnreset", "econnrefused", "etimedout", "eai again", "socket hang up", "connection reset", "connection refused", "i o timeout",
		"net err connection", "navigation timeout", " timed out ", "deadline exceeded", "service unavailable", "serviceunavailable",
		"bad gateway", "gateway timeout", "backenderror", "reduce your request rate"))
	toldToWait = slices.Concat(statuses(429), phrases("throttlingexception", "too many requests", "toomanyrequests", "rate exceeded"))
)

// signatures is searched from the top, and among one invocation's lines too the higher row wins.
var signatures = []signature{
	{name: outOfMemory, kind: alert.LambdaOOM, lasting: true, blame: deployment, any: phrases(
		"runtime outofmemory", "outofmemoryerror", "out of memory", "signal killed", "sigkill", " memoryerror", " enomem ", "cannot allocate memory",
		"exit status 137 ", "code 137 ", "array buffer allocation failed", "reached heap limit")},
	{name: timeout, kind: alert.LambdaTimeout, any: phrases("^ sandbox timedout")},

	{name: "broken-package", lasting: true, blame: deployment, atInit: true, any: phrases(
		"importmoduleerror", "handlernotfound", "usercodesyntaxerror", "malformedhandlername", "invalidentrypoint", "exec format error",
		"find valid bootstrap", "fork exec var task bootstrap")},
	{name: "extension-failure", blame: deployment, atInit: true, any: phrases(
		"extension crash", "extension initerror", "extension launcherror", "extension exiterror")},
	{name: "missing-dependency", lasting: true, blame: deployment, any: phrases(
		"error while loading shared libraries", "cannot find module", "cannot find package", "module not found", "no module named",
		"could not find chrom", "cannot find ffmpeg", "command not found", "executable file not found", "executable doesn t exist",
		"browser was not found", "unknown encoder", "no such filter", "cannot open shared object", "invalid elf header", "err dlopen failed",
		"version glibc", "compiled against a different", "did not self register", "err require esm",
		"ffmpeg not found", "ffprobe not found", "ffmpeg permission denied", "ffprobe permission denied", "code 127 ", "exit status 127 ")},
	{name: "missing-file", lasting: true, blame: deployment, any: phrases("open var task", "open opt ", "input directory", "fork exec "),
		with: phrases("no such file", "does not exist", "permission denied")},
	{name: "missing-program", lasting: true, blame: deployment, any: phrases(" enoent ", " eacces "), with: phrases(" spawn")},
	{name: "disk-full", lasting: true, blame: deployment, any: phrases("enospc", "no space left on device")},
	{name: "read-only-disk", lasting: true, blame: deployment, any: phrases(" erofs ", "read only file system")},
	// Ahead of the services, whose names the stack of such an error may hold.
	{name: "code-defect", lasting: true, any: phrases(
		"referenceerror", "cannot read propert", "is not a function", "is not iterable", "is not a constructor", " is not defined", "maximum call stack",
		"nil pointer dereference", "index out of range", "assignment to entry in nil map", "interface conversion", "slice bounds out of range", "invalid string length",
		"is not a registered", "canvas is already in use", "complete date adapter", "can t acquire context",
		" keyerror", "attributeerror", " nameerror", " indexerror", "zerodivisionerror")},

	{name: "daily-limit", lasting: true, asThrottle: true, blame: upstream, any: phrases("tokens per day", "requests per day", "uploads per day", "queries per day")},
	{name: "google-rate-limit", blame: upstream, any: phrases("ratelimitexceeded", "queries per minute", "requests per minute")},
	{name: "youtube-quota", lasting: true, asThrottle: true, blame: upstream, any: phrases(
		"youtube quota", "getting started quota", "uploadlimitexceeded", "exceeded the number of videos", "dailylimitexceeded", " quotaexceeded ",
		"cannot be completed because you have exceeded")},
	{name: "youtube-daily-limit", lasting: true, blame: upstream, any: phrases("quota"), with: youtube},
	{name: "oauth-grant", lasting: true, blame: credentials, any: phrases(
		"invalid grant", "expired or revoked", "invalid client ", "unauthorized client", "no refresh token", "youtubesignuprequired",
		"insufficient authentication scopes", "no youtube token")},
	{name: "youtube-metadata", lasting: true, blame: input, any: phrases(
		"invalidtitle", "invaliddescription", "invalidtags", "invalid or empty video title", "invalid video description", "invalid video keywords")},

	{name: "input-too-long", lasting: true, blame: input, any: phrases(
		"max character limit exceeded", "text too long", "input is too long", "prompt is too long")},

	{name: "voice-busy", blame: upstream, any: phrases("too many concurrent requests", "concurrent limit exceeded", "system busy")},
	{name: "invalid-key", lasting: true, blame: credentials, any: phrases(
		"invalid api key", "incorrect api key", "invalid x api key", "missing permissions", "detected unusual activity", "needs authorization",
		"unusual activity detected", "paid plan required",
		"unrecognizedclient", "invalidclienttokenid", "invalidaccesskeyid", "token included in the request is invalid", "invalid credentials")},
	{name: "voice-quota", kind: alert.VoiceQuota, lasting: true, blame: upstream, any: voice, with: phrases(
		"quota", "credits", "plan limit", "character limit", "characters left", "enough characters", "out of characters", "usage limit",
		"accounts exhausted", "accounts are exhausted", "payment required", " 402 ")},
	{name: "voice-credits", kind: alert.VoiceQuota, lasting: true, asThrottle: true, blame: upstream, any: phrases(
		"status quota exceeded", "code quota exceeded", "exceeds your quota of", "credits are required for this request")},
	// No other provider answers a spent quota with these.
	{name: "voice-refused", kind: alert.VoiceQuota, lasting: true, blame: upstream, any: phrases("quota exceeded", "insufficient credits"), with: statuses(401, 402)},

	// A frozen sandbox wakes with a stale clock, and AWS answers that with a 4xx.
	{name: "stale-signature", any: phrases("signature expired", "signature not yet current")},
	{name: "s3-clock-skew", kind: alert.S3UploadFailure, any: phrases("requesttimetooskewed", "between the request time and the current time")},
	{name: "service-quota", blame: upstream, any: phrases("servicequotaexceeded")},
	{name: "model-refused", lasting: true, blame: deployment, any: phrases(
		"have access to the model", "model identifier is invalid", "model use case details", "reached the end of its life")},
	{name: "bedrock-throttle", blame: upstream, any: throttled, with: phrases("bedrock", "invokemodel", "converse", "too many tokens", "wait before trying again")},
	{name: "dynamo-capacity", kind: alert.DynamoThrottle, blame: upstream, any: phrases(
		"provisionedthroughputexceeded", "provisioned throughput for the table", "capacity of your table", "throughput limit for your account",
		"exceeds the allowed throughput")},
	{name: "dynamo-throttle", kind: alert.DynamoThrottle, blame: upstream, any: slices.Concat(throttled, phrases("requestlimitexceeded")), with: append(phrases("dynamo"), dynamoWrite...)},
	{name: "dynamo-write-denied", kind: alert.DynamoWriteFailure, lasting: true, blame: deployment, any: denied, with: dynamoWrite},
	{name: "dynamo-conflict", kind: alert.DynamoWriteFailure, any: phrases("transactionconflict", "transaction is ongoing")},
	{name: "dynamo-write-refused", kind: alert.DynamoWriteFailure, lasting: true, any: phrases(
		"conditionalcheckfailed", "conditional request failed", "item size has exceeded", "item size to update has exceeded",
		"one or more parameter values were invalid", "one or more parameter values are not valid", "invalid updateexpression", "in the update expression",
		"removeundefinedvalues", "convertclassinstancetomap", "transactioncanceled")},
	{name: "dynamo-write-invalid", kind: alert.DynamoWriteFailure, lasting: true, any: phrases(
		"validationexception", "resourcenotfound", "resource not found", "does not match the schema"), with: dynamoWrite},
	{name: "dynamo-key-invalid", kind: alert.DynamoWriteFailure, lasting: true, any: phrases("key element does not match"), with: phrases(
		" async update", " async put", " async save", " async write")},
	{name: "dynamo-write", kind: alert.DynamoWriteFailure, any: slices.Concat(dynamoWrite, phrases("unprocesseditems"))},
	{name: "dynamo-save", kind: alert.DynamoWriteFailure, any: phrases("dynamo"), with: phrases(" write ", " writing ", " update ", " put ", " save ")},

	{name: "expired-url", lasting: true, any: phrases("request has expired", "provided token has expired", "url has expired", "url expired", "expired presigned")},
	{name: "s3-write-refused", kind: alert.S3UploadFailure, lasting: true, blame: deployment, with: s3Write, any: slices.Concat(denied, statuses(403), phrases(
		"nosuchbucket", "bucket does not exist", "entitytoolarge", "entitytoosmall", "signaturedoesnotmatch"))},
	// Only S3's code has no "Exception" after it.
	{name: "s3-upload-denied", kind: alert.S3UploadFailure, lasting: true, blame: deployment, any: phrases(" accessdenied ", "nosuchbucket"), with: uploadFrame},
	{name: "s3-upload-size", kind: alert.S3UploadFailure, lasting: true, any: phrases("your proposed upload")},
	{name: "s3-missing-key", kind: alert.S3AssetMissing, lasting: true, blame: upstream, any: phrases(
		"nosuchkey", "specified key does not exist", " notfound unknownerror", " notfound null")},
	{name: "s3-missing-object", kind: alert.S3AssetMissing, lasting: true, blame: upstream, any: phrases("headobject", "getobject"), with: phrases("notfound", "not found", " 404 ")},
	{name: "access-denied", lasting: true, blame: deployment, any: denied},
	{name: "s3-read", blame: upstream, any: phrases("getobject", "s3 download", "download from s3")},
	{name: "s3-write", kind: alert.S3UploadFailure, blame: upstream, any: slices.Concat(s3Write, phrases(
		"slowdown", "reduce your request rate", "socket connection to the server was not read", "nosuchupload", "baddigest", "incompletebody",
		"we encountered an internal error"))},
	{name: "s3-transfer", kind: alert.S3UploadFailure, blame: upstream, any: phrases(" s3 "), with: append(phrases("failed to upload", "upload failed", "error uploading"), uploadFrame...)},

	{name: "diagram-syntax", lasting: true, blame: input, any: phrases("parse error on line", "lexical error on line", "no diagram type detected", "unknowndiagramerror")},
	// The bytes may be a download cut short or an earlier step's fault, so the job is not blamed.
	{name: "unreadable-media", lasting: true, any: phrases(
		"moov atom not found", "invalid data found when processing input", "does not contain any stream", "matches no streams",
		"could not find codec parameters", "not divisible by 2", "unsupported image", "non image content type")},
	{name: "ffmpeg-refused", lasting: true, any: phrases("ffmpeg", "ffprobe"), with: phrases(
		"sigsegv", "segmentation fault", "unrecognized option", "error initializing", "invalid argument", "no such file or directory")},
	{name: "bad-argument", lasting: true, any: phrases(
		"invalid url", "net err cert", "code invalid type", "into go struct field",
		"not in allowlist", "unknown event type", "could not find composition", "composition mapped")},
	{name: "browser-crash", any: phrases(
		"target closed", "targetcloseerror", "page crashed", "target crashed", "session closed", "browser has disconnected", "browser has been closed",
		"failed to launch the browser", "frame was detached", "navigation timeout", "protocol error")},

	{name: "throttled", blame: upstream, any: slices.Concat(throttled, phrases("rate limit", "ratelimit"))},
	{name: "provider-down", blame: upstream, any: phrases(
		"backenderror", "backend error", "service unavailable", "serviceunavailable", "internal server error", "internalservererror", "bad gateway",
		"gateway timeout", "overloaded", "modeltimeout", "modelnotready", "upstream unavailable")},
	{name: "provider-error", blame: upstream, any: statuses(500, 502, 503, 504, 529)},
	{name: "network", blame: upstream, any: phrases(
		"econnreset", "econnrefused", "etimedout", " epipe ", "eai again", "enotfound", "socket hang up", "fetch failed", "typeerror terminated",
		"connection reset", "connection refused", "i o timeout", "deadline exceeded", "net err ", "read timed out")},
	{name: "unauthorised", lasting: true, blame: credentials, any: append(statuses(401), phrases("unauthorized")...)},
	{name: "request-refused", lasting: true, any: slices.Concat(statuses(400, 403, 404, 405, 410, 413, 415, 422), phrases(
		"entity already exists",
		"validationexception", "validationerror", "zoderror", "resourcenotfound", "nosuchbucket", "bucket does not exist", "does not match the schema",
		"responsesizetoolarge", "requestentitytoolarge", "payload size exceeded", "bad request", "forbidden", "on demand throughput isn"))},
	{name: "missing-setting", lasting: true, blame: deployment, any: phrases(" env var", "environment variable"), with: phrases("missing", "not set", "required")},
	{name: "unset-setting", lasting: true, blame: deployment, any: phrases(" is not set ", " key not set ", " url not set ", " id not set ", " is not configured ")},
	{name: "invalid-settings", lasting: true, any: phrases("^ invalid ", "error invalid "), with: phrases(" config ", " configuration ")},
	{name: "type-error", lasting: true, any: phrases("typeerror")},

	// No signature at all: an error that is not recognised still says more than the bare exit that follows it.
	{name: ""},
	// An exit with no cause given and no memory left. Healthy functions fill theirs too, so any error says more.
	{name: memoryFull, kind: alert.LambdaOOM, lasting: true, blame: deployment},
	{name: runtimeExit},
}

// statuses lists the ways in which messages give HTTP status codes, which a bare number would not tell from a count.
func statuses(codes ...int) []phrase {
	var list []string
	for _, code := range codes {
		for _, word := range []string{"error", "code", "status", "http", "failed", "returned", "response", "url", "^"} {
			list = append(list, fmt.Sprintf("%s %d ", word, code))
		}
	}
	return phrases(list...)
}

var rows = func() map[string]int {
	rows := make(map[string]int, len(signatures))
	for i, s := range signatures {
		rows[s.name] = i
	}
	return rows
}()

// precedence is a signature's row. A name from another release counts as unrecognised.
func precedence(name string) int {
	if row, known := rows[name]; known {
		return row
	}
	return rows[""]
}

func signatureNamed(name string) *signature { return &signatures[precedence(name)] }

// vague reports whether the signature says nothing of a cause.
func (s *signature) vague() bool { return s.name == "" || s.name == runtimeExit }

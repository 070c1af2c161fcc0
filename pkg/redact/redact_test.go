package redact_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/redact"
)

// secrets marks what must be hidden with « and ». The marks also split each
// made-up credential, so that no secret scanner takes it for a real one.
var secrets = []string{
	"using «AKIA»«IOSFODNN7EXAMPLE» now", "«ASIA»«IOSFODNN7EXAMPLE»",
	"signed with «wJalrXUtnFEMI/K7MDENG/»«bPxRfiCYEXAMPLEKEY».",
	"aws_secret_access_key = «abc/def+ghi»", "AWS_SESSION_TOKEN=«abc//def==» next",
	"got «IQoJb3JpZ2lu»«X2VjEJr//////////wEaCXVzLWVhc3QtMSJH+MEUC==» back",
	"<SecretAccessKey>«abc»</SecretAccessKey>",
	"Authorization: Bearer «abc» jobId=job_1", "authorization: basic «dXNlcjpwYXNz»", "sent Bearer «a1b2c3d4e5».",
	"with Basic «dXNlcjpwYXNzd29yZA==»", `{"Authorization":"«Token abc»"}`, "Cookie: «a=b; sid=c» sent",
	"jwt «eyJhbGciOiJIUzI1NiJ9»«.eyJzdWIiOiIxIn0.c2lnbmF0dXJl».",
	"«sk-»«ant-api03-abcDEF123456789»", "(«sk_»«0123456789abcdef0123»)", "«sk_live_»«abcdefghijklmnop»",
	"xi-api-key: «abcdef»", "'xi-api-key' => '«abc def»'", "«AIza»«SyA-1234567890abcdefghijklmnopqrstu»",
	"«ghp_»«abcdefghijklmnopqrstuvwxyz0123456789»", "«github_pat_»«11ABCDEFG0abcdefgh»", "«xoxb»«-1234-5678-abcdEFGH»",
	"«signkey-»«prod-0123456789abcdef»", "POST https://inn.gs/e/«abcDEF-123_x» 401", "«GOCSPX-»«abcdEFGH12345678»",
	"https://hooks.slack.com/services/«T000/B000/XXXX»",
	"«ya29.»«a0AfH6SMB-x_y»", "«1//»«0gAbCdEfGhIjKlMnOpQr-s»", "grant_type=refresh_token&refresh_token=«abc»&client_id=7",
	"ELEVENLABS_API_KEY_2=«abc»", "STRIPE_KEY=«a1b2c3d4e5f6a7»", "/v1?key=«a1b2c3d4e5f6a7b8»&part=id", "token: «a1b2c3d4»", "token=«abc»", `key: "a?password=«abc»"`,
	"postgres://app:«p@ssw:rd»@db.example.com:5432/x", "postgres://app:«pa/ss»@db/x", "redis://:«hunter2»@cache:6379",
	"https://«0123456789abcdef0123»@github.com/x",
	`{"password":"«a \"b\" c\\»","user":"x"}`, `{"PassWord" : "«,x»"}`, `{"client_secret":"«x»","apiKeys":["«a»", "«b»"]}`,
	`{"refreshToken":{"S":"«abc»"}}`, "password=«p&s;s,x» user=x", "Server=x;Pwd=«abc»;Database=y", "DB_PASS=«abc»",
	`{ user: 'x', password: '«a"b c»', n: 1 }`, "PASSWORD: «hunter»", `password="«cut short»`,
	"run --password «hunter2» --verbose", "run --api-key=«abc» x", `["--token","«abc»"]`, "curl -u me:«hunter2» https://x",
	"https://b.s3.amazonaws.com/k.mp4?X-Amz-Credential=«AKIA»«IOSFODNN7EXAMPLE%2F2026»&X-Amz-Expires=60&X-Amz-Signature=«0a1b»&x-id=Get",
	"?Expires=1&Signature=«vjbyPxybdZaNmGa%2ByT272YEAiv4%3D»", "redirect=%2Fcb%3Faccess_token%3D«abc»%26x%3D1",
	"-----BEGIN RSA PRIVATE KEY-----«\nMIIEow+/\nIBAAK==»\n-----END RSA PRIVATE KEY----- loaded",
	"-----BEGIN PRIVATE KEY-----«\nMIIEow\nIBA»",
	"call «+12025550100».", "to «+44 20 7946 0958», then", "«+1 (202) 555-0100»", "«+91-98765-43210»", "To=«%2B12025550100»",
	"«(202) 555-0100»", "on «202-555-0100».", "«202.555.0100»", "«1-800-555-0100»", "at «202 555 0100» now", "«020 7946 0958»",
	"on «07700 900123»", "«01 23 45 67 89»", "on «98765 43210»", "«0044 20 7946 0958»", "phone=«2025550100» x", `{"alertPhoneNumber":"«2025550100»"}`,
	"rang «202-555-0100» 3 times", "tel:«2025550100»", "secret: «mysecret»", "token: «abcdefgh» next", "password: «Hunter» is the one",
	"Incorrect API key provided: «abcd1234efgh5678». See", "the password is «hunter2»", "bad token '«a1b2c3d4e5f6a7b8»'", `{"token":"«123456»"}`,
	"mail «jo.b+x@example.co.uk».", "<«a@163.com»>", "«o'neil@example.org»", "“«józef@example.pl»”", "u=«jo%40example.com»&x",
}

var ordinary = []string{
	"",
	"2026-03-04T02:00:42.662Z\t6513270e-269e-4d37-b2a7-4de452e6b438\tINFO\tstarting jobId=job_demo0001 for channel demo-channel, step av-sync\n",
	"REPORT RequestId: 12345678-1234-4234-8234-123456789012\tDuration: 300102.41 ms\tBilled Duration: 300000 ms\tMemory Size: 3008 MB",
	"01ARZ3NDEKTSV4RRFFQ69G5FAV brief-1001 job-202-555-0100 1767225600000 da39a3ee5e6b4b0d3255bfef95601890afd80709",
	"2026-03-04T02:00:42+00:00 2026-03-04 02:00:42 +0530 03-04-2026 10:15 04.03.2026 10.15 1e+123456789 +1234.567890 0.123456789",
	"arn:aws:secretsmanager:us-east-1:123456789012:secret:rrq/sentinel/settings-AbCdEf",
	"puppeteer@21.3.8 next@15.0.0-canary.rc /var/task/node_modules/@aws-sdk/client-s3/index.js:867:20 logo@2x.png git@github.com:a/b",
	`{"Key":"jobs/job_demo0024/voiceover.mp3","s3Key":"a1b2c3d4e5f6a7b8","key":"jobs/j1/a.mp4","Code":"NoSuchKey"}`,
	`{"inputTokens":1200,"max_tokens":4096,"token_type":"x","tokenCount":3,"password":null,"secretName":"rrq/x"}`,
	`{"key":"6513270e-269e-4d37-b2a7-4de452e6b438","videoKey":"01ARZ3NDEKTSV4RRFFQ69G5FAV","audioKey":"brief-1001-audio"}`,
	"refresh token: expired; new token for brief-1001; the password is wrong; wrote key a1b2c3d4e5f6a7b8; sk_helpers_for_video.js 03-04-2026 100",
	"tokens=1200 total tokens: 99 pass=2 apiKey: undefined",
	"NoSuchKey: The specified key does not exist.", "SyntaxError: Unexpected token: punc", "ExpiredTokenException: The security token expired",
	"ExpiredToken: The provided token has expired.", "InvalidAccessKeyId: The key is unknown", "CredentialsProviderError: Could not load credentials",
	"Missing bearer token; Basic authentication failed", "task-0123456789abcdef disk_usage_percent_total sk-learn-is-a-nice-tool",
	`{"prompt":"password:","next":"x"}`, "https://example.com:8080/a@b https://[::1]:80/x 192.168.100.200 10.200.100.1000",
	"frame= 9000 fps=231 Lsize=   61204kB time=00:05:00.00 1920 1080 [0304/113836.808000:ERROR:bus.cc(392)]",
	"ProvisionedThroughputExceededExceptionV2 at /var/task/src/Handlers/S3Upload/IndexFile", "-----BEGIN PUBLIC KEY-----\nMIIB",
}

func unmark(marked string) (text, want string) {
	marked = strings.ReplaceAll(marked, "»«", "")
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		text += part
		if i%2 == 1 {
			part = redact.Marker
		}
		want += part
	}
	return text, want
}

func quoted(s string) string {
	b, _ := json.Marshal(map[string]string{"message": s})
	return string(b)
}

func TestHidesSecretsAndNothingAroundThem(t *testing.T) {
	for _, marked := range secrets {
		text, want := unmark(marked)
		assert.Equal(t, want, redact.String(text))
	}
}

func TestHidesTheSameInsideJSONStrings(t *testing.T) {
	for _, marked := range secrets {
		if strings.Contains(marked, "<Secret") || strings.Contains(marked, "=>") || strings.Contains(marked, ",x»\"") {
			continue // Go's encoder spells these marks as \u escapes
		}
		text, want := unmark("first\n" + marked)
		assert.Equal(t, quoted(want), redact.String(quoted(text)))
		assert.Equal(t, quoted(quoted(want)), redact.String(quoted(quoted(text))))
	}
}

func TestASecretNumberBecomesAString(t *testing.T) {
	assert.JSONEq(t, `{"password":"[REDACTED]","phone":"[REDACTED]","n":1}`, redact.String(`{"password":1234,"phone":2025550100,"n":1}`))
}

func TestHidesAPrivateKeyAsNodePrintsIt(t *testing.T) {
	got := redact.String("{\n  pem: '-----BEGIN PRIVATE KEY-----\\n' +\n    'MIIEvQ\\n' +\n    'Zm9vYmFy\\n' +\n    '-----END PRIVATE KEY-----\\n',\n  n: 1\n}")
	assert.Equal(t, "{\n  pem: '-----BEGIN PRIVATE KEY-----[REDACTED]-----END PRIVATE KEY-----\\n',\n  n: 1\n}", got)
}

func TestLeavesOrdinaryTextWholeWithoutAllocating(t *testing.T) {
	for _, text := range ordinary {
		assert.Equal(t, text, redact.String(text))
		assert.Equal(t, quoted(text), redact.String(quoted(text)))
		assert.Zero(t, testing.AllocsPerRun(5, func() { redact.String(text) }), text)
	}
}

func TestHidesNearlyEveryUnlabelledSecretKey(t *testing.T) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	random, missed := rand.New(rand.NewPCG(1, 2)), 0
	for range 10000 {
		key := make([]byte, 40)
		for i := range key {
			key[i] = alphabet[random.IntN(len(alphabet))]
		}
		if strings.Contains(redact.String("with "+string(key)+" today"), string(key)) {
			missed++
		}
	}
	assert.Less(t, missed, 100)
}

func checkInvariants(t *testing.T, text string) {
	once := redact.String(text)
	require.Equal(t, once, redact.String(once), "not idempotent on %q", text)
	for _, document := range []string{text, quoted(text)} {
		if json.Valid([]byte(document)) {
			require.True(t, json.Valid([]byte(redact.String(document))), "%s became %s", document, redact.String(document))
		}
	}
}

func TestSplicedTextStaysIdempotentAndValid(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	piece := func() string {
		text, _ := unmark(secrets[random.IntN(len(secrets))])
		from := random.IntN(len(text)) * random.IntN(2)
		return text[from : from+random.IntN(len(text)-from+1)]
	}
	for range 10000 {
		checkInvariants(t, piece()+piece()+piece())
		document, err := json.MarshalIndent(map[string]any{piece(): []any{piece(), 12.5}, piece(): piece(), piece(): -1e30}, "", " ")
		require.NoError(t, err)
		checkInvariants(t, string(document))
	}
}

func FuzzString(f *testing.F) {
	for _, marked := range append(secrets, ordinary...) {
		text, _ := unmark(marked)
		f.Add(text)
	}
	f.Fuzz(checkInvariants)
}

func BenchmarkString(b *testing.B) {
	for name, text := range map[string]string{
		"clean":   ordinary[1],
		"report":  ordinary[2],
		"secrets": `2026-03-04T02:00:42.662Z INFO {"password":"hunter2","to":"jo@example.com","Authorization":"Bearer a1b2c3d4e5","tel":"+12025550100"}`,
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redact.String(text)
			}
		})
	}
}

// BenchmarkRepeated shows that the rate does not fall as a line of nothing but cues grows.
func BenchmarkRepeated(b *testing.B) {
	for _, unit := range []string{"key", "key=", `key:"`, `key:["`, "token:[", "a@", "@a.", "://a:", "+1 ", "0 000", "sk-", "aBC", "/e/", "Basic ", `key\`, "-u a:", "phone=", "key is ", "token a1.", "cookie:a; "} {
		for size, n := range map[string]int{"16KB": 16 << 10, "128KB": 128 << 10} {
			text := strings.Repeat(unit, n/len(unit))
			b.Run(unit+"/"+size, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					redact.String(text)
				}
			})
		}
	}
}

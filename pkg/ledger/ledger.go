// Package ledger owns the work bucket, where workers leave what SENTINEL needs to re-run them safely.
//
//	inputs/<function>/<requestId>      an invocation's input
//	runs/<function>/<jobId>/<digest>   the latest [Run] on that input
//	receipts/<function>/<attemptId>    the one [Run] of a re-run by SENTINEL
//	dead/<name>                        a dead letter's payload
//
// The Node kit in workers/node writes the same layout; the tests of pkg/worker hold both to it.
package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/pkg/awserr"
)

// The bucket's top-level prefixes, for grants and lifecycle rules.
const (
	InputsPrefix   = "inputs/"
	RunsPrefix     = "runs/"
	ReceiptsPrefix = "receipts/"
	DeadPrefix     = "dead/"
)

// maxObjectBytes is above the 6 MB that Lambda accepts as an input.
const maxObjectBytes = 8 << 20

// ErrMissing means that an object was never saved, or has expired.
var ErrMissing = errors.New("it was never saved, or has expired")

// S3 is the part of the client that a Ledger uses.
type S3 interface {
	GetObject(context.Context, *s3.GetObjectInput, ...func(*s3.Options)) (*s3.GetObjectOutput, error)
	PutObject(context.Context, *s3.PutObjectInput, ...func(*s3.Options)) (*s3.PutObjectOutput, error)
	s3.ListObjectsV2APIClient
}

// Ledger reads and writes one work bucket. A function may be given by name or ARN, with or without an alias.
type Ledger struct {
	client S3
	bucket string
}

// New makes no call.
func New(client S3, bucket string) *Ledger { return &Ledger{client: client, bucket: bucket} }

// InputKey is where an invocation's input is saved.
func InputKey(function, requestID string) string { return InputsPrefix + folder(function) + requestID }

func runKey(function, jobID, digest string) string {
	return RunsPrefix + folder(function) + jobID + "/" + digest
}

func receiptKey(function, attemptID string) string {
	return ReceiptsPrefix + folder(function) + attemptID
}

// folder uses the bare name, which is all that a worker knows of itself.
func folder(function string) string {
	if _, qualified, isARN := strings.Cut(function, ":function:"); isARN {
		function = qualified
	}
	name, _, _ := strings.Cut(function, ":")
	return name + "/"
}

// Input returns the input saved at an [InputKey], or [ErrMissing].
func (l *Ledger) Input(ctx context.Context, key string) ([]byte, error) {
	return l.bodyUnder(ctx, InputsPrefix, key)
}

// Keep saves a dead letter's payload and returns its key. Keeping a name again replaces it.
func (l *Ledger) Keep(ctx context.Context, name string, body []byte) (string, error) {
	key := DeadPrefix + url.PathEscape(name)
	if _, err := l.put(ctx, key, body, s3.PutObjectInput{}); err != nil {
		return "", err
	}
	return key, nil
}

// Kept returns what [Ledger.Keep] saved at key, or [ErrMissing].
func (l *Ledger) Kept(ctx context.Context, key string) ([]byte, error) {
	return l.bodyUnder(ctx, DeadPrefix, key)
}

func (l *Ledger) bodyUnder(ctx context.Context, prefix, key string) ([]byte, error) {
	if !strings.HasPrefix(key, prefix) {
		return nil, fmt.Errorf("read %.200q: the key is not under %s", key, prefix)
	}
	found, err := l.get(ctx, key)
	return found.body, err
}

type object struct {
	body     []byte
	etag     *string
	metadata map[string]string
}

func (l *Ledger) get(ctx context.Context, key string) (object, error) {
	out, err := l.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &l.bucket, Key: &key})
	// A missing bucket or a refusal says nothing about the object, so neither counts as missing.
	if awserr.Is(err, "NoSuchKey") {
		err = ErrMissing
	}
	if err != nil {
		return object{}, l.failure("read", key, err)
	}
	defer out.Body.Close()
	body, err := io.ReadAll(io.LimitReader(out.Body, maxObjectBytes+1))
	if len(body) > maxObjectBytes {
		err = fmt.Errorf("it is larger than %d MiB", maxObjectBytes>>20)
	}
	if err != nil {
		return object{}, l.failure("read", key, err)
	}
	return object{body: body, etag: out.ETag, metadata: out.Metadata}, nil
}

// put writes body under the conditions and metadata in request, and returns the new ETag.
func (l *Ledger) put(ctx context.Context, key string, body []byte, request s3.PutObjectInput) (*string, error) {
	request.Bucket, request.Key, request.Body = &l.bucket, &key, bytes.NewReader(body)
	out, err := l.client.PutObject(ctx, &request)
	if err != nil {
		return nil, l.failure("write", key, err)
	}
	return out.ETag, nil
}

func (l *Ledger) putRun(ctx context.Context, key string, run Run, request s3.PutObjectInput) (*string, error) {
	body, err := json.Marshal(run)
	if err != nil {
		return nil, l.failure("write", key, err)
	}
	return l.put(ctx, key, body, request)
}

func ifAbsent() s3.PutObjectInput { return s3.PutObjectInput{IfNoneMatch: aws.String("*")} }

func (l *Ledger) failure(verb, key string, err error) error {
	return fmt.Errorf("%s s3://%s/%s: %w", verb, l.bucket, key, err)
}

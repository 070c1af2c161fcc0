package localaws

import (
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

func TestConditionalPutsHaveOneWinner(t *testing.T) {
	c, _ := start(t)
	client, bucket, key := s3.NewFromConfig(c.Config()), new("inputs"), new("jobs/a#1 é+.json")
	must(client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}))
	requireCode(t, "NotFound", failure(client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key})))
	requireCode(t, "NoSuchKey", failure(client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key})))
	require.Equal(t, []Permission{{"s3:GetObject", "arn:aws:s3:::inputs/" + *key}}, lastNeeds(c))

	winners := func(body string, ifNoneMatch, ifMatch *string) int32 {
		var won atomic.Int32
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				if failure(client.PutObject(ctx, &s3.PutObjectInput{
					Bucket: bucket, Key: key, Body: strings.NewReader(body), IfNoneMatch: ifNoneMatch, IfMatch: ifMatch, Metadata: map[string]string{"job": body},
				})) == nil {
					won.Add(1)
				}
			})
		}
		writers.Wait()
		return won.Load()
	}
	require.EqualValues(t, 1, winners("first", new("*"), nil))
	head := must(client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key}))
	require.EqualValues(t, 5, *head.ContentLength)
	require.True(t, epoch.Equal(*head.LastModified))
	require.EqualValues(t, 1, winners("second", nil, head.ETag))
	requireCode(t, "PreconditionFailed", failure(client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, IfNoneMatch: new("*")})))

	got := must(client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key}))
	require.Equal(t, "second", string(must(io.ReadAll(got.Body))))
	require.Equal(t, map[string]string{"job": "second"}, got.Metadata)

	must(client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: new("other")}))
	listed := must(client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: new("jobs/")})).Contents
	require.Len(t, listed, 1)
	require.Equal(t, key, listed[0].Key)
	require.True(t, epoch.Equal(*listed[0].LastModified))
}

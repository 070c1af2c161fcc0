package localaws

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

type s3Operation struct{ name, action string }

var (
	bucketOperations = map[string]s3Operation{
		http.MethodPut:    {"CreateBucket", "CreateBucket"},
		http.MethodHead:   {"HeadBucket", "ListBucket"},
		http.MethodGet:    {"ListObjectsV2", "ListBucket"},
		http.MethodDelete: {"DeleteBucket", "DeleteBucket"},
	}
	objectOperations = map[string]s3Operation{
		http.MethodPut:    {"PutObject", "PutObject"},
		http.MethodHead:   {"HeadObject", "GetObject"},
		http.MethodGet:    {"GetObject", "GetObject"},
		http.MethodDelete: {"DeleteObject", "DeleteObject"},
	}
)

func (c *Cloud) routeS3(r *request) action {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	operation, resource := bucketOperations[r.Method], "arn:aws:s3:::"+bucket
	if key != "" {
		operation, resource = objectOperations[r.Method], resource+"/"+key
	}
	if bucket == "" || operation.name == "" || namesSubresource(r.URL.Query()) || r.Header.Get("X-Amz-Copy-Source") != "" {
		return r.unsupported()
	}
	r.call.Operation = operation.name
	r.needs(operation.action, resource)

	return func() reply {
		out := callKumo(r.Method, "/"+c.kumo.prefix+r.URL.RequestURI()[1:], r.Header, r.body)
		if out.ok() {
			out = c.dateObjects(operation.name, bucket, key, out)
		}
		if out.ok() && key != "" {
			return out // An object's bytes and length are the caller's own.
		}
		if out.ok() && operation.name == "CreateBucket" {
			header := http.Header{"Authorization": r.Header.Values("Authorization")}
			c.kumo.own(S3, bucket, func() { deleteBucket(c.kumo.qualify(bucket), header) })
		}
		return c.kumo.strip(out)
	}
}

var listedObject = regexp.MustCompile(`<Key>[^<]*</Key>\s*<LastModified>[^<]*</LastModified>`)

// dateObjects replaces kumo's modification times, which are real, with those of the Cloud's clock.
func (c *Cloud) dateObjects(operation, bucket, key string, out reply) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch operation {
	case "PutObject":
		put(&c.modified, bucket+"/"+key, c.clock.Now().UTC())
	case "DeleteObject":
		delete(c.modified, bucket+"/"+key)
	case "GetObject", "HeadObject":
		out.header.Set("Last-Modified", c.modifiedAt(bucket, key).Format(http.TimeFormat))
	case "ListObjectsV2":
		out.body = listedObject.ReplaceAllFunc(out.body, func(entry []byte) []byte {
			var listed string
			_ = xml.Unmarshal(entry, &listed) // It reads the first element, which is the key.
			return []byte(leaf("Key", listed) + leaf("LastModified", c.modifiedAt(bucket, listed).Format(time.RFC3339)))
		})
	}
	return out
}

// modifiedAt is now for an object whose put has yet to return.
func (c *Cloud) modifiedAt(bucket, key string) time.Time {
	return cmp.Or(c.modified[bucket+"/"+key], c.clock.Now().UTC())
}

// namesSubresource spots ?tagging, ?uploads and the like, which are other operations on the same path.
func namesSubresource(query url.Values) bool {
	for name, values := range query {
		if values[0] == "" && !slices.Contains([]string{"prefix", "delimiter", "start-after", "continuation-token"}, name) {
			return true
		}
	}
	return false
}

func deleteBucket(bucket string, header http.Header) {
	for deleted := true; deleted; {
		var listing struct {
			Keys []string `xml:"Contents>Key"`
		}
		_ = xml.Unmarshal(callKumo(http.MethodGet, "/"+bucket+"?list-type=2", header, nil).body, &listing) // A bucket that is gone lists nothing.
		deleted = false
		for _, key := range listing.Keys {
			object := url.URL{Path: "/" + bucket + "/" + key}
			deleted = callKumo(http.MethodDelete, object.EscapedPath(), header, nil).ok() || deleted
		}
	}
	callKumo(http.MethodDelete, "/"+bucket, header, nil)
}

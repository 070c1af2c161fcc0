package main

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/rrq-factory/sentinel/bench/internal/try"
)

// backend stands in for the collector and for SQS. It counts the records that reach it, and those that have a request id.
type backend struct{ records, labelled atomic.Int64 }

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/v1/logs":
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body = try.Get(gzip.NewReader(body))
		}
		logs := try.Get((&plog.ProtoUnmarshaler{}).UnmarshalLogs(try.Get(io.ReadAll(body))))
		b.count(logs)
	case r.Header.Get("X-Amz-Target") == "AmazonSQS.SendMessageBatch":
		acceptMessages(w, r)
	default:
		try.Get(io.Copy(io.Discard, r.Body))
	}
}

func (b *backend) count(logs plog.Logs) {
	b.records.Add(int64(logs.LogRecordCount()))
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				if _, found := record.Attributes().Get("requestId"); found {
					b.labelled.Add(1)
				}
			}
		}
	}
}

func acceptMessages(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Entries []struct{ ID, MessageBody string }
	}
	try.Do(json.NewDecoder(r.Body).Decode(&request))
	var accepted []map[string]string
	for _, entry := range request.Entries {
		sum := md5.Sum([]byte(entry.MessageBody))
		accepted = append(accepted, map[string]string{"Id": entry.ID, "MessageId": entry.ID, "MD5OfMessageBody": hex.EncodeToString(sum[:])})
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	try.Get(w.Write(compact(map[string][]map[string]string{"Successful": accepted})))
}

// Command floor does what any forwarder must: base64, gunzip, gzip and one request. It reads no record.
package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/klauspost/compress/gzip"
)

type floor struct {
	reader        gzip.Reader
	writer        *gzip.Writer
	plain, zipped bytes.Buffer
}

func (f *floor) Invoke(_ context.Context, payload []byte) ([]byte, error) { //nolint:unparam // the signature is lambda.Handler's
	data, err := base64.StdEncoding.AppendDecode(nil, payload[len(`{"awslogs":{"data":"`):len(payload)-len(`"}}`)])
	if err != nil {
		return nil, err
	}
	if err := f.reader.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	f.plain.Reset()
	if _, err := f.plain.ReadFrom(&f.reader); err != nil {
		return nil, err
	}
	f.zipped.Reset()
	f.writer.Reset(&f.zipped)
	_, _ = f.plain.WriteTo(f.writer)
	_ = f.writer.Close()
	reply, err := http.Post(os.Getenv("SIGNOZ_ENDPOINT")+"/discard", "application/gzip", &f.zipped)
	if err != nil {
		return nil, err
	}
	return nil, reply.Body.Close()
}

func main() {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	lambda.Start(&floor{writer: writer})
}

// Command sdk is the forwarder as the libraries' own examples would have it:
// aws-lambda-go's parser and the OpenTelemetry log SDK, with no parsing of lines and no redaction.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
)

func main() {
	exporter, err := otlploghttp.New(context.Background(),
		otlploghttp.WithEndpointURL(os.Getenv("SIGNOZ_ENDPOINT")+"/v1/logs"), otlploghttp.WithCompression(otlploghttp.GzipCompression))
	if err != nil {
		log.Fatal(err)
	}
	// The default queue would drop records, and be the cheaper for it.
	batcher := sdklog.NewBatchProcessor(exporter, sdklog.WithMaxQueueSize(32_768))
	provider := sdklog.NewLoggerProvider(sdklog.WithProcessor(batcher))
	logger := provider.Logger("forwarder")

	lambda.Start(func(ctx context.Context, event events.CloudwatchLogsEvent) error {
		batch, err := event.AWSLogs.Parse()
		if err != nil {
			return err
		}
		for _, each := range batch.LogEvents {
			var record otellog.Record
			record.SetTimestamp(time.UnixMilli(each.Timestamp))
			record.SetBody(attribute.StringValue(each.Message))
			record.AddAttributes(attribute.String("logGroup", batch.LogGroup))
			logger.Emit(ctx, record)
		}
		return provider.ForceFlush(ctx)
	})
}

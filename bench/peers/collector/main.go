// Command collector is a Lambda function made of the OpenTelemetry Collector's own components:
// its CloudWatch decoder, its OTLP/HTTP exporter and, given the name of a pattern, its
// transform processor finding the level and request id and redacting that pattern.
package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/encoding/awslogsencodingextension"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/processor"
)

var statements = []any{
	`merge_maps(log.cache, ParseJSON(log.body), "upsert") where HasPrefix(log.body, "{")`,
	`merge_maps(log.cache, ExtractPatterns(log.body, "^[^\\t]+\\t(?P<requestId>[^\\t]+)\\t(?P<level>[A-Z]+)\\t"), "upsert") where HasPrefix(log.body, "2")`,
	`set(log.cache["requestId"], log.cache["record"]["requestId"]) where log.cache["record"] != nil`,
	`merge_maps(log.cache, ExtractPatterns(log.body, "^(?:START|END|REPORT) RequestId: (?P<requestId>\\S+)"), "upsert") where log.cache["requestId"] == nil`,
	`set(log.severity_text, log.cache["level"]) where log.cache["level"] != nil`,
	`set(log.attributes["requestId"], log.cache["requestId"]) where log.cache["requestId"] != nil`,
}

// patterns are what the one redacting statement may look for. Its cost depends much on which.
var patterns = map[string]string{
	// The five kinds of secret in the generated logs, which are a part of what SENTINEL hides.
	"five": `(AKIA[0-9A-Z]{16}|Bearer [A-Za-z0-9._-]+|password=\S+|X-Amz-Signature=[0-9a-f]+|[\w.+-]+@[\w-]+\.[\w.]+)`,
	"two":  `(AKIA[0-9A-Z]{16}|Bearer [A-Za-z0-9._-]+)`,
}

func main() {
	ctx, telemetry := context.Background(), componenttest.NewNopTelemetrySettings()

	decoders := awslogsencodingextension.NewFactory()
	decoder := start(decoders.Create(ctx,
		extension.Settings{ID: component.NewID(decoders.Type()), TelemetrySettings: telemetry},
		configure(decoders, map[string]any{"format": "cloudwatch"}))).(plog.Unmarshaler)

	// With no queue, an invocation ends only once its records are accepted, as the forwarder's does.
	exporters := otlphttpexporter.NewFactory()
	var pipeline consumer.Logs = start(exporters.CreateLogs(ctx,
		exporter.Settings{ID: component.NewID(exporters.Type()), TelemetrySettings: telemetry},
		configure(exporters, map[string]any{"endpoint": os.Getenv("SIGNOZ_ENDPOINT"), "sending_queue": map[string]any{"enabled": false}})))

	if len(os.Args) > 1 {
		statements = append(statements, fmt.Sprintf(`replace_pattern(log.body, %q, "[REDACTED]")`, patterns[os.Args[1]]))
		processors := transformprocessor.NewFactory()
		pipeline = start(processors.CreateLogs(ctx,
			processor.Settings{ID: component.NewID(processors.Type()), TelemetrySettings: telemetry},
			configure(processors, map[string]any{"error_mode": "propagate", "log_statements": statements}), pipeline))
	}

	lambda.Start(func(ctx context.Context, event events.CloudwatchLogsEvent) error {
		zipped, err := base64.StdEncoding.DecodeString(event.AWSLogs.Data)
		if err != nil {
			return err
		}
		logs, err := decoder.UnmarshalLogs(zipped)
		if err != nil {
			return err
		}
		return pipeline.ConsumeLogs(ctx, logs)
	})
}

func configure(factory component.Factory, settings map[string]any) component.Config {
	config := factory.CreateDefaultConfig()
	if err := confmap.NewFromStringMap(settings).Unmarshal(config); err != nil {
		log.Fatal(err)
	}
	return config
}

func start[C component.Component](made C, err error) C {
	if err == nil {
		err = made.Start(context.Background(), componenttest.NewNopHost())
	}
	if err != nil {
		log.Fatal(err)
	}
	return made
}

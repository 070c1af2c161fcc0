package detect

import (
	"strings"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// Stream says whose lines a Reader reads. It comes from AWS's envelope, never from the lines.
type Stream struct {
	Component string
	// LogTag is the first bracketed word of the worker's own lines.
	LogTag              string
	LogGroup, LogStream string
}

// StreamOf finds a log group's component. A group that is not configured goes by its function's name.
func StreamOf(cfg *config.Config, logGroup, logStream string) Stream {
	stream := Stream{LogGroup: alert.Clip(logGroup, maxName), LogStream: alert.Clip(logStream, maxName)}
	for name, component := range cfg.Components {
		if component.Lambda != nil && component.Lambda.LogGroup == logGroup {
			stream.Component, stream.LogTag = name, component.Lambda.LogTag
			return stream
		}
	}
	name := strings.ReplaceAll(strings.Trim(strings.TrimPrefix(logGroup, "/aws/lambda/"), "/"), "/", "-")
	if !alert.ValidID(name) {
		name = "log-group-" + alert.Digest(logGroup)
	}
	stream.Component, stream.LogTag = name, name
	return stream
}

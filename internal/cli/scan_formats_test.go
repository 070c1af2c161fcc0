package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// loggedEvent is a log event before some tool has saved it.
type loggedEvent struct {
	at                     time.Time
	group, stream, message string
}

// savedFormat writes events as one of the tools that people use would.
type savedFormat struct {
	name       string
	namesGroup bool
	write      func([]loggedEvent) []byte
}

type savedObject = map[string]any

const insightsTime = "2006-01-02 15:04:05.000"

var savedFormats = []savedFormat{
	{"subscription", true, savedPages(1000, subscriptionEvent)},
	{"subscription-small-batches", true, savedPages(2, subscriptionEvent)},
	{"subscription-decoded", true, savedPages(1000, decodedBatch)},
	{"filter-log-events", false, func(events []loggedEvent) []byte {
		return savedIndented(savedObject{"searchedLogStreams": []string{}, "events": eachEvent(events, func(e loggedEvent) any {
			return savedObject{"logStreamName": e.stream, "timestamp": e.at.UnixMilli(), "message": e.message, "ingestionTime": e.at.UnixMilli() + 9, "eventId": strings.Repeat("3", 56)}
		})})
	}},
	{"get-log-events", false, savedPages(1000, streamPage)},
	{"get-log-events-small-pages", false, savedPages(1, streamPage)},
	{"tail", false, savedLines(func(e loggedEvent) string { return tailPrefix(e) + strings.TrimSpace(e.message) })},
	{"tail-short", false, savedLines(func(e loggedEvent) string { return e.at.Format("2006-01-02T15:04:05 ") + strings.TrimSpace(e.message) })},
	{"tail-json", false, savedLines(func(e loggedEvent) string {
		pretty := bytes.NewBufferString("\n")
		if json.Indent(pretty, []byte(e.message), "", "    ") != nil {
			return tailPrefix(e) + strings.TrimSpace(e.message)
		}
		return tailPrefix(e) + strings.TrimRight(pretty.String(), "\n")
	})},
	{"console-csv", false, func(events []loggedEvent) []byte {
		return savedCSV([]string{"timestamp", "message", "logStreamName"}, events, func(e loggedEvent) []string {
			return []string{strconv.FormatInt(e.at.UnixMilli(), 10), e.message, e.stream}
		})
	}},
	{"insights-csv", true, func(events []loggedEvent) []byte {
		return savedCSV([]string{"@timestamp", "@message", "@logStream", "@log"}, savedNewestFirst(events), func(e loggedEvent) []string {
			return []string{e.at.Format(insightsTime), e.message, e.stream, "123456789012:" + e.group}
		})
	}},
	{"insights-json", false, func(events []loggedEvent) []byte {
		return savedIndented(eachEvent(savedNewestFirst(events), func(e loggedEvent) any {
			if json.Valid([]byte(e.message)) {
				return savedObject{"@timestamp": e.at.Format(insightsTime), "@message": json.RawMessage(e.message)}
			}
			return savedObject{"@timestamp": e.at.Format(insightsTime), "@message": e.message}
		}))
	}},
	{"get-query-results", false, func(events []loggedEvent) []byte {
		return savedIndented(savedObject{"status": "Complete", "results": eachEvent(savedNewestFirst(events), func(e loggedEvent) any {
			return []savedObject{{"field": "@timestamp", "value": e.at.Format(insightsTime)}, {"field": "@message", "value": e.message}, {"field": "@ptr", "value": "Cm0K"}}
		})})
	}},
	{"s3-export", false, func(events []loggedEvent) []byte {
		return savedGzip(savedLines(func(e loggedEvent) string { return e.at.Format("2006-01-02T15:04:05.000Z ") + e.message })(events))
	}},
	{"plain", false, savedLines(func(e loggedEvent) string { return strings.TrimSuffix(e.message, "\n") })},
}

func tailPrefix(e loggedEvent) string {
	return e.at.Format("2006-01-02T15:04:05.000000-07:00 ") + e.stream + " "
}

func decodedBatch(events []loggedEvent) []byte {
	return savedCompact(savedObject{
		"messageType": "DATA_MESSAGE", "owner": "123456789012", "logGroup": events[0].group, "logStream": events[0].stream,
		"logEvents": eachEvent(events, func(e loggedEvent) any {
			return savedObject{"id": strings.Repeat("3", 56), "timestamp": e.at.UnixMilli(), "message": e.message}
		}),
	})
}

func subscriptionEvent(events []loggedEvent) []byte {
	return savedCompact(savedObject{"awslogs": savedObject{"data": savedGzip(decodedBatch(events))}})
}

func streamPage(events []loggedEvent) []byte {
	return savedIndented(savedObject{"nextForwardToken": "f/1", "events": eachEvent(events, func(e loggedEvent) any {
		return savedObject{"timestamp": e.at.UnixMilli(), "message": e.message, "ingestionTime": e.at.UnixMilli() + 9}
	})})
}

func savedPages(size int, write func([]loggedEvent) []byte) func([]loggedEvent) []byte {
	return func(events []loggedEvent) (file []byte) {
		for page := range slices.Chunk(events, size) {
			file = append(file, write(page)...)
		}
		return file
	}
}

func savedLines(write func(loggedEvent) string) func([]loggedEvent) []byte {
	return func(events []loggedEvent) (file []byte) {
		for _, e := range events {
			file = fmt.Appendln(file, write(e))
		}
		return file
	}
}

func savedCSV(header []string, events []loggedEvent, row func(loggedEvent) []string) []byte {
	var file bytes.Buffer
	rows := [][]string{header}
	for _, e := range events {
		rows = append(rows, row(e))
	}
	_ = csv.NewWriter(&file).WriteAll(rows)
	return file.Bytes()
}

func eachEvent(events []loggedEvent, convert func(loggedEvent) any) []any {
	converted := make([]any, len(events))
	for i, e := range events {
		converted[i] = convert(e)
	}
	return converted
}

func savedNewestFirst(events []loggedEvent) []loggedEvent {
	events = slices.Clone(events)
	slices.Reverse(events)
	return events
}

func savedCompact(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

func savedIndented(value any) []byte {
	text, _ := json.MarshalIndent(value, "", "    ")
	return append(text, '\n')
}

var testZipper, _ = gzip.NewWriterLevel(nil, gzip.DefaultCompression)

func savedGzip(plain []byte) []byte {
	var zipped bytes.Buffer
	testZipper.Reset(&zipped)
	_, _ = testZipper.Write(plain)
	_ = testZipper.Close()
	return zipped.Bytes()
}

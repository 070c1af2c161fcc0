package telemetry

import (
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// Attr labels a measurement or a span.
type Attr = attribute.KeyValue

const (
	accountKey    attribute.Key = "account"
	actionKey     attribute.Key = "action"
	componentKey  attribute.Key = "component"
	gpuKey        attribute.Key = "gpu"
	instanceKey   attribute.Key = "instance"
	outcomeKey    attribute.Key = "outcome"
	plannerKey    attribute.Key = "planner"
	queueKey      attribute.Key = "queue"
	resolutionKey attribute.Key = "resolution"
	resultKey     attribute.Key = "result"
	routeKey      attribute.Key = "route"
	severityKey   attribute.Key = "severity"
	stateKey      attribute.Key = "state"
	tableKey      attribute.Key = "table"
	typeKey       attribute.Key = "type"
)

const maxValueBytes = 128

// label clips the value, since one long or malformed string would cost the whole request.
func label[S ~string](key attribute.Key, value S) Attr {
	return key.String(alert.Clip(string(value), maxValueBytes))
}

// Account names a voice account.
func Account(name string) Attr { return label(accountKey, name) }

// Action names a recovery.
func Action(action alert.Action) Attr { return label(actionKey, action) }

// Component names a watched component.
func Component(name string) Attr { return label(componentKey, name) }

// GPU is a card's index on its instance.
func GPU(index int) Attr { return label(gpuKey, strconv.Itoa(index)) }

// Instance is an EC2 instance's id.
func Instance(id string) Attr { return label(instanceKey, id) }

// Outcome is how a recovery or a workflow run ended.
func Outcome(outcome alert.Outcome) Attr { return label(outcomeKey, outcome) }

// Planner says who chose a plan.
func Planner(planner alert.Planner) Attr { return label(plannerKey, planner) }

// Queue names one of SENTINEL's queues.
func Queue(name string) Attr { return label(queueKey, name) }

// Resolution says why an alert is resolved.
func Resolution(resolution alert.Resolution) Attr { return label(resolutionKey, resolution) }

// Result labels [Work].
func Result[Word ~string](result Word) Attr { return label(resultKey, result) }

// Route is the way that a notice went.
func Route(route alert.Route) Attr { return label(routeKey, route) }

// Severity is an alert's severity.
func Severity(severity alert.Severity) Attr { return label(severityKey, severity) }

// State is how far a notice came.
func State(state alert.DeliveryState) Attr { return label(stateKey, state) }

// Table names a DynamoDB table.
func Table(name string) Attr { return label(tableKey, name) }

// Type is an alert's type.
func Type(kind alert.Type) Attr { return label(typeKey, kind) }

// ObservationID is for spans; no metric keeps it.
func ObservationID(id string) Attr { return label("observationId", id) }

// AlertID is for spans; no metric keeps it.
func AlertID(id string) Attr { return label("alertId", id) }

// AttemptID is for spans; no metric keeps it.
func AttemptID(id string) Attr { return label("attemptId", id) }

// JobID is for spans; no metric keeps it.
func JobID(id string) Attr { return label("jobId", id) }

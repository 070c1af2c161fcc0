// Package brief wires the brief function, which answers the host's request for
// a channel's summary and makes the scheduled morning run.
package brief

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/rrq-factory/sentinel/pkg/brief"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/host"
	"github.com/rrq-factory/sentinel/pkg/store"
)

// maxReply stays under Lambda's 6 MB.
const maxReply = 5_000_000

// Function is the brief function.
type Function struct {
	desk *brief.Desk
	log  *slog.Logger
}

// New makes no call.
func New(runtime deploy.Runtime) (*Function, error) {
	if err := runtime.Env.Require(deploy.BriefNeeds); err != nil {
		return nil, err
	}
	db := dynamodb.NewFromConfig(runtime.SDK)
	alerts := store.New(db, runtime.Env[deploy.AlertsTable], runtime.Clock)
	tenants := host.New(db, runtime.Config, runtime.Clock)
	return &Function{desk: brief.NewDesk(runtime.Config, alerts, tenants, runtime.Clock), log: runtime.Logger()}, nil
}

// Invoke answers one payload.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	req, err := parseRequest(payload)
	if err != nil {
		return nil, err
	}
	if req.Scheduled {
		return f.runMorning(ctx)
	}
	summary, err := f.desk.Brief(ctx, req.Reader, req.Date)
	if err != nil {
		return nil, err
	}
	return json.Marshal(summary.Within(maxReply))
}

// runMorning fails if any part did, so that Lambda runs it again and counts an error.
func (f *Function) runMorning(ctx context.Context) ([]byte, error) {
	morning, err := f.desk.RunMorning(ctx)
	f.log.InfoContext(ctx, "morning briefs stored", "date", morning.Date, "channels", morning.Channels, "marked", morning.Marked, "complete", err == nil)
	if err != nil {
		return nil, fmt.Errorf("store the morning briefs: %w", err)
	}
	return json.Marshal(morning)
}

package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
	"github.com/rrq-factory/sentinel/pkg/elevenlabs"
	"github.com/rrq-factory/sentinel/pkg/inngest"
	"github.com/rrq-factory/sentinel/pkg/plan"
	"github.com/rrq-factory/sentinel/pkg/rest"
	"github.com/rrq-factory/sentinel/pkg/telemetry"
)

// checkModel asks the handler's own kind of question, since a model may chat and yet refuse a forced tool.
func checkModel(ctx context.Context, v *visit) {
	settings := v.Config.Model
	if v.skipIf(settings.ID == config.NoModel, "the rules plan alone") {
		return
	}
	question := &alert.Alert{Component: "doctor", Type: alert.LambdaError, Severity: alert.Medium, Message: "A test of access to the model. Nothing has failed."}
	_, err := plan.Model{API: bedrockruntime.NewFromConfig(v.SDK), Settings: settings}.Ask(ctx, question, []alert.Option{{Action: alert.NoAction}})
	const orRules = "; or set `model.id: none`, and the rules plan"
	switch {
	case err == nil:
	case ctx.Err() != nil, awserr.Denied(err) && strings.Contains(err.Error(), "not authorized to perform: bedrock:"):
		// The caller's own policy says nothing of the handler's.
		v.saw(err, "model "+settings.ID, "bedrock:InvokeModel, or run `sentinel drill`, which asks as the handler")
	case errors.Is(err, context.DeadlineExceeded):
		v.add(Warning, fmt.Sprintf("model %s did not answer within %s", settings.ID, settings.Timeout), "run doctor again; if this lasts, raise `model.timeout`"+orRules)
	case awserr.Denied(err):
		v.add(Problem, fmt.Sprintf("this account may not use model %s: %s", settings.ID, cause(err)),
			"open the model in the Bedrock console in "+v.SDK.Region+" and complete its provider's use-case form and subscription"+orRules)
	case awserr.Throttled(err):
		v.add(Warning, fmt.Sprintf("model %s is throttled: %s", settings.ID, cause(err)), "raise the model's Bedrock quotas in Service Quotas"+orRules)
	default:
		v.add(Problem, fmt.Sprintf("model %s gave no usable plan: %s", settings.ID, cause(err)),
			"set `model.id` to a model with tool use from `aws bedrock list-inference-profiles`"+orRules)
	}
}

// openSecrets reads keys as the deployed functions do or, before there are any, from the caller's environment.
func (a *account) openSecrets() (*deploy.Secrets, error) {
	deployed, err := a.deployed()
	env := deploy.Env{}
	if deployed {
		functions, _ := a.functions()
		env[deploy.SecretID] = a.names.Secret
		for name, value := range cmp.Or(functions[a.names.Handler].Environment, &types.EnvironmentResponse{}).Variables {
			env[deploy.Variable(name)] = value
		}
	} else {
		maps.Copy(env, a.Env)
		delete(env, deploy.SecretID)
	}
	return deploy.NewSecrets(env, a.SDK, a.Clock), err
}

// secret also reports whether it could be read.
func (v *visit) secret(ctx context.Context, name deploy.Variable) (value string, seen bool) {
	secrets, err := v.secrets()
	if !v.saw(err, "the keys", "lambda:ListFunctions") {
		return "", false
	}
	value, err = secrets.Get(ctx, name)
	if _, ofTheCall := errors.AsType[*smithy.OperationError](err); err != nil && !ofTheCall {
		v.add(Problem, cause(err), `make its value one JSON object, such as {"KEY": "value"}`)
		return "", false
	}
	return value, v.saw(err, "the keys in secret "+v.names.Secret, "secretsmanager:GetSecretValue")
}

func (v *visit) putInSecret(name deploy.Variable) string {
	return fmt.Sprintf("set %s in secret %s", name, v.names.Secret)
}

// requiredKey is empty after reporting why there is none.
func (v *visit) requiredKey(ctx context.Context, name deploy.Variable) string {
	key, seen := v.secret(ctx, name)
	if !seen || key != "" {
		return key
	}
	if deployed, _ := v.deployed(); deployed {
		v.add(Problem, string(name)+" is not set", v.putInSecret(name))
	} else {
		v.add(Note, string(name)+" will be needed", "after deploying, "+v.putInSecret(name)+"; to try it now, export it and run doctor again")
	}
	return ""
}

// A redirect would carry the key to wherever it points.
var collectorClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// checkCollector sends an export of no records, which proves the address and the key and stores nothing.
func checkCollector(ctx context.Context, v *visit) {
	endpoint, seen := v.secret(ctx, deploy.CollectorEndpoint)
	if !seen {
		return
	}
	if deployed, _ := v.deployed(); endpoint == "" && deployed && v.Config.Deploy.SigNoz {
		v.add(Problem, "SigNoz is deployed, but nothing is sent to it", v.putInSecret(deploy.CollectorEndpoint)+" to the stack's SigNozEndpoint output")
	}
	if v.skipIf(endpoint == "", "none is set, and none is needed") ||
		v.skipIf(v.Config.Deploy.SigNoz, "only the functions can reach the stack's SigNoz; `sentinel drill` tries it") {
		return
	}
	secrets, _ := v.secrets() // known to have been opened
	target, err := telemetry.New(deploy.Runtime{Config: v.Config, Clock: v.Clock, Out: io.Discard}, secrets, "doctor").Target(ctx)
	if err != nil {
		v.add(Problem, cause(err), v.putInSecret(deploy.CollectorEndpoint))
		return
	}
	switch status, err := exportNothing(ctx, target); {
	case ctx.Err() != nil:
		v.saw(ctx.Err(), "the collector", "")
	case err != nil:
		v.add(Problem, "the collector cannot be reached from here: "+cause(err),
			v.putInSecret(deploy.CollectorEndpoint)+" to its OTLP/HTTP address; if it is on a private network, `sentinel drill` tries it from the forwarder")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		v.add(Problem, fmt.Sprintf("the collector refused the key with status %d", status),
			fmt.Sprintf("%s, and check that the collector expects it in `telemetry.keyHeader`, which is %s", v.putInSecret(deploy.CollectorKey), v.Config.Telemetry.KeyHeader))
	case status/100 != 2:
		v.add(Problem, fmt.Sprintf("the collector answered /v1/logs with status %d", status), "check that it is up, or "+v.putInSecret(deploy.CollectorEndpoint)+" to its OTLP/HTTP address")
	}
}

func exportNothing(ctx context.Context, target telemetry.Target) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.Endpoint+"/v1/logs", http.NoBody)
	if err != nil {
		return 0, err
	}
	for name, value := range target.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := collectorClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func checkInngest(ctx context.Context, v *visit) {
	if v.skipIf(v.Config.Inngest == nil, "it is not configured") {
		return
	}
	key := v.requiredKey(ctx, deploy.InngestKey)
	if key == "" {
		return
	}
	client := inngest.New(v.Config, func(context.Context) (string, error) { return key, nil }, v.Clock)
	switch _, err := client.Runs(ctx, inngest.Query{Limit: 1}); {
	case err == nil:
	case ctx.Err() != nil:
		v.saw(ctx.Err(), "Inngest", "")
		return
	case rest.Status(err) == http.StatusUnauthorized, rest.Status(err) == http.StatusForbidden:
		v.add(Problem, "Inngest refused the key", v.putInSecret(deploy.InngestKey)+" to the signing key of the app's environment")
		return
	default:
		v.add(Problem, "Inngest's runs cannot be listed: "+cause(err), "check `inngest.url`, `inngest.app` and `inngest.environment`")
		return
	}
	// A misspelt id is answered with an empty list, which a poll takes for health.
	inParallel(v.Config.OfKind(config.KindWorkflow), func(component config.Component) {
		function := component.Workflow.Function
		runs, err := client.Runs(ctx, inngest.Query{Functions: []string{function}, Limit: 1})
		if v.saw(err, "the runs of "+function, "Inngest's API") && len(runs) == 0 {
			v.add(Note, "Inngest lists no run of "+function, "if it has run, correct `inngest.app` or `components."+component.Name+".workflow.function`")
		}
	})
}

func checkElevenLabs(ctx context.Context, v *visit) {
	voice := v.Config.Voice()
	if v.skipIf(voice == nil, "it is not configured") {
		return
	}
	inParallel(voice.Accounts, func(id string) {
		key := v.requiredKey(ctx, deploy.VoiceKey(id))
		if key == "" {
			return
		}
		quota, err := elevenlabs.New(*voice, func(context.Context, string) (string, error) { return key, nil }).Quota(ctx, id)
		if errors.Is(err, elevenlabs.ErrBadKey) {
			v.add(Problem, "ElevenLabs refused the key of account "+id, v.putInSecret(deploy.VoiceKey(id))+" to a key that may read the subscription")
		} else if v.saw(err, "ElevenLabs account "+id, "ElevenLabs' API") && quota.Spent() {
			v.add(Warning, "ElevenLabs account "+id+" has spent its quota", "raise its plan, or wait for its reset")
		}
	})
}

package localaws

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
)

// Model answers Bedrock's Converse. Its context ends when the caller hangs up.
type Model func(context.Context, ModelRequest) ModelReply

// ModelRequest is a Converse call.
type ModelRequest struct {
	ModelID string
	Body    []byte // the request's JSON: system, messages, toolConfig and so on
}

// ModelReply is the assistant's message. For an error, inject a [Fault].
type ModelReply struct {
	Text       string          // a text block, if not empty
	Tool       string          // a tool-use block, if not empty
	ToolInput  json.RawMessage // the tool's input
	StopReason string          // default tool_use with a Tool, otherwise end_turn
	Usage      Usage
}

// Usage counts the tokens of one exchange.
type Usage struct{ InputTokens, OutputTokens int }

// ToolUse is a reply that calls a tool with the given JSON.
func ToolUse(tool, inputJSON string, usage Usage) ModelReply {
	return ModelReply{Tool: tool, ToolInput: json.RawMessage(inputJSON), Usage: usage}
}

// SetModel sets what answers Converse. Without a model, Bedrock answers AccessDeniedException.
func (c *Cloud) SetModel(model Model) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.model = model
}

var (
	conversePath     = regexp.MustCompile(`^/model/(.+)/converse$`)
	inferenceProfile = regexp.MustCompile(`^(?:us|eu|apac|jp|au|global)\.(.+)`)
)

func (c *Cloud) routeBedrock(r *request) action {
	match := conversePath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return r.unsupported()
	}
	id := match[1]
	r.call.Operation = "Converse"
	const foundationModel = "arn:aws:bedrock:" + Region + "::foundation-model/"
	switch profile := inferenceProfile.FindStringSubmatch(id); {
	case strings.HasPrefix(id, "arn:"):
		r.needs("InvokeModel", id)
	case profile != nil:
		r.needs("InvokeModel", arn("bedrock", "inference-profile/"+id))
		r.needs("InvokeModel", foundationModel+profile[1])
	default:
		r.needs("InvokeModel", foundationModel+id)
	}
	return func() reply {
		c.mu.Lock()
		model := c.model
		c.mu.Unlock()
		if model == nil {
			return r.fail(http.StatusForbidden, "AccessDeniedException", "the embedded AWS has no model")
		}
		return model(r.Context(), ModelRequest{ModelID: id, Body: r.body}).render(c.newUUID())
	}
}

func (m ModelReply) render(toolUseID string) reply {
	content, stopReason := []object{}, "end_turn"
	if m.Text != "" {
		content = append(content, object{"text": m.Text})
	}
	if m.Tool != "" {
		if !json.Valid(m.ToolInput) {
			return jsonError(http.StatusFailedDependency, "ModelErrorException", "the tool's input is not JSON")
		}
		content = append(content, object{"toolUse": object{"toolUseId": toolUseID, "name": m.Tool, "input": m.ToolInput}})
		stopReason = "tool_use"
	}
	return jsonReply(object{
		"output":     object{"message": object{"role": "assistant", "content": content}},
		"stopReason": cmp.Or(m.StopReason, stopReason),
		"usage": object{
			"inputTokens": m.Usage.InputTokens, "outputTokens": m.Usage.OutputTokens,
			"totalTokens": m.Usage.InputTokens + m.Usage.OutputTokens,
		},
	})
}

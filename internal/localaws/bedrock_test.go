package localaws

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/stretchr/testify/require"
)

func TestConverseIsDeniedUntilAModelIsSet(t *testing.T) {
	c, _ := start(t)
	client, in := bedrockruntime.NewFromConfig(c.Config()), &bedrockruntime.ConverseInput{ModelId: new("us.vendor.model-v1:0")}
	requireCode(t, "AccessDeniedException", failure(client.Converse(ctx, in)))

	c.SetModel(func(_ context.Context, r ModelRequest) ModelReply {
		return ToolUse("plan", `{"model":"`+r.ModelID+`"}`, Usage{InputTokens: 7, OutputTokens: 3})
	})
	out := must(client.Converse(ctx, in))
	use := out.Output.(*types.ConverseOutputMemberMessage).Value.Content[0].(*types.ContentBlockMemberToolUse).Value
	require.JSONEq(t, `{"model":"us.vendor.model-v1:0"}`, string(must(use.Input.MarshalSmithyDocument())))
	require.Equal(t, types.StopReasonToolUse, out.StopReason)
	require.EqualValues(t, 10, *out.Usage.TotalTokens)
	require.Contains(t, lastNeeds(c), Permission{"bedrock:InvokeModel", "arn:aws:bedrock:us-east-1::foundation-model/vendor.model-v1:0"})
}

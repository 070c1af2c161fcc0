package localaws

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"
	"github.com/stretchr/testify/require"
)

func TestSecretsAreReadByARNAndByPrefix(t *testing.T) {
	c, _ := start(t)
	client := secretsmanager.NewFromConfig(c.Config())
	created := must(client.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("team/key"), SecretString: new("one")}))
	must(client.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("other/key"), SecretString: new("two")}))
	require.Equal(t, "one", *must(client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: created.ARN})).SecretString)
	requireCode(t, "ResourceNotFoundException", failure(client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new("none")})))

	batch := must(client.BatchGetSecretValue(ctx, &secretsmanager.BatchGetSecretValueInput{Filters: []types.Filter{{Key: "name", Values: []string{"team/"}}}}))
	require.Len(t, batch.SecretValues, 1)
	require.Equal(t, "team/key", *batch.SecretValues[0].Name)
}

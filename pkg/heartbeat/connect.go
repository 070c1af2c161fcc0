package heartbeat

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Connect finds the table with the SDK's usual settings. The instance's
// metadata service is asked only for what is missing: its id, or the region.
func Connect(ctx context.Context, table, instanceID string) (Destination, error) {
	sdk, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return Destination{}, fmt.Errorf("configure the AWS SDK: %w", err)
	}
	if instanceID == "" || sdk.Region == "" {
		identity, err := imds.NewFromConfig(sdk).GetInstanceIdentityDocument(ctx, nil)
		if err != nil {
			return Destination{}, fmt.Errorf("ask the metadata service who this instance is (or set INSTANCE_ID and AWS_REGION): %w", err)
		}
		if instanceID == "" {
			instanceID = identity.InstanceID
		}
		if sdk.Region == "" {
			sdk.Region = identity.Region
		}
	}
	return Destination{InstanceID: instanceID, Table: NewTable(dynamodb.NewFromConfig(sdk), table)}, nil
}

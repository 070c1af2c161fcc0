package heartbeat

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Metadata is the part of the instance metadata service that the agent needs.
type Metadata interface {
	GetInstanceIdentityDocument(context.Context, *imds.GetInstanceIdentityDocumentInput, ...func(*imds.Options)) (*imds.GetInstanceIdentityDocumentOutput, error)
}

// Connect asks the instance's metadata service only for what is missing: its id, or the region.
func Connect(ctx context.Context, sdk aws.Config, metadata Metadata, table, instanceID string) (Destination, error) {
	if instanceID == "" || sdk.Region == "" {
		identity, err := metadata.GetInstanceIdentityDocument(ctx, nil)
		if err != nil {
			return Destination{}, fmt.Errorf("ask the metadata service who this instance is (or set INSTANCE_ID and AWS_REGION): %w", err)
		}
		instanceID, sdk.Region = cmp.Or(instanceID, identity.InstanceID), cmp.Or(sdk.Region, identity.Region)
	}
	return Destination{InstanceID: instanceID, Table: NewTable(dynamodb.NewFromConfig(sdk), table)}, nil
}

package localaws

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"
)

func describe(c *Cloud, filter string, values ...string) (found []types.Instance) {
	in := &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: &filter, Values: values}}}
	for pages := ec2.NewDescribeInstancesPaginator(ec2.NewFromConfig(c.Config()), in); pages.HasMorePages(); {
		for _, reservation := range must(pages.NextPage(ctx)).Reservations {
			found = append(found, reservation.Instances...)
		}
	}
	return found
}

func TestALaunchHappensOnceAndCanBeReadBack(t *testing.T) {
	c, _ := start(t)
	client := ec2.NewFromConfig(c.Config())
	in := &ec2.RunInstancesInput{
		ClientToken: new("attempt-1"), MinCount: new(int32(1)), MaxCount: new(int32(1)), UserData: new("aGk="),
		LaunchTemplate:        &types.LaunchTemplateSpecification{LaunchTemplateId: new("lt-1")},
		InstanceMarketOptions: &types.InstanceMarketOptionsRequest{MarketType: "spot"},
		IamInstanceProfile:    &types.IamInstanceProfileSpecification{Name: new("gpu")},
		NetworkInterfaces:     []types.InstanceNetworkInterfaceSpecification{{SubnetId: new("subnet-1"), Groups: []string{"sg-1"}}},
		BlockDeviceMappings:   []types.BlockDeviceMapping{{DeviceName: new("/dev/xvda"), Ebs: &types.EbsBlockDevice{VolumeSize: new(int32(200))}}},
		TagSpecifications:     []types.TagSpecification{{ResourceType: "instance", Tags: []types.Tag{{Key: new("job"), Value: new("a&b")}}}},
	}
	c.Inject(Fault{AfterEffect: true, Times: 1})
	id := must(client.RunInstances(ctx, in)).Instances[0].InstanceId
	require.Len(t, c.Instances(), 1)
	require.Contains(t, lastNeeds(c), Permission{"iam:PassRole", "arn:aws:iam::000000000000:role/gpu"})
	in.InstanceType = "g5.xlarge"
	requireCode(t, "IdempotentParameterMismatch", failure(client.RunInstances(ctx, in)))

	got := describe(c, "tag:job", "a&b")[0]
	require.Equal(t, types.InstanceLifecycleTypeSpot, got.InstanceLifecycle)
	require.Equal(t, "subnet-1", *got.SubnetId)
	require.Equal(t, "sg-1", *got.NetworkInterfaces[0].Groups[0].GroupId)
	require.Len(t, describe(c, "client-token", "attempt-1"), 1)
	volumes := must(client.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{VolumeIds: []string{*got.BlockDeviceMappings[0].Ebs.VolumeId}}))
	require.EqualValues(t, 200, *volumes.Volumes[0].Size)
	require.Equal(t, "aGk=", *must(client.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: id, Attribute: "userData"})).UserData.Value)
}

func TestInstancesShutDownAreReclaimedAndVanish(t *testing.T) {
	c, _ := start(t)
	client := ec2.NewFromConfig(c.Config())
	hung, spot := c.AddInstance(Instance{Tags: map[string]string{"job": "a"}}), c.AddInstance(Instance{SubnetID: "subnet-1"})
	c.SetPageSize(1)
	require.Len(t, describe(c, "instance-state-name", "pending", "run*"), 2)
	require.Len(t, describe(c, "tag-key", "job"), 1)

	c.HoldTerminations(true)
	must(client.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{hung}}))
	require.Equal(t, types.InstanceStateNameShuttingDown, describe(c, "instance-id", hung)[0].State.Name)

	c.ReclaimSpot(spot)
	reclaimed := describe(c, "instance-state-name", "terminated")[0]
	require.Equal(t, "Server.SpotInstanceTermination", *reclaimed.StateReason.Code)
	require.Nil(t, reclaimed.SubnetId)

	c.RemoveInstance(spot)
	require.Empty(t, describe(c, "instance-id", spot))
	requireCode(t, "InvalidInstanceID.NotFound", failure(client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{spot}})))
}

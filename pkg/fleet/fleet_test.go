package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/internal/localaws"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/fleet"
)

const component = "avatar-gen-ec2"

type yard struct {
	*fleet.Fleet
	t     *testing.T
	cloud *localaws.Cloud
	cfg   *config.Config
}

func newYard(t *testing.T) yard {
	t.Parallel()
	y := yard{t: t, cloud: localaws.New(t, clockwork.NewFakeClock()), cfg: config.RRQ()}
	_, err := s3.NewFromConfig(y.cloud.Config()).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("work")})
	require.NoError(t, err)
	y.Fleet = y.over(ec2.NewFromConfig(y.cloud.Config()))
	return y
}

func (y yard) over(api fleet.EC2) *fleet.Fleet {
	return fleet.New(api, s3.NewFromConfig(y.cloud.Config()), "work", y.cfg)
}

func (y yard) blueprintOf(instance localaws.Instance) fleet.Blueprint {
	blueprint, found, err := y.Blueprint(y.t.Context(), y.cloud.AddInstance(instance))
	require.NoError(y.t, err)
	require.True(y.t, found)
	return blueprint
}

func worker(jobID string) localaws.Instance {
	return localaws.Instance{
		ImageID: "ami-1", Type: "g5.12xlarge", KeyName: "ops", Spot: true, UserData: "#!/bin/sh\nTOKEN=hunter2 render",
		ProfileARN: "arn:aws:iam::000000000000:instance-profile/gpu", SubnetID: "subnet-1", SecurityGroups: []string{"sg-1", "sg-2"}, PublicIP: true,
		Tags: map[string]string{"Project": "rrq", "Worker": "skyreels", "JobId": jobID},
		Volumes: []localaws.Volume{
			{Device: "/dev/sda1", SizeGiB: 200, Type: "gp3", IOPS: 4000, Throughput: 500, Encrypted: true},
			{Device: "/dev/sdb", SizeGiB: 50, Type: "gp2", IOPS: 150, Keep: true},
		},
	}
}

func TestAReplacementIsBuiltLikeTheInstanceThatHasSinceVanished(t *testing.T) {
	y, want := newYard(t), worker("job_1")
	original := worker("job_1")
	original.Tags["aws:ec2:fleet-id"] = "fleet-1"
	id := y.cloud.AddInstance(original)
	require.NoError(t, y.Capture(t.Context(), id))
	y.cloud.RemoveInstance(id)

	elsewhere := y.over(ec2.NewFromConfig(y.cloud.Config()))
	blueprint, found, err := elsewhere.Blueprint(t.Context(), id)
	require.NoError(t, err)
	require.True(t, found)
	launched, err := elsewhere.Launch(t.Context(), blueprint, "attempt-1")
	require.NoError(t, err)

	got := y.cloud.Instances()[0]
	assert.Equal(t, "one-time", got.Request.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType"))
	want.ID, want.State, want.ClientToken, want.LaunchedAt, want.Request = launched, "running", "attempt-1", got.LaunchedAt, got.Request
	want.Volumes[0].ID, want.Volumes[1].ID, want.Volumes[1].IOPS = got.Volumes[0].ID, got.Volumes[1].ID, 0
	assert.Equal(t, want, got)
}

func TestUserDataIsNeverShown(t *testing.T) {
	blueprint := newYard(t).blueprintOf(worker("job_1"))
	encoded, err := json.Marshal(blueprint)
	require.NoError(t, err)
	assert.NotRegexp(t, "hunter2|IyEvYmluL3No", fmt.Sprintf("%s %v %+v %#v", encoded, blueprint, &blueprint, blueprint))
}

func TestABlueprintIsCapturedOnceAndOnlyOfOurRunningInstances(t *testing.T) {
	y := newYard(t)
	id := y.blueprintOf(worker("job_1")).InstanceID
	require.NoError(t, y.Capture(t.Context(), id))
	y.cloud.ResetCalls()
	require.NoError(t, y.Capture(t.Context(), id))
	assert.Empty(t, y.cloud.Calls())

	ended := worker("job_2")
	ended.State = "terminated"
	for _, id := range []string{y.cloud.AddInstance(ended), y.cloud.AddInstance(localaws.Instance{}), "i-unknown"} {
		_, found, err := y.Blueprint(t.Context(), id)
		require.NoError(t, err)
		assert.False(t, found)
	}
}

func TestALaunchWhoseReplyWasLostIsFoundAndNotRepeated(t *testing.T) {
	y := newYard(t)
	blueprint := y.blueprintOf(worker("job_1"))
	remove := y.cloud.Inject(localaws.Fault{Operation: "RunInstances", AfterEffect: true})
	_, err := y.Launch(t.Context(), blueprint, "attempt-1")
	require.Error(t, err)
	require.NotErrorIs(t, err, fleet.ErrRefused)
	remove()

	launched, found, err := y.Launched(t.Context(), "attempt-1")
	require.NoError(t, err)
	require.True(t, found)
	again, err := y.Launch(t.Context(), blueprint, "attempt-1")
	require.NoError(t, err)
	assert.Equal(t, launched.ID, again)
	assert.Len(t, y.cloud.Instances(), 2)
}

func TestOnlyACertainRefusalIsCalledOne(t *testing.T) {
	y := newYard(t)
	blueprint := y.blueprintOf(worker("job_1"))
	for code, c := range map[string]struct {
		status          int
		refused, noRoom bool
	}{
		"InsufficientInstanceCapacity": {500, true, true},
		"MaxSpotInstanceCountExceeded": {400, true, true},
		"UnauthorizedOperation":        {403, true, false},
		"IdempotentParameterMismatch":  {400, false, false},
		"InternalError":                {500, false, false},
	} {
		remove := y.cloud.Inject(localaws.Fault{Operation: "RunInstances", Code: code, Status: c.status})
		_, err := y.Launch(t.Context(), blueprint, "attempt-1")
		remove()
		require.ErrorContains(t, err, code)
		if c.refused {
			assert.ErrorIs(t, err, fleet.ErrRefused)
		} else {
			assert.NotErrorIs(t, err, fleet.ErrRefused)
		}
		assert.Equal(t, c.noRoom, fleet.NoCapacity(err), code)
	}
}

func TestAConfiguredTemplateIsUsedWithTheJobsOwnUserData(t *testing.T) {
	y, original := newYard(t), worker("job_1")
	y.cfg.Components[component].EC2.LaunchTemplate = "gpu"
	_, err := y.Launch(t.Context(), y.blueprintOf(original), "attempt-1")
	require.NoError(t, err)
	got := y.cloud.Instances()[1]
	assert.Equal(t, []string{"gpu", original.UserData, "subnet-1", "job_1"}, []string{got.LaunchTemplate.Name, got.UserData, got.SubnetID, got.Tags["JobId"]})
}

// spotRequests adds the Spot request that the embedded AWS does not keep.
type spotRequests struct {
	fleet.EC2
	request types.SpotInstanceRequest
}

func (s spotRequests) DescribeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, _ ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	reply, err := s.EC2.DescribeInstances(ctx, in)
	if err == nil {
		reply.Reservations[0].Instances[0].SpotInstanceRequestId = new("sir-1")
	}
	return reply, err
}

func (s spotRequests) DescribeSpotInstanceRequests(context.Context, *ec2.DescribeSpotInstanceRequestsInput, ...func(*ec2.Options)) (*ec2.DescribeSpotInstanceRequestsOutput, error) {
	return &ec2.DescribeSpotInstanceRequestsOutput{SpotInstanceRequests: []types.SpotInstanceRequest{s.request}}, nil
}

func TestAPriceCapIsKeptAndAPersistentRequestIsLeftToEC2(t *testing.T) {
	y := newYard(t)
	api := ec2.NewFromConfig(y.cloud.Config())
	y.Fleet = y.over(spotRequests{api, types.SpotInstanceRequest{SpotPrice: new("1.60")}})
	_, err := y.Launch(t.Context(), y.blueprintOf(worker("job_1")), "attempt-1")
	require.NoError(t, err)
	assert.Equal(t, "1.60", y.cloud.Instances()[1].Request.Get("InstanceMarketOptions.SpotOptions.MaxPrice"))

	y.Fleet = y.over(spotRequests{api, types.SpotInstanceRequest{Type: types.SpotInstanceTypePersistent}})
	_, err = y.Launch(t.Context(), y.blueprintOf(worker("job_2")), "attempt-2")
	assert.ErrorIs(t, err, fleet.ErrRefused)
}

func TestOnlyOurInstancesAreTerminated(t *testing.T) {
	y := newYard(t)
	y.cloud.HoldTerminations(true)
	ours, theirs := y.cloud.AddInstance(worker("job_1")), y.cloud.AddInstance(localaws.Instance{Tags: map[string]string{"Project": "rrq"}})
	require.ErrorIs(t, y.Terminate(t.Context(), theirs), fleet.ErrRefused)
	require.NoError(t, y.Terminate(t.Context(), "i-forgotten"))
	require.NoError(t, y.Terminate(t.Context(), ours))

	instances, err := y.Instances(t.Context(), []string{ours, theirs})
	require.NoError(t, err)
	assert.True(t, instances[0].Ending() && !instances[0].Gone() && !instances[0].Alive())
	assert.True(t, instances[1].Alive())
}

func TestAJobsInstancesAreListedAcrossPagesOldestFirst(t *testing.T) {
	y := newYard(t)
	y.cloud.SetPageSize(1)
	older := worker("job_1")
	older.LaunchedAt = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	newerID, _, olderID := y.cloud.AddInstance(worker("job_1")), y.cloud.AddInstance(worker("job_2")), y.cloud.AddInstance(older)
	y.cloud.ReclaimSpot(olderID)

	found, err := y.OfJob(t.Context(), component, "job_1")
	require.NoError(t, err)
	require.Len(t, found, 2)
	assert.Equal(t, []string{olderID, newerID}, []string{found[0].ID, found[1].ID})
	assert.True(t, found[0].Reclaimed() && found[0].Gone())
}

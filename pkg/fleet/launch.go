package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/rrq-factory/sentinel/pkg/awserr"
)

// ErrRefused marks a launch or termination that certainly did not happen: no
// capacity, a quota, a missing permission or a bad request. After any other
// error it may have.
var ErrRefused = errors.New("refused")

// shortages are the refusals for want of capacity or quota, some of which come as server faults.
var shortages = []string{
	"InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientHostCapacity", "InsufficientVolumeCapacity",
	"UnfulfillableCapacity", "SpotMaxPriceTooLow", "InsufficientFreeAddressesInSubnet",
	"MaxSpotInstanceCountExceeded", "VcpuLimitExceeded", "InstanceLimitExceeded", "VolumeLimitExceeded",
}

// NoCapacity reports whether a launch was refused because EC2, or the account's quota, has no room.
func NoCapacity(err error) bool { return awserr.Is(err, shortages...) }

func classify(err error) error {
	// A token that was used before, in whatever way, has launched something.
	reused := awserr.Is(err, "IdempotentParameterMismatch", "IdempotentInstanceTerminated")
	if NoCapacity(err) || (awserr.Permanent(err) && !reused) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

// Terminate starts the end of one of the fleet's instances, and refuses anyone
// else's. It is safe to repeat. The instance may run on for a while: wait for [Instance.Gone].
func (f *Fleet) Terminate(ctx context.Context, instanceID string) error {
	instance, found, err := f.Instance(ctx, instanceID)
	switch {
	case !found || instance.State == Terminated:
		return err
	case instance.Component == "":
		return fmt.Errorf("terminate %s: %w: it does not have the tags of any ec2 component", instanceID, ErrRefused)
	}
	_, err = f.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{instanceID}})
	if err != nil && !awserr.NotFound(err) {
		return fmt.Errorf("terminate %s: %w", instanceID, classify(err))
	}
	return nil
}

// Launch starts one instance from a blueprint and returns its id. The same
// blueprint and token, of at most 64 characters, always give the same instance.
func (f *Fleet) Launch(ctx context.Context, blueprint Blueprint, clientToken string) (string, error) {
	declared := f.cfg.Components[blueprint.Component].EC2
	var err error
	switch {
	case declared == nil:
		err = fmt.Errorf("%w: %q is not an ec2 component", ErrRefused, blueprint.Component)
	case clientToken == "":
		err = fmt.Errorf("%w: without a client token, a repeat would launch a second instance", ErrRefused)
	case blueprint.Spot != nil && blueprint.Spot.Persistent:
		err = fmt.Errorf("%w: its Spot request is persistent, so EC2 replaces it", ErrRefused)
	default:
		var reply *ec2.RunInstancesOutput
		if reply, err = f.ec2.RunInstances(ctx, blueprint.request(declared.LaunchTemplate, clientToken)); err != nil {
			err = classify(err)
		} else if len(reply.Instances) == 0 {
			err = errors.New("EC2 named no instance")
		} else {
			return aws.ToString(reply.Instances[0].InstanceId), nil
		}
	}
	return "", fmt.Errorf("launch a replacement for %s: %w", blueprint.InstanceID, err)
}

// request must be the same every time, down to the order of the tags, for the token to hold.
func (b Blueprint) request(template, clientToken string) *ec2.RunInstancesInput {
	request := &ec2.RunInstancesInput{
		ClientToken: &clientToken, MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		ImageId: optional(b.ImageID), InstanceType: types.InstanceType(b.Type), KeyName: optional(b.KeyName), UserData: b.userData,
	}
	b.connect(request, template)
	if b.ProfileARN != "" {
		request.IamInstanceProfile = &types.IamInstanceProfileSpecification{Arn: &b.ProfileARN}
	}
	if m := b.Metadata; m != nil {
		request.MetadataOptions = &types.InstanceMetadataOptionsRequest{
			HttpTokens: types.HttpTokensState(m.Tokens), HttpPutResponseHopLimit: optional(m.HopLimit),
			InstanceMetadataTags: types.InstanceMetadataTagsState(m.Tags),
		}
	}
	if b.Spot != nil {
		request.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				SpotInstanceType: types.SpotInstanceTypeOneTime, MaxPrice: optional(b.Spot.MaxPrice),
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
			},
		}
	}
	for _, disk := range b.Disks {
		request.BlockDeviceMappings = append(request.BlockDeviceMappings, disk.mapping())
	}
	tags := types.TagSpecification{ResourceType: types.ResourceTypeInstance}
	for _, key := range slices.Sorted(maps.Keys(b.Tags)) {
		tags.Tags = append(tags.Tags, types.Tag{Key: &key, Value: aws.String(b.Tags[key])})
	}
	request.TagSpecifications = []types.TagSpecification{tags}
	return request
}

// connect pins the zone, directly or through the subnet: a client token holds within one zone only.
func (b Blueprint) connect(request *ec2.RunInstancesInput, template string) {
	if b.SubnetID == "" && b.Zone != "" {
		request.Placement = &types.Placement{AvailabilityZone: &b.Zone}
	}
	if template != "" {
		request.LaunchTemplate = &types.LaunchTemplateSpecification{LaunchTemplateName: &template}
	}
	if template != "" || b.SubnetID == "" {
		request.SubnetId, request.SecurityGroupIds = optional(b.SubnetID), b.SecurityGroups
		return
	}
	request.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{{
		DeviceIndex: aws.Int32(0), SubnetId: &b.SubnetID, Groups: b.SecurityGroups,
		AssociatePublicIpAddress: &b.PublicIP, DeleteOnTermination: aws.Bool(true),
	}}
}

func (d Disk) mapping() types.BlockDeviceMapping {
	volume := &types.EbsBlockDevice{
		VolumeSize: optional(d.SizeGiB), VolumeType: types.VolumeType(d.Type), DeleteOnTermination: aws.Bool(!d.Kept),
		Encrypted: optional(d.Encrypted), KmsKeyId: optional(d.KMSKey), SnapshotId: optional(d.SnapshotID),
	}
	// EC2 reports a speed for every type of volume, but lets only these be given one.
	switch volume.VolumeType {
	case types.VolumeTypeGp3:
		volume.Iops, volume.Throughput = optional(d.IOPS), optional(d.Throughput)
	case types.VolumeTypeIo1, types.VolumeTypeIo2:
		volume.Iops = optional(d.IOPS)
	default:
	}
	return types.BlockDeviceMapping{DeviceName: &d.Device, Ebs: volume}
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

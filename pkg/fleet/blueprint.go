package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/pkg/awserr"
)

// BlueprintPrefix is where blueprints are kept in the work bucket.
const BlueprintPrefix = "blueprints/"

// Blueprint is what it takes to build an instance again.
type Blueprint struct {
	InstanceID     string            `json:"instanceId"`
	Component      string            `json:"component"`
	JobID          string            `json:"jobId,omitempty"`
	ImageID        string            `json:"imageId"`
	Type           string            `json:"type"`
	ProfileARN     string            `json:"profileArn,omitempty"`
	KeyName        string            `json:"keyName,omitempty"`
	Zone           string            `json:"zone,omitempty"`
	SubnetID       string            `json:"subnetId,omitempty"`
	SecurityGroups []string          `json:"securityGroups,omitempty"`
	PublicIP       bool              `json:"publicIp,omitempty"`
	Metadata       *Metadata         `json:"metadata,omitempty"`
	Disks          []Disk            `json:"disks,omitempty"`
	Spot           *Spot             `json:"spot,omitempty"`
	Tags           map[string]string `json:"tags"`

	// userData, in base64, may hold secrets. Unexported and behind a pointer,
	// it is shown by no encoder, logger or formatting verb.
	userData *string
}

// Metadata is how the instance's metadata service is guarded.
type Metadata struct {
	Tokens   string `json:"tokens"`
	HopLimit int32  `json:"hopLimit,omitempty"`
	Tags     string `json:"tags,omitempty"`
}

// Disk is an EBS volume.
type Disk struct {
	Device     string `json:"device"`
	SizeGiB    int32  `json:"sizeGiB"`
	Type       string `json:"type"`
	IOPS       int32  `json:"iops,omitempty"`
	Throughput int32  `json:"throughput,omitempty"`
	Encrypted  bool   `json:"encrypted,omitempty"`
	KMSKey     string `json:"kmsKey,omitempty"`
	SnapshotID string `json:"snapshotId,omitempty"`
	// Kept says that the volume outlives its instance.
	Kept bool `json:"kept,omitempty"`
}

// Spot is how a Spot instance was asked for.
type Spot struct {
	MaxPrice string `json:"maxPrice,omitempty"`
	// Persistent says that EC2 replaces the instance by itself, so that a relaunch would make two.
	Persistent bool `json:"persistent,omitempty"`
}

// savedBlueprint is the object in the bucket, the only place that user data goes.
type savedBlueprint struct {
	Blueprint
	UserData *string `json:"userData,omitempty"`
}

// Capture saves a running instance's blueprint unless that has been done. It
// cannot wait until it is needed: EC2 strips an ended instance of its role,
// network and disks.
func (f *Fleet) Capture(ctx context.Context, instanceID string) error {
	if _, done := f.captured.Load(instanceID); done {
		return nil
	}
	_, found, err := f.Blueprint(ctx, instanceID)
	if found {
		f.captured.Store(instanceID, true)
	}
	return err
}

// Blueprint returns an instance's saved blueprint, capturing it first if the
// instance still runs. There is none for someone else's instance, or for one
// that ended before it was seen.
func (f *Fleet) Blueprint(ctx context.Context, instanceID string) (Blueprint, bool, error) {
	blueprint, found, err := f.load(ctx, instanceID)
	if found || err != nil {
		return blueprint, found, err
	}
	described, found, err := first(f.describe(ctx, filter("instance-id", instanceID)))
	if !found {
		return Blueprint{}, false, err
	}
	// A pending instance does not list its disks yet.
	instance := f.interpret(described)
	if instance.Component == "" || instance.State != Running {
		return Blueprint{}, false, nil
	}
	if blueprint, err = f.draw(ctx, instance, described); err == nil {
		err = f.save(ctx, blueprint)
	}
	if err != nil {
		return Blueprint{}, false, fmt.Errorf("capture the blueprint of %s: %w", instanceID, err)
	}
	return blueprint, true, nil
}

func blueprintKey(instanceID string) *string {
	return aws.String(BlueprintPrefix + instanceID + ".json")
}

func (f *Fleet) load(ctx context.Context, instanceID string) (Blueprint, bool, error) {
	object, err := f.objects.GetObject(ctx, &s3.GetObjectInput{Bucket: &f.bucket, Key: blueprintKey(instanceID)})
	if awserr.Is(err, "NoSuchKey") {
		return Blueprint{}, false, nil
	}
	var saved savedBlueprint
	if err == nil {
		defer object.Body.Close()
		err = json.NewDecoder(object.Body).Decode(&saved)
	}
	if err != nil {
		return Blueprint{}, false, fmt.Errorf("read the blueprint of %s from bucket %s: %w", instanceID, f.bucket, err)
	}
	saved.userData = saved.UserData
	return saved.Blueprint, true, nil
}

func (f *Fleet) save(ctx context.Context, blueprint Blueprint) error {
	body, err := json.Marshal(savedBlueprint{Blueprint: blueprint, UserData: blueprint.userData})
	if err == nil {
		_, err = f.objects.PutObject(ctx, &s3.PutObjectInput{Bucket: &f.bucket, Key: blueprintKey(blueprint.InstanceID), Body: bytes.NewReader(body)})
	}
	return err
}

func (f *Fleet) draw(ctx context.Context, instance Instance, described types.Instance) (Blueprint, error) {
	blueprint := Blueprint{
		InstanceID: instance.ID, Component: instance.Component, JobID: instance.JobID,
		ImageID: aws.ToString(described.ImageId), Type: string(described.InstanceType), KeyName: aws.ToString(described.KeyName),
		SubnetID: aws.ToString(described.SubnetId), PublicIP: described.PublicIpAddress != nil, Tags: tagsOf(described),
	}
	maps.DeleteFunc(blueprint.Tags, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") }) // Only AWS may set these.
	for _, group := range described.SecurityGroups {
		blueprint.SecurityGroups = append(blueprint.SecurityGroups, aws.ToString(group.GroupId))
	}
	if profile := described.IamInstanceProfile; profile != nil {
		blueprint.ProfileARN = aws.ToString(profile.Arn)
	}
	if placement := described.Placement; placement != nil {
		blueprint.Zone = aws.ToString(placement.AvailabilityZone)
	}
	if options := described.MetadataOptions; options != nil {
		blueprint.Metadata = &Metadata{
			Tokens: string(options.HttpTokens), HopLimit: aws.ToInt32(options.HttpPutResponseHopLimit), Tags: string(options.InstanceMetadataTags),
		}
	}
	var userDataErr, disksErr, spotErr error
	blueprint.userData, userDataErr = f.userData(ctx, instance.ID)
	blueprint.Disks, disksErr = f.disks(ctx, described)
	blueprint.Spot, spotErr = f.spot(ctx, described)
	return blueprint, errors.Join(userDataErr, disksErr, spotErr)
}

func (f *Fleet) userData(ctx context.Context, instanceID string) (*string, error) {
	reply, err := f.ec2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{
		InstanceId: &instanceID, Attribute: types.InstanceAttributeNameUserData,
	})
	if err != nil || reply.UserData == nil {
		return nil, err
	}
	return reply.UserData.Value, nil
}

func (f *Fleet) disks(ctx context.Context, described types.Instance) ([]Disk, error) {
	mappings := slices.DeleteFunc(slices.Clone(described.BlockDeviceMappings), func(m types.InstanceBlockDeviceMapping) bool { return m.Ebs == nil })
	if len(mappings) == 0 {
		return nil, nil
	}
	reply, err := f.ec2.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{
		Filters: []types.Filter{filter("attachment.instance-id", aws.ToString(described.InstanceId))},
	})
	if err != nil {
		return nil, err
	}
	var disks []Disk
	for _, mapping := range mappings {
		id := aws.ToString(mapping.Ebs.VolumeId)
		at := slices.IndexFunc(reply.Volumes, func(v types.Volume) bool { return aws.ToString(v.VolumeId) == id })
		if at < 0 {
			return nil, fmt.Errorf("EC2 does not list volume %s yet", id)
		}
		volume := reply.Volumes[at]
		if aws.ToString(mapping.DeviceName) == aws.ToString(described.RootDeviceName) {
			volume.SnapshotId = nil // The image supplies it, and EC2 refuses an override.
		}
		disks = append(disks, Disk{
			Device: aws.ToString(mapping.DeviceName), SizeGiB: aws.ToInt32(volume.Size), Type: string(volume.VolumeType),
			IOPS: aws.ToInt32(volume.Iops), Throughput: aws.ToInt32(volume.Throughput),
			Encrypted: aws.ToBool(volume.Encrypted), KMSKey: aws.ToString(volume.KmsKeyId), SnapshotID: aws.ToString(volume.SnapshotId),
			Kept: !aws.ToBool(mapping.Ebs.DeleteOnTermination),
		})
	}
	return disks, nil
}

func (f *Fleet) spot(ctx context.Context, described types.Instance) (*Spot, error) {
	if described.InstanceLifecycle != types.InstanceLifecycleTypeSpot {
		return nil, nil
	}
	spot := &Spot{}
	if id := described.SpotInstanceRequestId; id != nil {
		reply, err := f.ec2.DescribeSpotInstanceRequests(ctx, &ec2.DescribeSpotInstanceRequestsInput{SpotInstanceRequestIds: []string{*id}})
		if err != nil {
			return nil, err
		}
		for _, request := range reply.SpotInstanceRequests {
			spot.MaxPrice, spot.Persistent = aws.ToString(request.SpotPrice), request.Type == types.SpotInstanceTypePersistent
		}
	}
	return spot, nil
}

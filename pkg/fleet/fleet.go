// Package fleet owns SENTINEL's dealings with EC2: finding the instances that
// the configuration declares, remembering how each was built, and replacing one.
package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rrq-factory/sentinel/pkg/config"
)

const (
	pageSize        = 1000
	valuesPerFilter = 200 // EC2's limit
)

// EC2 is the part of EC2 that a Fleet needs.
type EC2 interface {
	ec2.DescribeInstancesAPIClient
	ec2.DescribeVolumesAPIClient
	ec2.DescribeSpotInstanceRequestsAPIClient
	DescribeInstanceAttribute(context.Context, *ec2.DescribeInstanceAttributeInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceAttributeOutput, error)
	RunInstances(context.Context, *ec2.RunInstancesInput, ...func(*ec2.Options)) (*ec2.RunInstancesOutput, error)
	TerminateInstances(context.Context, *ec2.TerminateInstancesInput, ...func(*ec2.Options)) (*ec2.TerminateInstancesOutput, error)
}

// Objects is the part of S3 that a Fleet needs.
type Objects interface {
	GetObject(context.Context, *s3.GetObjectInput, ...func(*s3.Options)) (*s3.GetObjectOutput, error)
	PutObject(context.Context, *s3.PutObjectInput, ...func(*s3.Options)) (*s3.PutObjectOutput, error)
}

// Fleet is the instances of a configuration's EC2 components.
type Fleet struct {
	ec2        EC2
	objects    Objects
	bucket     string
	cfg        *config.Config
	components []config.Component
	// captured holds the ids of the instances whose blueprint is known to be saved.
	captured sync.Map
}

// New makes no call. Blueprints are kept in the work bucket, under [BlueprintPrefix].
func New(api EC2, objects Objects, workBucket string, cfg *config.Config) *Fleet {
	return &Fleet{ec2: api, objects: objects, bucket: workBucket, cfg: cfg, components: cfg.OfKind(config.KindEC2)}
}

// Instance finds an instance, whoever's it is. EC2 forgets one about an hour
// after its termination, and may not yet know one launched seconds ago.
func (f *Fleet) Instance(ctx context.Context, id string) (Instance, bool, error) {
	return first(f.find(ctx, filter("instance-id", id)))
}

// Instances is [Fleet.Instance] for many ids. Those that EC2 does not know are left out.
func (f *Fleet) Instances(ctx context.Context, ids []string) ([]Instance, error) {
	var all []Instance
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		found, err := f.find(ctx, filter("instance-id", chunk...))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Launched finds the instance that a [Fleet.Launch] with this token made. EC2's
// listings lag, so "none" is no proof; launching again with the token is safe.
func (f *Fleet) Launched(ctx context.Context, clientToken string) (Instance, bool, error) {
	if clientToken == "" {
		return Instance{}, false, nil
	}
	return first(f.find(ctx, filter("client-token", clientToken)))
}

// OfComponent lists a component's instances in any state, oldest first.
func (f *Fleet) OfComponent(ctx context.Context, component string) ([]Instance, error) {
	declared := f.cfg.Components[component].EC2
	if declared == nil {
		return nil, fmt.Errorf("%q is not an ec2 component", component)
	}
	var filters []types.Filter
	for _, key := range slices.Sorted(maps.Keys(declared.Tags)) {
		filters = append(filters, filter("tag:"+key, declared.Tags[key]))
	}
	found, err := f.find(ctx, filters...)
	// EC2 reads * and ? in a filter as wildcards, and another component may claim the instance.
	return slices.DeleteFunc(found, func(i Instance) bool { return i.Component != component }), err
}

// OfJob lists a component's instances for one job in any state, oldest first.
func (f *Fleet) OfJob(ctx context.Context, component, jobID string) ([]Instance, error) {
	found, err := f.OfComponent(ctx, component)
	return slices.DeleteFunc(found, func(i Instance) bool { return jobID == "" || i.JobID != jobID }), err
}

func (f *Fleet) find(ctx context.Context, filters ...types.Filter) ([]Instance, error) {
	described, err := f.describe(ctx, filters...)
	var found []Instance
	for _, each := range described {
		found = append(found, f.interpret(each))
	}
	slices.SortStableFunc(found, func(a, b Instance) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	return found, err
}

// describe always filters, since asking for an unknown id outright is an error.
func (f *Fleet) describe(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	var described []types.Instance
	pages := ec2.NewDescribeInstancesPaginator(f.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list EC2 instances: %w", err)
		}
		for _, reservation := range page.Reservations {
			described = append(described, reservation.Instances...)
		}
	}
	return described, nil
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func first[T any](found []T, err error) (one T, exists bool, _ error) {
	if len(found) == 0 {
		return one, false, err
	}
	return found[0], true, err
}

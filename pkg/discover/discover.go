// Package discover owns the first draft of a configuration: finding what an
// account holds that is worth watching, and writing it down as commented YAML.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"golang.org/x/sync/errgroup"

	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

// Inventory is what one region of an account holds, in order of name, apart from SENTINEL itself.
type Inventory struct {
	Functions []Function
	Tables    []string
}

// Function is a Lambda function as Lambda reports it.
type Function struct {
	Name, LogGroup string
	Timeout        time.Duration
	// NoLogGroup says that its log group does not exist, as is usual until its first run.
	NoLogGroup bool
	// SharesWith is another function that writes to the same log group.
	SharesWith string
}

// Functions lists the region's functions by name.
func Functions(ctx context.Context, api lambda.ListFunctionsAPIClient) (map[string]types.FunctionConfiguration, error) {
	functions := map[string]types.FunctionConfiguration{}
	for pages := lambda.NewListFunctionsPaginator(api, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list Lambda functions: %w", err)
		}
		for _, function := range page.Functions {
			functions[aws.ToString(function.FunctionName)] = function
		}
	}
	return functions, nil
}

// LogGroup is where a function really logs.
func LogGroup(function types.FunctionConfiguration) string {
	logging := cmp.Or(function.LoggingConfig, &types.LoggingConfig{})
	return cmp.Or(aws.ToString(logging.LogGroup), "/aws/lambda/"+aws.ToString(function.FunctionName))
}

// Timeout is a function's real timeout.
func Timeout(function types.FunctionConfiguration) time.Duration {
	return time.Duration(aws.ToInt32(function.Timeout)) * time.Second
}

// Read lists the region's functions, log groups and tables, side by side.
func Read(ctx context.Context, sdk aws.Config) (Inventory, error) {
	var (
		functions map[string]types.FunctionConfiguration
		groups    map[string]bool
		tables    []string
	)
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) { functions, err = Functions(ctx, lambda.NewFromConfig(sdk)); return err })
	reads.Go(func() (err error) { groups, err = logGroups(ctx, cloudwatchlogs.NewFromConfig(sdk)); return err })
	reads.Go(func() (err error) { tables, err = tableNames(ctx, dynamodb.NewFromConfig(sdk)); return err })
	if err := reads.Wait(); err != nil {
		return Inventory{}, err
	}

	writers := map[string][]string{}
	names := slices.Sorted(maps.Keys(functions))
	for _, name := range names {
		writers[LogGroup(functions[name])] = append(writers[LogGroup(functions[name])], name)
	}
	var found Inventory
	var ownTables []string
	for _, name := range names {
		function, group := functions[name], LogGroup(functions[name])
		if isOwn(name) {
			env := cmp.Or(function.Environment, &types.EnvironmentResponse{}).Variables
			ownTables = append(ownTables, env[string(deploy.AlertsTable)], env[string(deploy.HeartbeatTable)])
			continue
		}
		each := Function{Name: name, LogGroup: group, Timeout: Timeout(function), NoLogGroup: !groups[group]}
		if i := slices.IndexFunc(writers[group], func(other string) bool { return other != name }); i >= 0 {
			each.SharesWith = writers[group][i]
		}
		found.Functions = append(found.Functions, each)
	}
	found.Tables = slices.DeleteFunc(tables, func(name string) bool { return slices.Contains(ownTables, name) })
	return found, nil
}

// isOwn recognises the functions of a deployment of any name: watching a forwarder would loop without end.
func isOwn(function string) bool {
	unnamed := new(config.Config).Names()
	return slices.ContainsFunc(unnamed.Functions(), func(suffix string) bool { return strings.HasSuffix(function, suffix) })
}

func logGroups(ctx context.Context, api cloudwatchlogs.DescribeLogGroupsAPIClient) (map[string]bool, error) {
	groups := map[string]bool{}
	for pages := cloudwatchlogs.NewDescribeLogGroupsPaginator(api, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list log groups: %w", err)
		}
		for _, group := range page.LogGroups {
			groups[aws.ToString(group.LogGroupName)] = true
		}
	}
	return groups, nil
}

func tableNames(ctx context.Context, api dynamodb.ListTablesAPIClient) ([]string, error) {
	var names []string
	for pages := dynamodb.NewListTablesPaginator(api, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list DynamoDB tables: %w", err)
		}
		names = append(names, page.TableNames...)
	}
	slices.Sort(names)
	return names, nil
}

// Filter chooses names by patterns such as shop-*, in any letter case. Without patterns it chooses all.
type Filter []string

// Validate reports a malformed pattern.
func (f Filter) Validate() error {
	for _, pattern := range f {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return nil
}

func (f Filter) refuses(name string) bool {
	return len(f) > 0 && !slices.ContainsFunc(f, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a malformed pattern matches nothing
		return matched
	})
}

// Apply keeps the functions and tables that the filter chooses.
func (f Filter) Apply(all Inventory) Inventory {
	return Inventory{
		Functions: slices.DeleteFunc(slices.Clone(all.Functions), func(each Function) bool { return f.refuses(each.Name) }),
		Tables:    slices.DeleteFunc(slices.Clone(all.Tables), f.refuses),
	}
}

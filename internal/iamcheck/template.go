package iamcheck

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rrq-factory/sentinel/internal/localaws"
)

// template holds the resources that the checks read, with every reference resolved.
type template struct {
	functions     []function
	roles         []role
	policies      []policy
	queues        []queue
	mappings      []mapping
	invokeConfigs []invokeConfig
	permissions   []permission
	subscriptions []subscription
	rules         []rule
	schedules     []schedule
}

// The fields of these are named as CloudFormation names them.
type (
	function struct {
		FunctionName, Role string
		Timeout            int
		Environment        struct{ Variables map[string]string }
		LoggingConfig      struct{ LogGroup string }
		VpcConfig          *struct{}
	}
	role struct {
		LogicalID         string
		Policies          []policy
		ManagedPolicyArns []string
	}
	policy struct {
		LogicalID      string
		Roles          []string
		PolicyDocument struct{ Statement []statement }
	}
	queue struct {
		QueueName         string
		VisibilityTimeout int
		RedrivePolicy     struct{ DeadLetterTargetArn string }
	}
	mapping struct {
		FunctionName, EventSourceArn string
		FunctionResponseTypes        []string
	}
	invokeConfig struct {
		FunctionName      string
		DestinationConfig struct{ OnFailure struct{ Destination string } }
	}
	permission   struct{ FunctionName, Principal, SourceArn string }
	subscription struct{ LogGroupName, DestinationArn, FilterPattern string }
	target       struct{ Arn, RoleArn string }
	rule         struct {
		LogicalID, ScheduleExpression, State string
		Targets                              []target
		EventPattern                         struct {
			DetailType []string `json:"detail-type"`
		}
	}
	schedule struct{ Target target }
)

type resources map[string]struct {
	Type       string
	Properties map[string]any
}

func parse(templateJSON []byte) (*template, error) {
	var file struct{ Resources resources }
	if err := json.Unmarshal(templateJSON, &file); err != nil {
		return nil, err
	}
	t := &template{}
	collectors := map[string]func([]byte) error{
		"AWS::Lambda::Function":           into(&t.functions),
		"AWS::IAM::Role":                  into(&t.roles),
		"AWS::IAM::Policy":                into(&t.policies),
		"AWS::IAM::ManagedPolicy":         into(&t.policies),
		"AWS::SQS::Queue":                 into(&t.queues),
		"AWS::Lambda::EventSourceMapping": into(&t.mappings),
		"AWS::Lambda::EventInvokeConfig":  into(&t.invokeConfigs),
		"AWS::Lambda::Permission":         into(&t.permissions),
		"AWS::Logs::SubscriptionFilter":   into(&t.subscriptions),
		"AWS::Events::Rule":               into(&t.rules),
		"AWS::Scheduler::Schedule":        into(&t.schedules),
	}
	for id, resource := range file.Resources {
		collect, wanted := collectors[resource.Type]
		if !wanted {
			continue
		}
		properties := map[string]any{"LogicalID": id}
		for name, value := range resource.Properties {
			properties[name] = file.Resources.resolve(value)
		}
		resolved, err := json.Marshal(properties)
		if err == nil {
			err = collect(resolved)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
	}
	return t, nil
}

func into[T any](list *[]T) func([]byte) error {
	return func(properties []byte) error {
		var value T
		err := json.Unmarshal(properties, &value)
		*list = append(*list, value)
		return err
	}
}

// resolve replaces Ref, Fn::GetAtt and Fn::Join. Any other function stays an
// object, and so fails to decode wherever the checks expect text.
func (r resources) resolve(value any) any {
	switch value := value.(type) {
	case []any:
		resolved := make([]any, len(value))
		for i, each := range value {
			resolved[i] = r.resolve(each)
		}
		return resolved
	case map[string]any:
		resolved := map[string]any{}
		for key, each := range value {
			resolved[key] = r.resolve(each)
		}
		if id, ok := resolved["Ref"].(string); ok {
			ref, _ := r.identify(id)
			return ref
		}
		if args, _ := resolved["Fn::GetAtt"].([]any); len(args) == 2 && args[1] == "Arn" {
			_, arn := r.identify(fmt.Sprint(args[0]))
			return arn
		}
		if args, _ := resolved["Fn::Join"].([]any); len(args) == 2 {
			parts, _ := args[1].([]any)
			texts := make([]string, len(parts))
			for i, part := range parts {
				texts[i] = fmt.Sprint(part)
			}
			return strings.Join(texts, fmt.Sprint(args[0]))
		}
		return resolved
	default:
		return value
	}
}

var pseudoParameters = map[string]string{"AWS::Partition": "aws", "AWS::Region": localaws.Region, "AWS::AccountId": localaws.Account}

// identify returns what Ref gives for a resource, and its ARN. For one that no call names, such as a role, both are its id.
func (r resources) identify(id string) (ref, itsARN string) {
	if value, pseudo := pseudoParameters[id]; pseudo {
		return value, ""
	}
	name := func(property string) string { return fmt.Sprint(r.resolve(r[id].Properties[property])) }
	switch r[id].Type {
	case "AWS::DynamoDB::Table":
		return name("TableName"), arn("dynamodb", "table/"+name("TableName"))
	case "AWS::S3::Bucket":
		return name("BucketName"), bucketPrefix + name("BucketName")
	case "AWS::SQS::Queue":
		return queueURL(name("QueueName")), arn("sqs", name("QueueName"))
	case "AWS::SNS::Topic":
		return arn("sns", name("TopicName")), arn("sns", name("TopicName"))
	case "AWS::SecretsManager::Secret":
		return secretARN(name("Name")), secretARN(name("Name"))
	case "AWS::Lambda::Function":
		return name("FunctionName"), localaws.FunctionARN(name("FunctionName"))
	case "AWS::Logs::LogGroup":
		return name("LogGroupName"), logGroupARN(name("LogGroupName"))
	default:
		return id, id
	}
}

const bucketPrefix = "arn:aws:s3:::"

func arn(service, resource string) string {
	return strings.Join([]string{"arn:aws", service, localaws.Region, localaws.Account, resource}, ":")
}

func logGroupARN(name string) string { return arn("logs", "log-group:"+name+":*") }

// secretARN ends as the embedded AWS ends every secret's.
func secretARN(name string) string { return arn("secretsmanager", "secret:"+name+"-AbCdEf") }

func queueURL(name string) string {
	return "https://sqs." + localaws.Region + ".amazonaws.com/" + localaws.Account + "/" + name
}

package stack

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
)

const (
	ingestionPort = 4318
	dataGiB       = 100
	rootGiB       = 30
	// ubuntuImage is resolved at launch, so that a newer image never replaces the instance at a later deployment.
	ubuntuImage = "/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id"
)

//go:embed signoz.sh
var installScript string

// SigNoz is a self-hosted SigNoz on one instance, in a network of its own.
//
// Its ingestion takes no key and no TLS, so the instance has no public address and
// admits nobody but Senders. People reach it through Session Manager.
type SigNoz struct {
	constructs.Construct

	// Network's private subnet reaches AWS and the internet through a NAT gateway.
	Network awsec2.Vpc
	// Senders is the security group whose members may send telemetry.
	Senders  awsec2.SecurityGroup
	Instance awsec2.Instance
	// Disk holds all of SigNoz's data, and outlives the stack.
	Disk awsec2.Volume
}

// NewSigNoz adds SigNoz to the stack that holds scope.
func NewSigNoz(scope constructs.Construct, id string) *SigNoz {
	s := &SigNoz{Construct: constructs.NewConstruct(scope, &id)}
	s.Network = awsec2.NewVpc(s.Construct, new("Network"), &awsec2.VpcProps{
		MaxAzs: new(1.0), NatGateways: new(1.0), RestrictDefaultSecurityGroup: new(false),
		SubnetConfiguration: &[]*awsec2.SubnetConfiguration{
			{Name: new("Public"), SubnetType: awsec2.SubnetType_PUBLIC, MapPublicIpOnLaunch: new(false)},
			{Name: new("Private"), SubnetType: awsec2.SubnetType_PRIVATE_WITH_EGRESS},
		},
		// These are free, where the NAT gateway charges for each byte.
		GatewayEndpoints: &map[string]*awsec2.GatewayVpcEndpointOptions{
			"S3":       {Service: awsec2.GatewayVpcEndpointAwsService_S3()},
			"DynamoDB": {Service: awsec2.GatewayVpcEndpointAwsService_DYNAMODB()},
		},
	})
	subnet := (*s.Network.PrivateSubnets())[0]
	s.Senders = awsec2.NewSecurityGroup(s.Construct, new("Senders"), &awsec2.SecurityGroupProps{
		Vpc: s.Network, Description: new("May send telemetry to SigNoz"),
	})
	s.Disk = awsec2.NewVolume(s.Construct, new("Disk"), &awsec2.VolumeProps{
		AvailabilityZone: subnet.AvailabilityZone(), Size: awscdk.Size_Gibibytes(new(float64(dataGiB))),
		VolumeType: awsec2.EbsDeviceVolumeType_GP3, Encrypted: new(true), RemovalPolicy: kept,
	})
	s.Instance = awsec2.NewInstance(s.Construct, new("Instance"), &awsec2.InstanceProps{
		Vpc: s.Network, VpcSubnets: &awsec2.SubnetSelection{Subnets: &[]awsec2.ISubnet{subnet}},
		InstanceType: awsec2.NewInstanceType(new("t3.large")),
		MachineImage: awsec2.MachineImage_ResolveSsmParameterAtLaunch(new(ubuntuImage), nil),
		UserData:     awsec2.UserData_Custom(new(strings.Replace(installScript, "@VOLUME@", *s.Disk.VolumeId(), 1))),
		// One hop keeps the containers from the instance's credentials.
		HttpTokens: awsec2.HttpTokens_REQUIRED, HttpPutResponseHopLimit: new(1.0),
		BlockDevices: &[]*awsec2.BlockDevice{{
			DeviceName: new("/dev/sda1"),
			Volume: awsec2.BlockDeviceVolume_Ebs(new(float64(rootGiB)), &awsec2.EbsDeviceOptions{
				VolumeType: awsec2.EbsDeviceVolumeType_GP3, Encrypted: new(true),
			}),
		}},
	})
	// EC2 documents an image given by parameter for launch templates, so it is moved to one.
	launch := s.Instance.Instance()
	image := awsec2.NewCfnLaunchTemplate(s.Construct, new("Image"), &awsec2.CfnLaunchTemplateProps{
		LaunchTemplateData: &awsec2.CfnLaunchTemplate_LaunchTemplateDataProperty{ImageId: launch.ImageId()},
	})
	launch.AddPropertyDeletionOverride(new("ImageId"))
	launch.SetLaunchTemplate(&awsec2.CfnInstance_LaunchTemplateSpecificationProperty{
		LaunchTemplateId: image.Ref(), Version: image.AttrLatestVersionNumber(),
	})
	// The script downloads at first boot.
	s.Instance.Node().AddDependency(subnet.InternetConnectivityEstablished())
	s.Instance.Role().AddManagedPolicy(awsiam.ManagedPolicy_FromAwsManagedPolicyName(new("AmazonSSMManagedInstanceCore")))
	s.Instance.Connections().AllowFrom(s.Senders, awsec2.Port_Tcp(new(float64(ingestionPort))), new("OTLP over HTTP"))
	awsec2.NewCfnVolumeAttachment(s.Construct, new("Attachment"), &awsec2.CfnVolumeAttachmentProps{
		InstanceId: s.Instance.InstanceId(), VolumeId: s.Disk.VolumeId(), Device: new("/dev/sdf"),
	})
	return s
}

// Endpoint is the OTLP endpoint, as seen from within the network.
func (s *SigNoz) Endpoint() *string {
	return new(fmt.Sprintf("http://%s:%d", *s.Instance.InstancePrivateIp(), ingestionPort))
}

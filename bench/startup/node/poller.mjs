import { CloudWatchClient, GetMetricDataCommand } from "@aws-sdk/client-cloudwatch";
import { DynamoDBClient, GetItemCommand, PutItemCommand, QueryCommand } from "@aws-sdk/client-dynamodb";
import { EC2Client, DescribeInstancesCommand } from "@aws-sdk/client-ec2";
import { S3Client, GetObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { SecretsManagerClient, GetSecretValueCommand } from "@aws-sdk/client-secrets-manager";
import { SQSClient, SendMessageBatchCommand } from "@aws-sdk/client-sqs";
import { serve } from "./runtime.mjs";

serve([
  [new CloudWatchClient(), GetMetricDataCommand],
  [new DynamoDBClient(), GetItemCommand, PutItemCommand, QueryCommand],
  [new EC2Client(), DescribeInstancesCommand],
  [new S3Client(), GetObjectCommand, PutObjectCommand],
  [new SecretsManagerClient(), GetSecretValueCommand],
  [new SQSClient(), SendMessageBatchCommand],
]);

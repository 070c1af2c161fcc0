import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
import { DynamoDBClient, GetItemCommand, PutItemCommand, QueryCommand } from "@aws-sdk/client-dynamodb";
import { EC2Client, DescribeInstancesCommand } from "@aws-sdk/client-ec2";
import { LambdaClient, InvokeCommand } from "@aws-sdk/client-lambda";
import { S3Client, GetObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { SecretsManagerClient, GetSecretValueCommand } from "@aws-sdk/client-secrets-manager";
import { SNSClient, PublishCommand } from "@aws-sdk/client-sns";
import { SQSClient, SendMessageBatchCommand } from "@aws-sdk/client-sqs";
import { serve } from "./runtime.mjs";

serve([
  [new BedrockRuntimeClient(), ConverseCommand],
  [new DynamoDBClient(), GetItemCommand, PutItemCommand, QueryCommand],
  [new EC2Client(), DescribeInstancesCommand],
  [new LambdaClient(), InvokeCommand],
  [new S3Client(), GetObjectCommand, PutObjectCommand],
  [new SecretsManagerClient(), GetSecretValueCommand],
  [new SNSClient(), PublishCommand],
  [new SQSClient(), SendMessageBatchCommand],
]);

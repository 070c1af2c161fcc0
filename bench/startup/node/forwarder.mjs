import { SecretsManagerClient, GetSecretValueCommand } from "@aws-sdk/client-secrets-manager";
import { SQSClient, SendMessageBatchCommand } from "@aws-sdk/client-sqs";
import { serve } from "./runtime.mjs";

serve([
  [new SecretsManagerClient(), GetSecretValueCommand],
  [new SQSClient(), SendMessageBatchCommand],
]);

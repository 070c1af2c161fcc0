import { DynamoDBClient, GetItemCommand, PutItemCommand, QueryCommand } from "@aws-sdk/client-dynamodb";
import { serve } from "./runtime.mjs";

serve([
  [new DynamoDBClient(), GetItemCommand, PutItemCommand, QueryCommand],
]);

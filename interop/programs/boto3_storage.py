"""Reads from S3 and DynamoDB, which send checksums. With `misses`, asks for other things."""

import gzip
import io
import sys

import boto3
from botocore.exceptions import ClientError


def client(service):
    return boto3.client(service, "us-east-1", endpoint_url=sys.argv[1])


if "misses" in sys.argv:
    for ask in (
        lambda: client("s3").get_object(Bucket="shop", Key="other"),
        lambda: client("dynamodb").list_tables(),
        lambda: client("sts").get_caller_identity(),
        lambda: client("ec2").describe_regions(),
        lambda: client("lambda").list_functions(),
        lambda: client("route53").list_hosted_zones(),
        lambda: client("cloudwatch").list_metrics(),
    ):
        try:
            ask()
        except ClientError as error:
            print(error.response["Error"]["Code"], error.response["Error"]["Message"][:14])
else:
    s3, download = client("s3"), io.BytesIO()
    s3.download_fileobj("shop", "notes", download)
    for packed in (s3.get_object(Bucket="shop", Key="notes")["Body"].read(), download.getvalue()):
        print(gzip.decompress(packed).decode())
    print(
        client("dynamodb").get_item(TableName="shop", Key={"id": {"S": "1"}})["Item"]["note"]["S"]
    )

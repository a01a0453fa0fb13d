package stacks

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

type storage struct {
	table  awsdynamodb.Table
	bucket awss3.Bucket
}

func (b *builder) addStorage() {
	table := &awsdynamodb.TableProps{
		PartitionKey:        &awsdynamodb.Attribute{Name: new(deployment.PartitionKey), Type: awsdynamodb.AttributeType_STRING},
		SortKey:             &awsdynamodb.Attribute{Name: new(deployment.SortKey), Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: new(deployment.ExpiryAttribute),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		Encryption:          awsdynamodb.TableEncryption_AWS_MANAGED,
		RemovalPolicy:       awscdk.RemovalPolicy_DESTROY,
	}
	bucket := &awss3.BucketProps{
		Encryption:        awss3.BucketEncryption_S3_MANAGED,
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(),
		ObjectOwnership:   awss3.ObjectOwnership_BUCKET_OWNER_ENFORCED,
		EnforceSSL:        new(true),
		LifecycleRules: &[]*awss3.LifecycleRule{{
			Expiration:                          awscdk.Duration_Days(new(float64(b.config.Deployment.EvidenceDays))),
			AbortIncompleteMultipartUploadAfter: awscdk.Duration_Days(new(1.0)),
		}},
		// CloudFormation cannot delete a bucket that holds anything. Left behind, it empties itself.
		RemovalPolicy: awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
	}
	if b.key != nil {
		table.Encryption, table.EncryptionKey = awsdynamodb.TableEncryption_CUSTOMER_MANAGED, b.key
		bucket.Encryption, bucket.EncryptionKey, bucket.BucketKeyEnabled = awss3.BucketEncryption_KMS, b.key, new(true)
	}
	b.table = awsdynamodb.NewTable(b.scope, new("Table"), table)
	suppress(b.table, "DDB3", "The items are short-lived working state that is rebuilt from the account; restoring old ones would repeat old alerts.")
	b.bucket = awss3.NewBucket(b.scope, new("Evidence"), bucket)
	suppress(b.bucket, "S1", "The bucket holds redacted evidence that expires. Access logs would need a second bucket; CloudTrail data events can record reads.")
}

//! The cloud, through the AWS SDK.

//! The API actions.

/// Every call that tenon makes to AWS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter, strum::EnumString)]
#[expect(missing_docs, reason = "the names are AWS's own")]
pub enum ApiAction {
    CreateFleet,
    CreateLaunchTemplate,
    DeleteLaunchTemplate,
    DescribeImages,
    DescribeInstances,
    DescribeInstanceTypeOfferings,
    DescribeInstanceTypes,
    DescribeLaunchTemplates,
    DescribeSecurityGroups,
    DescribeSpotPriceHistory,
    DescribeSubnets,
    TerminateInstances,
    DescribeCluster,
    GetParameters,
    GetProducts,
    GetQueueUrl,
    ReceiveMessage,
    DeleteMessage,
}

impl ApiAction {
    /// Its service, as IAM policies name it.
    pub fn service(self) -> &'static str {
        match self {
            Self::DescribeCluster => "eks",
            Self::GetParameters => "ssm",
            Self::GetProducts => "pricing",
            Self::GetQueueUrl | Self::ReceiveMessage | Self::DeleteMessage => "sqs",
            _ => "ec2",
        }
    }
}

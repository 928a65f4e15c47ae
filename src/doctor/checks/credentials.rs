//! Whose credentials these are, and whether they see the cluster.

use tenon_aws::{ApiError, AwsCloud, ClusterSetup, NoRegion};

use super::check::{Diagnosed, Diagnosis};

/// `pod` is the pod that the doctor runs in.
pub(super) async fn check(cloud: Result<&AwsCloud, &NoRegion>, pod: Option<&str>) -> Diagnosed {
    let cloud =
        cloud.map_err(|error| Diagnosis::failed(error, "set AWS_REGION, which is the chart's value `region`"))?;
    let caller = match cloud.caller().await {
        // An isolated VPC may not reach STS, and the daemon does not need it.
        Err(error) if error.code == ApiError::NO_ANSWER && !error.message.contains("credentials") => {
            return Err(error.into());
        }
        Err(error) => {
            return Ok(Diagnosis::failed(
                format_args!("AWS takes no credentials from here, so the account is not checked: {error}"),
                "in tenon's pod, install the add-on eks-pod-identity-agent, deploy the stack for this namespace and \
                 service account, and restart the pod; elsewhere, log in as for the AWS CLI",
            ));
        }
        Ok(caller) => caller,
    };
    let whose = match pod {
        Some(pod) => format!("the credentials of the pod {pod}"),
        None => "your own credentials; to check the daemon's, run the doctor in its pod".into(),
    };
    Ok(Diagnosis::ok(format_args!("{caller} in {}, which are {whose}", cloud.region())))
}

/// Looks the cluster up in EKS, and leaves what it finds in `found`.
pub(super) async fn eks_cluster(cloud: &AwsCloud, name: &str, found: &mut Option<ClusterSetup>) -> Diagnosed {
    let fix = "pass the name of the cluster that the stack is for, and its region; outside EKS, pass --cluster-endpoint, \
               --cluster-ca-file and --service-cidr";
    *found = match cloud.cluster_setup().await {
        Err(error) if error.is_denied() => {
            return Ok(Diagnosis::failed(error, format_args!("allow eks:DescribeCluster; {fix}")));
        }
        setup => setup?,
    };
    Ok(match found {
        Some(ClusterSetup { endpoint: Some(endpoint), .. }) => {
            Diagnosis::ok(format_args!("nodes join {name} at {endpoint}"))
        }
        _ => Diagnosis::failed(format_args!("EKS has no running cluster {name} in {}", cloud.region()), fix),
    })
}

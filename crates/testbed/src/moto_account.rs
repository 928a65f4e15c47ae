//! An account in moto that is set up for one EKS cluster, and the nodes that its instances would be.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tenon_model::{Catalog, InstanceId, Meta, Name, Node, ProvisionerSpec, allocatable, label};

use crate::port::loopback_agent;
use crate::{Moto, Power, read_user_data};

const POLL: Duration = Duration::from_millis(500);

/// A client of one moto's EC2 and EKS.
#[derive(Clone, Debug)]
pub struct MotoAccount {
    url: String,
}

/// An instance, as moto has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MotoInstance {
    /// Its ID.
    pub instance_id: InstanceId,
    /// Its image.
    pub image_id: Name,
    /// Its subnet, until it is terminated.
    pub subnet_id: Option<Name>,
    instance_type: Name,
    instance_state: XmlFields,
    placement: XmlFields,
}

type XmlFields = BTreeMap<String, String>;

#[derive(Deserialize)]
struct XmlList<T> {
    #[serde(default = "Vec::new")]
    item: Vec<T>,
}

impl MotoInstance {
    /// Whether it has not been terminated.
    pub fn is_running(&self) -> bool {
        self.instance_state["name"] == "running"
    }
}

impl MotoAccount {
    /// The image that every moto has, for amd64.
    pub const IMAGE: &str = "ami-12c6146b";

    /// The account of `moto`, with an EKS cluster called `cluster`.
    pub fn with_cluster(moto: &Moto, cluster: &str) -> Self {
        let account = Self { url: moto.url() };
        let role = "arn:aws:iam::123456789012:role/cluster";
        let request = json!({"name": cluster, "version": "1.34", "roleArn": role, "resourcesVpcConfig": {}});
        let create = account.post("eks", "/clusters").content_type("application/json").send(request.to_string());
        create.expect("moto creates a cluster");
        account
    }

    /// Makes a VPC with a subnet in `zone` and a security group, both with this tag. Returns their IDs.
    pub fn create_network(&self, zone: &str, (key, value): (&str, &str)) -> [String; 2] {
        let id = |field: &str, action, parameters: &[(&str, &str)]| {
            let answer = self.ec2_text(action, parameters);
            answer
                .split(&format!("<{field}>"))
                .nth(1)
                .and_then(|rest| rest.split('<').next())
                .expect("an ID")
                .to_owned()
        };
        let range = ("CidrBlock", "10.0.0.0/16");
        let vpc = id("vpcId", "CreateVpc", &[range]);
        let subnet = id("subnetId", "CreateSubnet", &[("VpcId", &vpc), range, ("AvailabilityZone", zone)]);
        let group = [("VpcId", vpc.as_str()), ("GroupName", "nodes"), ("GroupDescription", "nodes")];
        let group = id("groupId", "CreateSecurityGroup", &group);
        let tags = [("ResourceId.1", &*subnet), ("ResourceId.2", &group), ("Tag.1.Key", key), ("Tag.1.Value", value)];
        self.ec2_text("CreateTags", &tags);
        [subnet, group]
    }

    /// Every instance, terminated or not.
    pub fn instances(&self) -> Vec<MotoInstance> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ec2Reservation {
            instances_set: XmlList<MotoInstance>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct DescribeInstancesResponse {
            reservation_set: XmlList<Ec2Reservation>,
        }
        let DescribeInstancesResponse { reservation_set } = self.ec2("DescribeInstances", &[]);
        reservation_set.item.into_iter().flat_map(|reservation| reservation.instances_set.item).collect()
    }

    /// The user data that an instance was given, in base64.
    pub fn user_data(&self, id: &InstanceId) -> String {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct InstanceAttributeResponse {
            user_data: XmlFields,
        }
        let answer: InstanceAttributeResponse =
            self.ec2("DescribeInstanceAttribute", &[("InstanceId", id), ("Attribute", "userData")]);
        answer.user_data["value"].clone()
    }

    /// The instances as they start and end, for [`crate::Kubelets::following`]. Their types must be in `catalog`.
    pub fn power(self, catalog: Catalog) -> impl Stream<Item = Power> + Send + 'static {
        let polls = stream::unfold((self, catalog, BTreeMap::new()), async |(account, catalog, mut running)| {
            tokio::time::sleep(POLL).await;
            let mut changes = Vec::new();
            for instance in account.instances() {
                if running.insert(instance.instance_id.clone(), instance.is_running()) == Some(instance.is_running()) {
                    continue;
                }
                let node = account.node(&instance, &catalog);
                changes.push(if instance.is_running() { Power::On(node.into()) } else { Power::Off(node.meta.name) });
            }
            Some((stream::iter(changes), (account, catalog, running)))
        });
        polls.flatten()
    }

    /// The node that an instance's user data makes of it, named by its ID.
    fn node(&self, instance: &MotoInstance, catalog: &Catalog) -> Node {
        let settings =
            read_user_data(&self.user_data(&instance.instance_id)).expect("user data that an image can read");
        let instance_type = catalog.instance_type(&instance.instance_type).expect("a type of the catalog");
        let mut labels = settings.labels;
        let own =
            [(label::HOSTNAME, instance.instance_id.as_str()), (label::ZONE, &instance.placement["availabilityZone"])];
        labels.extend(own.map(|(key, value)| (key.into(), value.into())));
        let spec = ProvisionerSpec { kubelet: settings.kubelet, aws: settings.aws, ..ProvisionerSpec::default() };
        Node {
            meta: Meta::named(instance.instance_id.as_str()),
            instance: Some(instance.instance_id.clone()),
            labels,
            taints: settings.taints,
            allocatable: allocatable::estimate(instance_type, &spec),
            ..Node::default()
        }
    }

    fn ec2<T: DeserializeOwned>(&self, action: &str, parameters: &[(&str, &str)]) -> T {
        quick_xml::de::from_str(&self.ec2_text(action, parameters)).expect("moto answers as EC2 does")
    }

    fn ec2_text(&self, action: &str, parameters: &[(&str, &str)]) -> String {
        let form = [("Action", action), ("Version", "2016-11-15")].into_iter().chain(parameters.iter().copied());
        let answer = self.post("ec2", "/").send_form(form).and_then(|answer| answer.into_body().read_to_string());
        answer.unwrap_or_else(|error| panic!("moto failed {action}: {error}"))
    }

    /// moto takes the service and the region from the signature's scope, and checks nothing else of it.
    fn post(&self, service: &str, path: &str) -> ureq::RequestBuilder<ureq::typestate::WithBody> {
        let scope = format!("AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/{service}/aws4_request");
        loopback_agent().post(format!("{}{path}", self.url)).header("authorization", scope)
    }
}

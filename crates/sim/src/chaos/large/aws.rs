//! A Provisioner's EC2 settings.

use serde_json::{Value, json};

use crate::chaos::draws::Draws;
use crate::cloud::Region;

pub(super) fn draw(draws: &mut Draws) -> Value {
    let image_family = draws.one_of(&["AL2023", "AL2023", "Bottlerocket", "Custom"]);
    let is_pinned = image_family == "Custom" || draws.chance(10);
    let tagged = json!([{"tags": {"example.com/cluster": "chaos"}}]);
    let user_data = if image_family == "Bottlerocket" { "[settings]\nmotd = \"chaos\"\n" } else { "#!/bin/sh\n" };
    let network =
        json!({"prefixDelegation": draws.chance(50), "reservedEnis": draws.number(0..=1), "podEni": draws.chance(30)});
    json!({
        "instanceProfile": draws.maybe(50, "nodes"),
        "imageFamily": image_family,
        "images": is_pinned.then(|| json!([{"id": "ami-0123456789abcdef0"}])),
        "subnets": draws.maybe(40, &tagged),
        "securityGroups": draws.maybe_one_of(40, &[tagged, json!([{"id": Region::SECURITY_GROUP}])]),
        "volumeSize": draws.maybe_one_of(50, &["40Gi", "100Gi"]),
        "blockDevices": draws.chance(30).then(|| [block_device(draws)]),
        "userData": draws.maybe(30, user_data),
        "network": draws.maybe(40, network),
        "tags": draws.maybe(40, json!({"team": "platform"})),
    })
}

fn block_device(draws: &mut Draws) -> Value {
    json!({
        "deviceName": draws.one_of(&["/dev/xvda", "/dev/xvdc"]),
        "volumeSize": "80Gi",
        "volumeType": "gp3",
        "iops": draws.maybe(50, 4000),
        "throughput": draws.maybe(50, 250),
        "kmsKeyId": draws.maybe(50, "alias/nodes"),
        "snapshotId": draws.maybe(50, "snap-0123456789abcdef0"),
    })
}

//! A catalog, taken apart into the four answers that it is put together from.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenon_model::{CapacityType, Catalog, InstanceType, Labelled, Listing, label};
use tenon_sim::cloud::Region;

use super::wire::page;

pub(super) fn instance_types(catalog: &Catalog, input: &Value) -> Value {
    let (types, next) = page(input, catalog.instance_types.iter().map(|it| instance_type(it)));
    json!({"instanceTypeSet": types, "nextToken": next})
}

fn instance_type(it: &InstanceType) -> Value {
    let fact = |key: &str| it.labels.label(&format!("{}{key}", label::INSTANCE_PREFIX));
    // The G6f families have a fraction of a GPU.
    let gpu = json!({
        "name": fact("gpu-name"),
        "manufacturer": fact("gpu-manufacturer"),
        "count": if it.name.contains("g6f.") { Some("0") } else { fact("gpu-count") },
        "logicalGpuCount": fact("gpu-count"),
        "memoryInfo": {"sizeInMiB": fact("gpu-memory")},
    });
    let neuron = json!({"name": fact("accelerator-name"), "count": fact("accelerator-count")});
    let gigabits = fact("network-bandwidth").and_then(|it| it.parse::<f64>().ok()).map(|megabits| megabits / 1000.0);
    json!({
        "instanceType": it.name,
        "hypervisor": fact("hypervisor"),
        "supportedUsageClasses": it.offerings.iter().map(|listing| listing.capacity_type).collect::<BTreeSet<_>>(),
        "processorInfo": {
            "supportedArchitectures": [if it.is_arm() { "arm64" } else { "x86_64" }],
            "manufacturer": fact("cpu-manufacturer"),
        },
        "vCpuInfo": {"defaultVCpus": it.vcpus},
        "memoryInfo": {"sizeInMiB": it.memory_mib},
        "instanceStorageInfo": fact("local-nvme").map(|size| json!({"totalSizeInGB": size, "nvmeSupport": "required"})),
        "ebsInfo": {
            "encryptionSupport": "supported",
            "maximumEbsAttachments": it.ebs_attachments,
            "ebsOptimizedInfo": {"maximumBandwidthInMbps": fact("ebs-bandwidth")},
        },
        "networkInfo": {
            "defaultNetworkCardIndex": 0,
            "networkCards":
                [{"networkCardIndex": 0, "maximumNetworkInterfaces": it.enis, "baselineBandwidthInGbps": gigabits}],
            "efaInfo": {"maximumEfaInterfaces": it.efa_interfaces},
            "ipv4AddressesPerInterface": it.ipv4_per_eni,
            "encryptionInTransitSupported": fact("encryption-in-transit-supported"),
        },
        "gpuInfo": fact("gpu-count").map(|_| json!({"gpus": [gpu]})),
        "neuronInfo": fact("accelerator-count").map(|_| json!({"neuronDevices": [neuron]})),
    })
}

pub(super) fn offerings(catalog: &Catalog, input: &Value) -> Value {
    let all = catalog.instance_types.iter().flat_map(|it| {
        let zones: BTreeSet<_> = it.offerings.iter().map(|listing| &listing.zone).collect();
        zones.into_iter().map(|zone| json!({"instanceType": it.name, "location": zone}))
    });
    let (offerings, next) = page(input, all);
    json!({"instanceTypeOfferingSet": offerings, "nextToken": next})
}

pub(super) fn spot_prices(region: &Region, input: &Value) -> Value {
    let all = region.catalog().instance_types.iter().flat_map(|it| {
        listings(it, CapacityType::Spot).map(|Listing { zone, price, .. }| {
            json!({"instanceType": it.name, "availabilityZone": zone, "spotPrice": price, "timestamp": region.now()})
        })
    });
    // This call ends with an empty token, where the others end with none.
    let (prices, next) = page(input, all);
    json!({"spotPriceHistorySet": prices, "nextToken": next.unwrap_or_default()})
}

/// The price list has one on-demand price for a region or a group of Local Zones: that of its first zone.
pub(super) fn products(catalog: &Catalog, input: &Value) -> Value {
    let asks = |field: &str, value: &str| {
        input["Filters"].as_array().into_iter().flatten().any(|it| it["Field"] == field && it["Value"] == value)
    };
    let is_listed = |listing: &&Listing| asks("regionCode", &listing.zone[..listing.zone.len() - 1]);
    let all = catalog.instance_types.iter().filter(|_| asks("tenancy", "Shared")).filter_map(|it| {
        let dollars = listings(it, CapacityType::OnDemand).find(is_listed)?.price.dollars();
        let rate = json!({"SKU.TERM.RATE": {"unit": "Hrs", "pricePerUnit": {"USD": format!("{dollars:.10}")}}});
        let terms = json!({"OnDemand": {"SKU.TERM": {"priceDimensions": rate}}});
        Some(json!({"product": {"attributes": {"instanceType": it.name}}, "terms": terms}).to_string().into())
    });
    let (products, next) = page(input, all);
    json!({"PriceList": products, "NextToken": next})
}

fn listings(instance_type: &InstanceType, capacity_type: CapacityType) -> impl Iterator<Item = &Listing> {
    instance_type.offerings.iter().filter(move |listing| listing.capacity_type == capacity_type)
}

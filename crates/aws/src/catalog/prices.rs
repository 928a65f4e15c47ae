//! On-demand prices from the Pricing API, and spot prices from their history.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use aws_sdk_pricing::types::{Filter, FilterType};
use itertools::Itertools;
use serde_json::Value;
use tenon_aws_calls::Priority::Housekeeping;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{CapacityType, Name, Price};

use crate::Account;

/// By instance type.
pub(super) type ListPrices = BTreeMap<Name, Price>;
/// By region or group of Local Zones.
pub(super) type OnDemandPrices = BTreeMap<Name, ListPrices>;
/// By instance type and zone.
pub(super) type SpotPrices = BTreeMap<(Name, Name), Price>;

/// The built-in catalog's list prices, which are those of one region at one time.
pub(super) fn built_in() -> ListPrices {
    let catalog = tenon_api::built_in_catalog();
    let priced = catalog.instance_types.iter().filter_map(|instance_type| {
        let listing = instance_type.offerings.iter().find(|it| it.capacity_type == CapacityType::OnDemand)?;
        Some((instance_type.name.clone(), listing.price))
    });
    priced.collect()
}

/// The list prices of plain Linux in each of these zone groups.
pub(super) async fn on_demand(account: &Account, groups: BTreeSet<&str>) -> Result<OnDemandPrices, ApiError> {
    let of_group = async |group: &str| {
        // Some bare-metal types are listed as dedicated alone. Where there are both, the shared price holds.
        let (metal, shared) = futures::try_join!(
            products(account, group, &[("tenancy", "Dedicated"), ("productFamily", "Compute Instance (bare metal)")]),
            products(account, group, &[("tenancy", "Shared")]),
        )?;
        Ok::<ListPrices, ApiError>(metal.iter().chain(&shared).filter_map(|product| list_price(product)).collect())
    };
    let mut all = OnDemandPrices::new();
    for group in groups {
        all.insert(group.into(), of_group(group).await?);
    }
    let of_region = all.get(&account.region).cloned().unwrap_or_default();
    require_some(ApiAction::GetProducts, &of_region)?;
    for (group, prices) in all.iter_mut().filter(|(_, prices)| prices.is_empty()) {
        tracing::warn!(%group, "the price list has nothing for these zones, so they get the region's prices");
        prices.clone_from(&of_region);
    }
    Ok(all)
}

async fn products(account: &Account, group: &str, kind: &[(&str, &str)]) -> Result<Vec<String>, ApiError> {
    let linux = [
        ("regionCode", group),
        ("operatingSystem", "Linux"),
        ("preInstalledSw", "NA"),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
    ];
    let filter = |&(field, value): &(&str, &str)| {
        let filter = Filter::builder().r#type(FilterType::TermMatch).field(field).value(value);
        filter.build().expect("a filter has these three fields")
    };
    let filters = linux.iter().chain(kind).map(filter).collect();
    let request = account.pricing.get_products().service_code("AmazonEC2").set_filters(Some(filters)).max_results(100);
    let send = |token| request.clone().set_next_token(token).send();
    account.list(ApiAction::GetProducts, Housekeeping, send, |page| (page.price_list, page.next_token)).await
}

/// The instance type and the hourly price in one document of the price list.
fn list_price(document: &str) -> Option<(Name, Price)> {
    let document: Value = serde_json::from_str(document).ok()?;
    let terms = document["terms"]["OnDemand"].as_object()?.values();
    let dimensions = terms.filter_map(|term| term["priceDimensions"].as_object()).flat_map(|all| all.values());
    let hourly = dimensions.filter_map(|dimension| price(dimension["pricePerUnit"]["USD"].as_str()?)).max()?;
    Some((document["product"]["attributes"]["instanceType"].as_str()?.into(), hourly))
}

/// Today's spot prices of Linux.
pub(super) async fn spot(account: &Account) -> Result<SpotPrices, ApiError> {
    // A history that starts now holds the last change before now, which is the price in force.
    let request = account.ec2.describe_spot_price_history().start_time(SystemTime::now().into()).max_results(1000);
    let request = request.product_descriptions("Linux/UNIX").product_descriptions("Linux/UNIX (Amazon VPC)");
    let action = ApiAction::DescribeSpotPriceHistory;
    let send = |token| request.clone().set_next_token(token).send();
    let history = account.list(action, Housekeeping, send, |page| (page.spot_price_history, page.next_token)).await?;
    let oldest_first = history.iter().sorted_by_key(|change| change.timestamp);
    let prices = oldest_first.filter_map(|change| {
        let key = (change.instance_type()?.as_str().into(), change.availability_zone()?.into());
        Some((key, price(change.spot_price()?)?))
    });
    let prices = prices.collect();
    require_some(action, &prices)?;
    Ok(prices)
}

/// AWS writes a zero where something is not sold that way, and nothing is free.
fn price(dollars: &str) -> Option<Price> {
    Price::try_from(dollars.parse::<f64>().ok()?).ok().filter(|&price| price > Price::ZERO)
}

/// An empty list of prices is no answer, and must not replace a good one.
fn require_some<K>(action: ApiAction, prices: &BTreeMap<K, Price>) -> Result<(), ApiError> {
    if prices.is_empty() { Err(ApiError::new(action, ApiError::NO_ANSWER, "no price is listed")) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_price_that_is_zero_or_unreadable_is_no_price() {
        let listed = |dollars: &str| {
            let dimension = json!({"SKU.TERM.RATE": {"unit": "Hrs", "pricePerUnit": {"USD": dollars}}});
            let terms = json!({"OnDemand": {"SKU.TERM": {"priceDimensions": dimension}}});
            list_price(&json!({"product": {"attributes": {"instanceType": "m5.large"}}, "terms": terms}).to_string())
        };
        assert_eq!(listed("0.0960000000"), Some(("m5.large".into(), Price::from_nanos(96_000_000))));
        assert_eq!(["0.0000000000", "", "NaN", "-1"].map(listed), [const { None }; 4]);
    }
}

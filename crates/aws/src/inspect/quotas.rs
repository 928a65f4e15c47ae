//! The account's vCPU quotas, and what draws on them.

use tenon_aws_calls::Priority::Launch;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{CapacityType, FamilyClass, Instance, Quota};

use crate::api::filter;
use crate::{AwsCloud, instances};

impl AwsCloud {
    /// The code of `quota` in Service Quotas. Some families are not sold as spot, and have none for that.
    pub fn quota_code(Quota { family_class, capacity_type }: Quota) -> Option<&'static str> {
        let (on_demand, spot) = match family_class {
            FamilyClass::Standard => ("L-1216C47A", Some("L-34B43A08")),
            FamilyClass::G => ("L-DB2E81BA", Some("L-3819A6DF")),
            FamilyClass::P => ("L-417A185B", Some("L-7212CCBC")),
            FamilyClass::Inf => ("L-1945791B", Some("L-B5D1601B")),
            FamilyClass::Trn => ("L-2C3B7624", Some("L-6B0D517C")),
            FamilyClass::Dl => ("L-6E869C2A", Some("L-85EED4F7")),
            FamilyClass::F => ("L-74FC7D96", Some("L-88CF9481")),
            FamilyClass::X => ("L-7295265B", Some("L-E3A00192")),
            FamilyClass::HighMemory => ("L-43DA4232", None),
            FamilyClass::Hpc => ("L-F7808C92", None),
        };
        if capacity_type == CapacityType::Spot { spot } else { Some(on_demand) }
    }

    /// The vCPUs that the quota with this code allows.
    pub async fn vcpu_quota(&self, code: &str) -> Result<u32, ApiError> {
        let action = ApiAction::GetServiceQuota;
        let get = self.account.servicequotas.get_service_quota().service_code("ec2").quota_code(code).send();
        let value = self.account.call(action, Launch, get).await?.quota.and_then(|quota| quota.value);
        value.map(|it| it as u32).ok_or_else(|| ApiError::new(action, ApiError::NO_ANSWER, "the answer has no value"))
    }

    /// The running instances of the whole region, which share its quotas.
    pub async fn all_running_instances(&self) -> Result<Vec<Instance>, ApiError> {
        instances::matching(&self.account, vec![filter("instance-state-name", ["pending", "running"])], Launch).await
    }
}

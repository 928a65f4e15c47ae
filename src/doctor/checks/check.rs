//! The result of one check, and of all.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use serde::Serialize;
use tenon_aws::ApiError;
use tenon_engine::ClusterError;
use tenon_model::Name;

use crate::output::{counted, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CheckStatus {
    Ok,
    Failed,
    /// The check could not be made.
    Unknown,
}

/// What a check has found.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Diagnosis {
    status: CheckStatus,
    message: String,
    /// What to do about it. It is empty if all is well.
    fix: String,
}

/// A finding, or the finding that the check could not be made. With it, `?` ends a check at a call that fails.
pub(super) type Diagnosed = Result<Diagnosis, Diagnosis>;

impl Diagnosis {
    pub(super) fn ok(message: impl Display) -> Self {
        Self { status: CheckStatus::Ok, message: message.to_string(), fix: String::new() }
    }

    pub(super) fn failed(message: impl Display, fix: impl Display) -> Self {
        Self { status: CheckStatus::Failed, message: message.to_string(), fix: fix.to_string() }
    }

    pub(super) fn unknown(message: impl Display, fix: impl Display) -> Self {
        Self { status: CheckStatus::Unknown, ..Self::failed(message, fix) }
    }
}

impl From<ApiError> for Diagnosis {
    fn from(error: ApiError) -> Self {
        if error.is_denied() {
            let message = format!("the credentials do not allow {}", error.action.iam_name());
            return Self::unknown(message, "to have this checked, attach the stack's DoctorPolicy to the role");
        }
        Self::unknown(error, "run the doctor again, from where that service can be reached")
    }
}

impl From<ClusterError> for Diagnosis {
    fn from(error: ClusterError) -> Self {
        Self::unknown(error, "run the doctor in tenon's pod, or as a user who may read this")
    }
}

/// One line of the report.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Check {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    provisioner: Option<Name>,
    #[serde(flatten)]
    finding: Diagnosis,
}

impl Check {
    pub(super) fn new(name: impl Into<String>, checked: Diagnosed) -> Self {
        let (Ok(finding) | Err(finding)) = checked;
        Self { name: name.into(), provisioner: None, finding }
    }

    pub(super) fn of_provisioner(self, name: &Name) -> Self {
        Self { provisioner: Some(name.clone()), ..self }
    }

    pub(super) fn provisioner(&self) -> Option<&Name> {
        self.provisioner.as_ref()
    }

    pub(super) fn has_failed(&self) -> bool {
        self.finding.status == CheckStatus::Failed
    }
}

/// All checks, in the order in which they are best fixed.
#[derive(Debug, Serialize)]
pub(super) struct DoctorReport {
    pub(super) checks: Vec<Check>,
}

impl Display for DoctorReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
        for (provisioner, checks) in &self.checks.iter().chunk_by(|check| &check.provisioner) {
            match provisioner {
                Some(name) => writeln!(f, "Provisioner {}", printable(name))?,
                None => writeln!(f, "Cluster and account")?,
            }
            for Check { name, finding: Diagnosis { status, message, fix }, .. } in checks {
                let status = match status {
                    CheckStatus::Ok => "ok",
                    CheckStatus::Failed => "FAILED",
                    CheckStatus::Unknown => "unknown",
                };
                let fix = (!fix.is_empty()).then(|| format!("Fix: {fix}"));
                let next_line = format!("\n{:1$}", "", width + 13);
                let text = message.lines().chain(fix.as_deref()).map(printable).join(&next_line);
                writeln!(f, "  {status:7}  {name:width$}  {text}")?;
            }
            writeln!(f)?;
        }
        let count = |status| self.checks.iter().filter(|check| check.finding.status == status).count();
        let [ok, failed, unknown] = [CheckStatus::Ok, CheckStatus::Failed, CheckStatus::Unknown].map(count);
        writeln!(f, "{}: {ok} ok, {failed} failed, {unknown} unknown", counted(self.checks.len(), "check"))
    }
}

//! The API server refuses a Provisioner at apply if the daemon would refuse it later, and only then.

mod cases;

use kube::Api;
use kube::api::{Patch, PatchParams, ValidationDirective};
use serde_json::{Value, json};
use tenon_api::{Manifests, Stored};
use tenon_model::Provisioner;
use tenon_testbed::{Components, ControlPlane, eventually};

/// One test, since the control plane takes far longer to start than all of this takes to run.
#[tokio::test]
async fn the_crd_and_the_daemon_agree_on_what_is_valid() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    let api = Api::all(plane.client());
    let stored = store_invalid_specs_under_the_released_crd(&plane, &api).await;
    plane.shell("kubectl apply --server-side --force-conflicts --filename deploy/crds").await.unwrap();
    let newly_invalid = json!({"registrationTimeout": "30m1h"});
    eventually("the new rules hold", async || apply(&api, "trial", &newly_invalid, true).await.is_err()).await;

    let mut disagreements = Vec::new();
    let expectations = (cases::valid().into_iter().map(|spec| (spec, None, None)))
        .chain(cases::invalid().into_iter().map(|(field, spec)| (spec, Some(field), Some(field))))
        .chain(cases::invalid_only_to_the_daemon().into_iter().map(|(field, spec)| (spec, None, Some(field))));
    for (spec, crd_refuses, daemon_refuses) in expectations {
        let offline = Manifests::parse("trial", &manifest("trial", &spec).to_string());
        let answers = [
            ("the API server", crd_refuses, apply(&api, "trial", &spec, true).await.err()),
            ("the daemon", daemon_refuses, offline.err().map(|refusal| refusal.to_string())),
        ];
        for (who, field, refusal) in answers {
            match (field, &refusal) {
                (None, None) => {}
                (Some(field), Some(refusal)) if refusal.contains(&format!("spec.{field}")) => {}
                _ => disagreements
                    .push(format!("{:.300}\n  {who} should refuse {field:?}: {refusal:.600?}", spec.to_string())),
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));

    for name in stored {
        let status = Patch::Merge(json!({"status": {"costPerHour": 1}}));
        let written = api.patch_status(&name, &PatchParams::default(), &status).await.unwrap();
        assert!(Provisioner::from(&written).spec.is_err());
    }
}

/// Stores each invalid spec that version 0.1.0 let through, and returns their names.
async fn store_invalid_specs_under_the_released_crd(
    plane: &ControlPlane,
    api: &Api<Stored<Provisioner>>,
) -> Vec<String> {
    plane.apply(include_str!("../../release/0.1.0/crds.yaml")).await;
    eventually("the CRD is served", async || apply(api, "trial", &json!({}), true).await.is_ok()).await;
    let mut stored = Vec::new();
    for (index, (_, spec)) in cases::invalid().into_iter().enumerate() {
        let name = format!("invalid-{index}");
        stored.extend(apply(api, &name, &spec, false).await.is_ok().then_some(name));
    }
    assert!(stored.len() > 40, "{stored:?}");
    stored
}

fn manifest(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": {"name": name}, "spec": spec})
}

/// Creates a Provisioner as kubectl does, or returns the API server's refusal.
async fn apply(api: &Api<Stored<Provisioner>>, name: &str, spec: &Value, dry_run: bool) -> Result<(), String> {
    let params =
        PatchParams { dry_run, field_validation: Some(ValidationDirective::Strict), ..PatchParams::apply("test") };
    match api.patch(name, &params, &Patch::Apply(manifest(name, spec))).await {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) => Err(status.message),
        Err(error) => panic!("{error}"),
    }
}

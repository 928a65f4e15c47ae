//! The chart's values.

use tenon_testbed::shell;

use crate::fixtures::{assert_none_removed, key_paths};

#[tokio::test]
async fn the_chart_has_and_accepts_every_released_value() {
    let paths = |yaml| key_paths(&serde_saphyr::from_str(yaml).unwrap());
    assert_none_removed(paths(include_str!("0.1.0/values.yaml")), paths(include_str!("../../deploy/values.yaml")));

    let render = "helm template tenon deploy --values tests/release/0.1.0/values.yaml \
                  --set clusterName=shop,image.repository=tenon";
    shell(render).await.unwrap_or_else(|refusal| panic!("{refusal}"));
}

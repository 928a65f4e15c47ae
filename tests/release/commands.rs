//! Commands, flags, exit statuses, and the files that the commands read.

use assert_cmd::Command;

use crate::fixtures::TENON;

/// Every command with every flag, in its long and its short form, and with each value that is a keyword.
const COMMAND_LINES: [&str; 24] = [
    "--version",
    "-V",
    "run --cluster-name=a --dry-run --listen=127.0.0.1:1 --interruption-queue=a --namespace=a --pod-name=a",
    "run --log-format=text --cluster-endpoint=a --cluster-ca-file=a --service-cidr=10.0.0.0/16",
    "run --log-format=json",
    "simulate --filename a b --catalog=a --chaos --print --seed=1 --report=a --output=table",
    "simulate -f a -o json",
    "plan --filename a b --catalog=a --cluster --context=a --repack --effort=fast --strict --report=a --output=table",
    "plan -f a -o json --effort=thorough",
    "status --context=a --output=table",
    "status -o json",
    "explain pod/a --namespace=a --context=a --catalog=a --output=table",
    "explain node/a -n a -o json",
    "validate --filename a b",
    "validate -f a",
    "import --filename a b",
    "import -f a",
    "catalog export --zone=a,b --estimates",
    "crds",
    "completions bash",
    "completions elvish",
    "completions fish",
    "completions powershell",
    "completions zsh",
];

const SCENARIO: &str = include_str!("0.1.0/scenario.yaml");

fn tenon(arguments: &str) -> Command {
    let mut command = Command::new(TENON);
    command.env_clear().env("KUBECONFIG", "tests/release/absent").args(arguments.split(' '));
    command
}

#[test]
fn every_released_command_flag_and_keyword_is_understood() {
    // The arguments before `--help` are checked, and nothing is run.
    tenon("plan --unknown --help").assert().code(2);
    tenon("plan --effort=unknown --help").assert().code(2);
    for line in COMMAND_LINES {
        tenon(&format!("{line} --help")).assert().success();
    }
    let help = String::from_utf8(tenon("run --help").output().unwrap().stdout).unwrap();
    assert!(help.contains("POD_NAMESPACE=") && help.contains("POD_NAME="), "{help}");
}

#[test]
fn exit_statuses_mean_what_they_did() {
    let too_large = "{apiVersion: v1, kind: Pod, metadata: {name: a}, \
                     spec: {containers: [{name: a, resources: {requests: {cpu: 9999}}}]}}";
    let invalid = "{apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: a}, spec: {weight: heavy}}";
    for (arguments, input, status) in [
        ("plan -f -", too_large, 0),
        ("validate -f tests/release/0.1.0/stored.yaml", "", 0),
        ("plan -f - --strict", too_large, 1),
        ("plan -f - --report tests/release/absent/page.html", too_large, 1),
        ("status --context absent", "", 1),
        ("plan -f -", invalid, 2),
        ("simulate -f -", invalid, 2),
        ("validate -f -", invalid, 2),
        ("import -f -", too_large, 2),
        ("plan -f tests/release/absent", "", 2),
        ("plan", "", 2),
    ] {
        let output = tenon(arguments).write_stdin(input).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {output:?}");
    }
}

#[test]
fn a_scenario_can_have_every_released_action_field_and_call() {
    let simulate = |scenario: &str| {
        tenon("simulate --catalog tests/release/0.1.0/catalog.json -f -").write_stdin(scenario).output().unwrap()
    };
    assert_eq!(simulate(&SCENARIO.replace("call: tidy", "call: unknown")).status.code(), Some(2));
    let output = simulate(SCENARIO);
    assert!(output.status.success(), "{output:?}");
}

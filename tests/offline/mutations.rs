//! Good input with a few random mistakes in it: either it is refused by name, or it can be planned.
//!
//! `PROPTEST_CASES=100000` tries more, and `PROPTEST_RNG_SEED=1` tries others.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};
use tenon_api::{InputError, Manifests, read_catalog};
use tenon_model::{Catalog, Period, Quantity, Snapshot, fixture};
use tenon_solver::{Effort, check, lower_bound};

const DUMP: &str = include_str!("dump.yaml");
const PROVISIONER: &str = include_str!("../api_server/full-provisioner.yaml");
const NUMBERS: &str = "0 -1 1.5 1e-9 1e18 1e400 65536 2147483647 -2147483648 4294967295 9223372036854775807 \
                       99999999999999999999999999999999999999999 7Ei 100% 87600h 0s";
const SYNTAX: &str = "null [] {} '' ~ *db &x !!binary --- : , [ { } \" # \\ \t \n \0 é \u{feff} .nan - . e";

/// `text` with one to three numbers replaced by extreme ones, or words by stray syntax.
fn damaged(text: &str) -> impl Strategy<Value = String> {
    let one_of = |words: &'static str| select(Vec::from_iter(words.split(' ')));
    let number = (any::<Index>(), Just(true), one_of(NUMBERS));
    let syntax = (any::<Index>(), Just(false), one_of(SYNTAX));
    vec(prop_oneof![3 => number, 1 => syntax], 1..=3).prop_map(move |edits| {
        let mut text = text.to_owned();
        for (place, only_numbers, replacement) in edits {
            replace_word(&mut text, place, only_numbers, replacement);
        }
        text
    })
}

fn replace_word(text: &mut String, place: Index, only_numbers: bool, replacement: &str) {
    let places = Vec::from_iter(text.char_indices().filter(|&(_, c)| !only_numbers || c.is_ascii_digit()));
    if !places.is_empty() {
        let (before, after) = text.split_at(place.get(&places).0);
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '.';
        *text = [before.trim_end_matches(is_word), replacement, after.trim_start_matches(is_word)].concat();
    }
}

/// Runs `accepts` on damaged copies of `text`. It must accept some and refuse others, or the damage tests nothing.
fn try_mutants(text: &str, accepts: fn(&str) -> bool) {
    let config = Config { cases: 100, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let answers = RefCell::new(BTreeSet::new());
    let result = TestRunner::new(contextualize_config(config)).run(&damaged(text), |mutant| {
        let answer = accepts(&mutant);
        answers.borrow_mut().insert(answer);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert_eq!(answers.into_inner(), [false, true].into());
}

/// Whether the input was good. If it was, its plan must be valid.
fn plans(manifests: Result<Manifests, InputError>, catalog: Result<Catalog, InputError>) -> bool {
    let (manifests, catalog) = match (manifests, catalog) {
        (Ok(manifests), Ok(catalog)) => (manifests, catalog),
        (Err(error), _) | (_, Err(error)) => {
            assert!(!error.origin.file.is_empty() && !error.message.is_empty());
            return false;
        }
    };
    let mut snapshot = Snapshot::default();
    manifests.changes().for_each(|change| snapshot.apply(change, Timestamp::UNIX_EPOCH));
    snapshot.catalog = Some(Arc::new(catalog));
    let demand = Vec::from_iter(manifests.missing_pods().into_iter().map(|(shape, count)| (shape, count.min(20))));
    let preview = tenon_policy::preview(&snapshot, &demand, Effort::Fast);
    check(&preview.problem(), &preview.plan).unwrap();
    assert!(lower_bound(&preview.problem(), &preview.plan) <= preview.plan.cost());
    true
}

#[test]
fn a_damaged_dump_is_refused_or_planned() {
    try_mutants(DUMP, |dump| plans(Manifests::parse("dump", dump), Ok(fixture::catalog())));
}

#[test]
fn a_damaged_provisioner_is_refused_or_planned_with() {
    try_mutants(PROVISIONER, |provisioner| {
        let files = provisioner.to_owned() + &crate::web(3, "1", "tolerations: [{operator: Exists}]");
        plans(Manifests::parse("provisioner", &files), Ok(fixture::catalog()))
    });
}

#[test]
fn a_damaged_catalog_is_refused_or_planned_with() {
    let mut catalog = fixture::catalog();
    catalog.instance_types.truncate(2);
    try_mutants(&serde_json::to_string_pretty(&catalog).unwrap(), |catalog| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, catalog).unwrap();
        plans(Manifests::parse("dump", DUMP), read_catalog(file.path()))
    });
}

#[test]
fn a_quantity_or_a_period_that_is_accepted_is_read_back_as_it_is_written() {
    try_mutants("1 2|3 4|5 6", |text| {
        let words = Vec::from_iter(text.split('|').map(|words| words.replace(' ', "")));
        for quantity in words.iter().filter_map(|word| word.parse::<Quantity>().ok()) {
            assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }
        for period in words.iter().filter_map(|word| word.parse::<Period>().ok()) {
            assert_eq!(period.to_string().parse(), Ok(period));
        }
        words.iter().all(|word| word.parse::<Quantity>().is_ok())
    });
}

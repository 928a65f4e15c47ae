//! Good input with a few random slips in it: either it is refused by name, or it can be planned.
//!
//! `TENON_SEEDS=0..100000` tries more.

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Arc;

use jiff::Timestamp;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tenon_api::{InputError, Manifests, read_catalog};
use tenon_model::{Catalog, Period, Quantity, Snapshot, fixture};
use tenon_solver::{Effort, check, lower_bound};

const DUMP: &str = include_str!("dump.yaml");
const PROVISIONER: &str = include_str!("../api_server/full-provisioner.yaml");
const NUMBERS: &str = "0 -1 1.5 1e-9 1e18 1e400 65536 2147483647 -2147483648 4294967295 9223372036854775807 \
                       99999999999999999999999999999999999999999 7Ei 100% 87600h 0s";
const SYNTAX: &str = "null [] {} '' ~ *db &x !!binary --- : , [ { } \" # \\ \t \n \0 é \u{feff} .nan - . e";

/// Replaces one to three numbers in `text` with extreme ones, or stretches of it with stray syntax.
fn mutate(text: &str, rng: &mut ChaCha8Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.random_range(1..=3) {
        let of_number = rng.random_ratio(3, 4);
        let starts = text.char_indices().filter(|&(_, c)| !of_number || c.is_ascii_digit());
        let Some(&(at, _)) = Vec::from_iter(starts).choose(rng) else { break };
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '.';
        let word =
            text[..at].trim_end_matches(is_word).len()..text.len() - text[at..].trim_start_matches(is_word).len();
        let slips = Vec::from_iter(if of_number { NUMBERS } else { SYNTAX }.split(' '));
        text.replace_range(word, slips.choose(rng).unwrap());
    }
    text
}

/// Tries `judge` on mutants of `text`. It must accept some and refuse others, or the mutants reach nothing.
fn try_mutants(text: &str, judge: fn(&str) -> bool) {
    let seeds: Range<u64> = std::env::var("TENON_SEEDS").map_or(0..100, |range| {
        let (from, to) = range.split_once("..").expect("TENON_SEEDS is a range such as 0..1000");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let verdicts = seeds.map(|seed| {
        let mutant = mutate(text, &mut ChaCha8Rng::seed_from_u64(seed));
        catch_unwind(|| judge(&mutant)).map_err(|_| {
            let changed = mutant.lines().filter(|line| !text.lines().any(|own| own == *line));
            format!("seed {seed}: {:?}", Vec::from_iter(changed))
        })
    });
    let verdicts = Vec::from_iter(verdicts);
    let panics = Vec::from_iter(verdicts.iter().filter_map(|verdict| verdict.clone().err()));
    assert!(panics.is_empty(), "{}", panics.join("\n"));
    assert!(verdicts.contains(&Ok(true)) && verdicts.contains(&Ok(false)));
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

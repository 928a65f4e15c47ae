//! The manual's commands, for tests to run.

const OPERATING: &str = include_str!("../../../docs/operating.md");

/// The first block of commands under `heading` in docs/operating.md.
pub fn commands(heading: &str) -> String {
    let block =
        || Some(OPERATING.split_once(&format!("# {heading}\n"))?.1.split_once("```sh\n")?.1.split_once("```")?.0);
    let block = block().unwrap_or_else(|| panic!("there are no commands under {heading:?}"));
    format!("CLUSTER=testbed IMAGE=registry.example/tenon QUEUE=notices\n{block}")
}

//! The memory and the CPU time of a process, from Linux's `/proc`.

use std::time::Duration;

/// The unit of CPU time in `/proc`, whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

/// What a process has used.
#[derive(Clone, Copy, Debug)]
pub struct ResourceUsage {
    /// Its resident memory now.
    pub resident_kib: u64,
    /// The most that this has been.
    pub peak_kib: u64,
    /// The time that all its threads have run, in user and kernel mode.
    pub cpu: Duration,
}

impl ResourceUsage {
    /// That of the process `pid`. `None` if it has ended, or this is not Linux.
    pub fn of(pid: u32) -> Option<Self> {
        let read = |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
        let (status, stat) = (read("status")?, read("stat")?);
        let kib = |key: &str| -> Option<u64> {
            status.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
        };
        // The times are fields 14 and 15. Field 2 is the program's name in brackets, which can hold spaces.
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        let ticks = times.map(|ticks| ticks.parse::<u32>().ok()).sum::<Option<u32>>()?;
        Some(Self { resident_kib: kib("VmRSS:")?, peak_kib: kib("VmHWM:")?, cpu: TICK * ticks })
    }
}

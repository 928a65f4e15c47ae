//! The one loop.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use jiff::{SignedDuration, Timestamp};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tenon_model::snapshot::Notes;
use tenon_model::{Change, Key, Meta, Name, Node, Snapshot};
use tenon_policy::{Survey, decide};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::announcer::Announcer;
use crate::clock::Steadiness;
use crate::dispatch::{Dispatcher, Finished};
use crate::election::{self, Term};
use crate::holds::Holds;
use crate::monitor::Role;
use crate::perform::Performer;
use crate::rehearsal::Rehearsal;
use crate::surveyor::Surveyor;
use crate::{Clock, Cloud, Cluster, Monitor};

/// The least time between passes, in which the answers to one pass's actions gather for the next.
const PASS_GAP: Duration = Duration::from_millis(20);
/// The most, which bounds how long a jump of the clock goes unnoticed.
const LONGEST_REST: SignedDuration = SignedDuration::from_secs(30);
/// The most changes that are taken in before a pass gets its turn.
const MAX_BURST: usize = 10_000;
/// How long calls in flight, and then events, get to finish at a stop.
const GRACE: Duration = Duration::from_secs(3);

/// What a daemon needs besides its cluster and its cloud.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Its name in the lease, which no other running daemon may have.
    pub identity: Name,
    /// The source of all its randomness. It must differ from run to run, or client tokens would repeat.
    pub seed: u64,
    /// Its clock.
    pub clock: Clock,
    /// Its own pod, which it evicts last.
    pub own_pod: Option<Key>,
    /// It logs and counts what it would do, and writes nothing.
    pub dry_run: bool,
    /// Where it shows its health and metrics.
    pub monitor: Arc<Monitor>,
}

/// Runs the daemon until `stop`. Dropping the future ends every task at once, as a crash would.
pub async fn run(cluster: Arc<impl Cluster>, cloud: Arc<impl Cloud>, settings: Settings, stop: CancellationToken) {
    let (terms, mut term) = watch::channel(if settings.dry_run { Term::Unlimited } else { Term::None });
    let mut campaign = JoinSet::new();
    if !settings.dry_run {
        let (identity, clock) = (settings.identity.clone(), settings.clock.clone());
        campaign.spawn(election::campaign(cluster.clone(), identity, clock, terms.clone()));
    }
    let mut seeds = ChaCha8Rng::seed_from_u64(settings.seed);
    loop {
        let daemon = Daemon::new(&cluster, cloud.clone(), Settings { seed: seeds.random(), ..settings.clone() });
        tokio::select! {
            biased;
            Some(ended) = campaign.join_next() => return rethrow(ended),
            ending = daemon.serve(cluster.watch(), &mut term, &stop) => match ending {
                Ending::Stopped => break,
                Ending::ClockJumped => tracing::warn!("the clock has jumped; reading the cluster afresh"),
            },
        }
    }
    campaign.shutdown().await;
    if !settings.dry_run {
        election::resign(&*cluster, &settings.identity).await;
    }
}

/// Why the loop has ended.
enum Ending {
    Stopped,
    /// Every wait that it has timed is now wrong. If the machine was suspended, so is its view of the cluster.
    ClockJumped,
}

/// Whether `change` is a node with nothing new but its version, as each kubelet makes every few minutes.
fn is_status_report(snapshot: &Snapshot, change: &Change) -> bool {
    let Change::Node(node) = change else { return false };
    snapshot.node(&node.meta.name).is_some_and(|known| {
        let meta = Meta { version: known.meta.version, ..node.meta.clone() };
        node.meta.version > known.meta.version && **known == Node { meta, ..Node::clone(node) }
    })
}

/// A task that has panicked takes the daemon with it: a restart loses nothing, and a limping daemon might.
pub(crate) fn rethrow<T>(ended: Result<T, JoinError>) -> T {
    ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

struct Daemon<K, C> {
    snapshot: Snapshot,
    holds: Holds,
    dispatcher: Dispatcher<K, C>,
    /// The tasks that last as long as it does.
    services: JoinSet<()>,
    announcer: Announcer,
    surveyor: Surveyor,
    rehearsal: Option<Rehearsal>,
    rng: ChaCha8Rng,
    /// It leads, and has read the cluster since it began to.
    acting: bool,
    settings: Settings,
}

impl<K: Cluster, C: Cloud> Daemon<K, C> {
    fn new(cluster: &Arc<K>, cloud: Arc<C>, settings: Settings) -> Self {
        let mut services = JoinSet::new();
        let performer = Performer::new(cluster.clone(), cloud, settings.clock.clone(), &mut services);
        Self {
            snapshot: Snapshot::default(),
            holds: Holds::default(),
            dispatcher: Dispatcher::new(performer, &settings),
            announcer: Announcer::new(cluster, &settings, &mut services),
            services,
            surveyor: Surveyor::new(settings.monitor.clone()),
            rehearsal: settings.dry_run.then(|| Rehearsal::new(settings.monitor.clone())),
            rng: ChaCha8Rng::seed_from_u64(settings.seed),
            acting: false,
            settings,
        }
    }

    /// Makes a pass whenever there is news, or a deadline comes.
    async fn serve(
        mut self,
        changes: BoxStream<'static, Change>,
        term: &mut watch::Receiver<Term>,
        stop: &CancellationToken,
    ) -> Ending {
        let (mut changes, mut steadiness) = (changes.fuse(), Steadiness::of(&self.settings.clock));
        let (mut next_pass, mut earliest) = (Instant::now(), Instant::now());
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(ended) = self.services.join_next() => break rethrow(ended),
                () = sleep_until(next_pass) => {}
                _ = term.changed() => {}
                finished = self.dispatcher.next() => self.settle(finished),
                survey = self.surveyor.next() => self.consider(survey),
                Some(change) = changes.next() => {
                    if !self.observe(change) {
                        continue;
                    }
                }
            }
            if Instant::now() < earliest {
                next_pass = earliest;
                continue;
            }
            if steadiness.has_jumped() {
                return Ending::ClockJumped;
            }
            for change in std::iter::from_fn(|| changes.next().now_or_never().flatten()).take(MAX_BURST) {
                self.observe(change);
            }
            while let Some(finished) = self.dispatcher.next().now_or_never() {
                self.settle(finished);
            }
            let leading = term.borrow_and_update().is_running();
            let rest = self.pass(leading).duration_since(self.settings.clock.now());
            earliest = Instant::now() + PASS_GAP;
            next_pass = earliest.max(Instant::now() + Duration::try_from(rest).unwrap_or_default());
        }
        tracing::info!("stopping");
        self.wind_down().await;
        Ending::Stopped
    }

    /// Takes a change in, and says whether it could change a decision.
    fn observe(&mut self, change: Change) -> bool {
        let is_news = !is_status_report(&self.snapshot, &change);
        self.snapshot.apply(change, self.settings.clock.now());
        if is_news {
            self.surveyor.notice_change();
        }
        is_news
    }

    fn settle(&mut self, Finished { report, events }: Finished) {
        let now = self.settings.clock.now();
        if report.apply(&mut self.snapshot, &mut self.holds, now) {
            self.surveyor.notice_change();
        }
        events.into_iter().for_each(|event| self.announcer.tell(event, now));
    }

    fn consider(&mut self, survey: Survey) {
        let now = self.settings.clock.now();
        if self.acting {
            match &mut self.rehearsal {
                Some(rehearsal) => rehearsal.tell_departures(&self.snapshot, &survey.proposals, now),
                None => self.snapshot.notes.proposals = survey.proposals,
            }
            survey.events.into_iter().for_each(|event| self.announcer.tell(event, now));
        }
    }

    /// Decides and dispatches once, and returns when to do so again if nothing happens before.
    fn pass(&mut self, leading: bool) -> Timestamp {
        let (now, started) = (self.settings.clock.now(), Instant::now());
        self.take_office(leading, now);
        let mut wake = now + LONGEST_REST;
        if self.acting {
            self.snapshot.notes.binding = self.dispatcher.is_binding();
            if let Some(rehearsal) = &mut self.rehearsal {
                rehearsal.prepare(&mut self.snapshot, now);
            }
            let mut agenda = decide(&self.snapshot, now, self.rng.random());
            if let Some(rehearsal) = &mut self.rehearsal {
                rehearsal.intercept(&self.snapshot, &mut agenda);
            }
            self.snapshot.notes = agenda.notes;
            agenda.events.into_iter().for_each(|event| self.announcer.tell(event, now));
            let retry = self.dispatcher.dispatch(agenda.tasks, now, &mut self.rng);
            let survey = self.surveyor.tend(&self.snapshot, now, &mut self.rng);
            wake = [agenda.wake, retry, survey].into_iter().flatten().fold(wake, Timestamp::min);
        }
        self.settings.monitor.observe_pass(&self.snapshot, self.role(), now, started.elapsed());
        wake
    }

    fn role(&self) -> Role {
        match (self.settings.dry_run, self.acting) {
            (true, _) => Role::DryRun,
            (false, true) => Role::Leader,
            (false, false) => Role::Standby,
        }
    }

    /// A standby keeps its snapshot warm and does nothing else. What it had in mind as a leader is void once it is
    /// none.
    fn take_office(&mut self, leading: bool, now: Timestamp) {
        if leading && !self.acting && self.snapshot.synced {
            tracing::info!(identity = %self.settings.identity, "leading");
            self.holds.restore(&mut self.snapshot, now);
            let Settings { identity, own_pod, .. } = self.settings.clone();
            self.snapshot.notes = Notes { identity, own_pod, ..Notes::default() };
            self.acting = true;
        } else if !leading && self.acting {
            tracing::warn!(identity = %self.settings.identity, "no longer leading");
            self.dispatcher.abandon();
            self.acting = false;
        }
    }

    async fn wind_down(&mut self) {
        let calls = async {
            while self.dispatcher.is_writing() {
                let finished = self.dispatcher.next().await;
                self.settle(finished);
            }
        };
        if timeout(GRACE, calls).await.is_err() || timeout(GRACE, self.announcer.flush()).await.is_err() {
            tracing::warn!("stopping with calls in flight, which the next leader will repeat");
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::Version;

    use super::*;

    #[test]
    fn only_a_known_node_with_nothing_new_but_its_version_is_a_status_report() {
        let node = |name: &str, version, ready| {
            let meta = Meta { version: Version(version), ..Meta::named(name) };
            Change::Node(Arc::new(Node { meta, ready, ..Node::default() }))
        };
        let mut snapshot = Snapshot::default();
        snapshot.apply(node("known", 1, true), Timestamp::UNIX_EPOCH);

        assert!(is_status_report(&snapshot, &node("known", 2, true)));
        for news in [node("known", 2, false), node("new", 2, true), Change::Synced] {
            assert!(!is_status_report(&snapshot, &news), "{news:?}");
        }
    }
}

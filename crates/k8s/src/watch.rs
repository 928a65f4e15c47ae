//! The watches of every kind, as one stream of changes.

use std::fmt::Debug;

use futures::stream::{self, BoxStream, StreamExt};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tenon_model::Change;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::follow::{Known, News, Sighting, follow};
use crate::mirror::{Mirror, guarded};

/// How many whole objects may wait for the mirror. Past that, the watches wait instead.
const BACKLOG: usize = 32;

/// A cluster can hold many more finished pods than live ones.
pub(crate) const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

type Update = Box<dyn FnOnce(&mut Mirror) + Send>;

/// Everything in the cluster, and then each change. `machines` has the Machines that our own writes have shown.
pub(crate) fn changes(client: &Client, machines: &Known) -> BoxStream<'static, Change> {
    let (sender, receiver) = mpsc::channel(BACKLOG);
    let mut watches = Watches { client: client.clone(), sender, mirror: Mirror::default(), tasks: JoinSet::new() };
    watches.start(UNFINISHED, Known::default(), guarded(Mirror::pod));
    watches.start("", Known::default(), guarded(Mirror::node));
    watches.start("", Known::default(), guarded(Mirror::csi_node));
    watches.start("", Known::default(), guarded(Mirror::daemon_set));
    watches.start("", Known::default(), guarded(Mirror::budget));
    watches.start("", Known::default(), guarded(Mirror::claim));
    watches.start("", Known::default(), guarded(Mirror::volume));
    watches.start("", Known::default(), guarded(Mirror::storage_class));
    // Of these, only the metadata is parsed on the way in.
    watches.start("", Known::default(), Mirror::namespace);
    watches.start("", Known::default(), Mirror::deployment);
    watches.start("", Known::default(), Mirror::provisioner);
    watches.start("", machines.clone(), Mirror::machine);

    let batches = stream::unfold((watches, receiver), async |(mut watches, mut receiver)| {
        let mut updates = Vec::new();
        receiver.recv_many(&mut updates, BACKLOG).await;
        for update in updates {
            update(&mut watches.mirror);
        }
        Some((stream::iter(watches.mirror.take_changes()), (watches, receiver)))
    });
    batches.flatten().boxed()
}

/// A task for each kind, so that parsing takes none of the engine's time. They end when this is dropped.
struct Watches {
    client: Client,
    sender: mpsc::Sender<Update>,
    mirror: Mirror,
    tasks: JoinSet<()>,
}

impl Watches {
    fn start<K>(
        &mut self,
        fields: &'static str,
        known: Known,
        take: impl Fn(&mut Mirror, Sighting<K>) + Copy + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        self.mirror.await_list(K::kind(&()));
        let sender = self.sender.clone();
        self.tasks.spawn(follow(Api::all(self.client.clone()), fields, known, move |news| {
            let update: Update = Box::new(move |mirror| match news {
                News::Of(sighting) => take(mirror, sighting),
                News::Listed => mirror.listed(&K::kind(&())),
                News::Broken => mirror.await_list(K::kind(&())),
            });
            let sender = sender.clone();
            // The receiver goes only together with this task.
            async move { drop(sender.send(update).await) }
        }));
    }
}

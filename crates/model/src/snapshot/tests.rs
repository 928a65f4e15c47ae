use std::sync::Arc;

use jiff::Timestamp;

use crate::{Change, InstanceId, Key, Meta, Node, Pod, Protection, Scheduling, Snapshot, Version, fixture};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn node(uid: &str, version: u64) -> Change {
    let meta = Meta { uid: uid.into(), version: Version(version), ..Meta::named("ip-10-0-0-1") };
    Change::Node(Arc::new(Node { meta, instance: Some(InstanceId(uid.into())), ..Node::default() }))
}

fn pod(uid: &str, scheduling: Scheduling) -> Change {
    Change::Pod(Arc::new(Pod {
        key: Key::new("default", "db-0"),
        uid: uid.into(),
        shape: fixture::pod("db", "cpu=1").into(),
        scheduling,
        created: NOW,
        ready: false,
        deleted_by: None,
        protection: Protection::default(),
    }))
}

fn after(changes: impl IntoIterator<Item = Change>) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for change in changes {
        snapshot.apply(change, NOW);
    }
    snapshot
}

#[test]
fn a_lagging_watch_undoes_no_write() {
    let snapshot =
        after([node("a", 7), node("a", 5), pod("p", Scheduling::Bound("n".into())), pod("p", Scheduling::Queued)]);
    assert_eq!(snapshot.node("ip-10-0-0-1").unwrap().meta.version, Version(7));
    assert_eq!((snapshot.pods.on("n").count(), snapshot.pods.unbound().count()), (1, 0));
}

#[test]
fn a_lagging_watch_brings_back_nothing_that_was_removed() {
    let mut snapshot = after([node("a", 7)]);
    snapshot.tombstone(&Change::NodeRemoved("ip-10-0-0-1".into(), "a".into()), NOW);
    snapshot.apply(node("a", 8), NOW);
    assert_eq!(snapshot.nodes().len(), 0);
}

#[test]
fn a_reused_name_is_another_object() {
    let removal = Change::NodeRemoved("ip-10-0-0-1".into(), "old".into());
    let bound = pod("old", Scheduling::Bound("n".into()));
    let snapshot = after([node("old", 1), node("new", 2), removal, bound, pod("new", Scheduling::Unschedulable)]);
    assert!(snapshot.node_on(&InstanceId("old".into())).is_none());
    assert!(snapshot.node_on(&InstanceId("new".into())).is_some());
    assert_eq!((snapshot.pods.on("n").count(), snapshot.pods.unbound().count()), (0, 1));
}

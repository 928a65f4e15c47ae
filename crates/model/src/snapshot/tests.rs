use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Change, InstanceId, Key, Meta, Name, Node, Pod, Protection, Resource, Scheduling, Snapshot, Version, fixture,
};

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
fn the_totals_follow_a_pod_through_its_life() {
    let totals = |snapshot: &Snapshot| {
        let unschedulable: u32 = snapshot.pods.unschedulable().map(|(_, pods)| pods.count).sum();
        let on_node: i64 = snapshot.pods.requested_on("n").iter().map(|(_, it)| it.get(&Resource::Cpu)).sum();
        (unschedulable, on_node, snapshot.pods.requested().get(&Resource::Cpu))
    };
    let mut snapshot = Snapshot::default();
    for (change, expected) in [
        (pod("old", Scheduling::Queued), (0, 0, 1000)),
        (pod("old", Scheduling::Unschedulable), (1, 0, 1000)),
        (pod("old", Scheduling::Unschedulable), (1, 0, 1000)),
        (pod("new", Scheduling::Unschedulable), (1, 0, 1000)),
        (pod("new", Scheduling::Nominated("n".into())), (0, 0, 1000)),
        (pod("new", Scheduling::Bound("n".into())), (0, 1000, 1000)),
        (pod("new", Scheduling::Bound("n".into())), (0, 1000, 1000)),
        (Change::PodRemoved(Key::new("default", "db-0"), "new".into()), (0, 0, 0)),
    ] {
        snapshot.apply(change.clone(), NOW);
        assert_eq!(totals(&snapshot), expected, "{change:?}");
    }
}

#[test]
fn the_differences_name_each_node_that_has_changed_among_many_that_have_not() {
    let numbered = |index: usize, version| {
        let meta = Meta { version: Version(version), ..Meta::named(format!("node-{index:04}")) };
        Change::Node(Arc::new(Node { meta, ..Node::default() }))
    };
    let earlier = after((0..2000).step_by(2).map(|index| numbered(index, 1)));
    for step in [1, 7, 333, 1999] {
        let (mut later, changed) = (earlier.clone(), (step / 2..2000).step_by(step));
        for index in changed.clone() {
            let removal = Change::NodeRemoved(format!("node-{index:04}").into(), Name::default());
            later.apply(if index % 4 == 0 { removal } else { numbered(index, 2) }, NOW);
        }
        let found = later.differences_from(&earlier).nodes.into_iter().map(ToString::to_string);
        assert!(found.eq(changed.map(|index| format!("node-{index:04}"))), "one in {step}");
    }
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

//! What the events in the interruption queue say.

use jiff::Timestamp;
use serde_json::Value;
use tenon_model::{InstanceId, NoticeKind};

/// What an EventBridge event says of which instances. `None` if it is no event, or one of ours that lacks a part.
pub(crate) fn read(body: &str) -> Option<Vec<(InstanceId, NoticeKind)>> {
    let event: Value = serde_json::from_str(body).ok()?;
    let detail = &event["detail"];
    let kind = match (event["source"].as_str()?, event["detail-type"].as_str()?) {
        ("aws.ec2", "EC2 Spot Instance Interruption Warning") => NoticeKind::SpotInterruption,
        ("aws.ec2", "EC2 Instance Rebalance Recommendation") => NoticeKind::Rebalance,
        ("aws.ec2", "EC2 Instance State-change Notification")
            if matches!(detail["state"].as_str()?, "stopping" | "stopped" | "shutting-down" | "terminated") =>
        {
            NoticeKind::Stopping
        }
        ("aws.health", "AWS Health Event") => return scheduled_changes(detail),
        _ => return Some(Vec::new()),
    };
    Some(vec![(instance_id(&detail["instance-id"])?, kind)])
}

/// When an EventBridge event happened.
pub(crate) fn time(body: &str) -> Option<Timestamp> {
    serde_json::from_str::<Value>(body).ok()?["time"].as_str()?.parse().ok()
}

/// The instances for which an event of AWS Health announces a change.
fn scheduled_changes(detail: &Value) -> Option<Vec<(InstanceId, NoticeKind)>> {
    let subject = (detail["service"].as_str()?, detail["eventTypeCategory"].as_str()?);
    // AWS Health announces a change once more when it is over or called off.
    if subject != ("EC2", "scheduledChange") || detail["statusCode"] == "closed" {
        return Some(Vec::new());
    }
    let open = Vec::from_iter(detail["affectedEntities"].as_array()?.iter().filter(|it| it["status"] != "RESOLVED"));
    let ids = open.iter().filter_map(|entity| instance_id(&entity["entityValue"]));
    let notices = Vec::from_iter(ids.map(|id| (id, NoticeKind::ScheduledChange)));
    // One entity without an ID must not cost the others their notice.
    (open.is_empty() || !notices.is_empty()).then_some(notices)
}

fn instance_id(value: &Value) -> Option<InstanceId> {
    value.as_str().filter(|id| !id.is_empty()).map(|id| InstanceId(id.into()))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    use serde_json::json;

    use super::*;

    const SPOT: &str = "EC2 Spot Instance Interruption Warning";
    const REBALANCE: &str = "EC2 Instance Rebalance Recommendation";
    const STATE: &str = "EC2 Instance State-change Notification";
    const MISTAKES: &str = r#"null 7 -1 1e400 true [] {} [[7]] "" "\ud800" " \ , : { ] é"#;

    fn event(source: &str, kind: &str, detail: &Value) -> Value {
        json!({"source": source, "detail-type": kind, "detail": detail})
    }

    fn health(category: &str, status: &str, entities: &Value) -> Value {
        let detail = json!({
            "service": "EC2", "eventTypeCategory": category, "statusCode": status, "affectedEntities": entities,
        });
        event("aws.health", "AWS Health Event", &detail)
    }

    #[test]
    fn an_event_says_when_it_happened() {
        let times = [r#"{"time": "1970-01-01T00:01:00Z"}"#, r#"{"time": 60}"#, "{"].map(time);
        assert_eq!(times, [Timestamp::from_second(60).ok(), None, None]);
    }

    /// An event of each kind, about the instance `i-1`.
    fn samples() -> [(Value, NoticeKind); 4] {
        let detail = json!({"instance-id": "i-1", "state": "shutting-down"});
        let entities = json!([{"entityValue": "i-1"}, {"entityValue": "i-2", "status": "RESOLVED"}]);
        [
            (event("aws.ec2", SPOT, &detail), NoticeKind::SpotInterruption),
            (event("aws.ec2", REBALANCE, &detail), NoticeKind::Rebalance),
            (event("aws.ec2", STATE, &detail), NoticeKind::Stopping),
            (health("scheduledChange", "upcoming", &entities), NoticeKind::ScheduledChange),
        ]
    }

    fn about_the_instance(kind: NoticeKind) -> Option<Vec<(InstanceId, NoticeKind)>> {
        Some(vec![(InstanceId("i-1".into()), kind)])
    }

    /// Compact JSON with one to three tokens replaced by values of another type, or by stray syntax.
    fn damaged(text: &str) -> impl Strategy<Value = String> {
        let is_mark = |c: char| "{}[]:,".contains(c);
        let pieces = text.split_inclusive(is_mark).map(|piece| piece.split_at(piece.len() - 1));
        let tokens = Vec::from_iter(pieces.flat_map(<[&str; 2]>::from).filter(|token| !token.is_empty()));
        let edit = (0..tokens.len(), select(Vec::from_iter(MISTAKES.split(' '))));
        vec(edit, 1..=3).prop_map(move |edits| {
            let mut tokens = tokens.clone();
            for (at, mistake) in edits {
                tokens[at] = mistake;
            }
            tokens.concat()
        })
    }

    #[test]
    fn all_four_kinds_of_event_are_read() {
        for (event, kind) in samples() {
            assert_eq!(read(&event.to_string()), about_the_instance(kind));
        }
    }

    #[test]
    fn harmless_and_foreign_events_say_nothing() {
        let (detail, entities) = (json!({"instance-id": "i-1", "state": "running"}), json!([{"entityValue": "i-1"}]));
        let events = [
            event("aws.ec2", STATE, &detail),
            event("com.example", SPOT, &detail),
            health("issue", "open", &entities),
            health("scheduledChange", "closed", &entities),
            health("scheduledChange", "upcoming", &json!([{"entityValue": "i-1", "status": "RESOLVED"}])),
        ];
        assert_eq!(events.map(|event| read(&event.to_string())), [const { Some(Vec::new()) }; 5]);
    }

    #[test]
    fn what_is_no_event_is_unreadable() {
        assert_eq!(["", "hello", "[]", "null", "{}", &"[".repeat(100_000)].map(read), [const { None }; 6]);
    }

    #[test]
    fn an_event_of_ours_that_lacks_a_part_is_unreadable() {
        let events = [
            event("aws.ec2", SPOT, &json!({"instance-id": 7})),
            event("aws.ec2", SPOT, &json!({"instance-id": ""})),
            event("aws.health", "AWS Health Event", &Value::Null),
            health("scheduledChange", "upcoming", &json!([{"entityValue": 7}])),
        ];
        assert_eq!(events.map(|event| read(&event.to_string())), [const { None }; 4]);
    }

    #[test]
    fn an_entity_without_an_id_costs_the_others_nothing() {
        let event = health("scheduledChange", "upcoming", &json!([{}, {"entityValue": "i-1"}]));
        assert_eq!(read(&event.to_string()), about_the_instance(NoticeKind::ScheduledChange));
    }

    #[test]
    fn a_damaged_event_is_unreadable_or_says_only_what_it_holds() {
        let (unreadable, heeded) = (Cell::new(false), Cell::new(false));
        for (event, kind) in samples() {
            let config =
                Config { cases: 2000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
            let result = TestRunner::new(config).run(&damaged(&event.to_string()), |mutant| {
                let Some(notices) = read(&mutant) else {
                    unreadable.set(true);
                    return Ok(());
                };
                // Only text in the place of a word that sorts events can make one foreign or harmless.
                prop_assert!(!notices.is_empty() || mutant.contains(r#":"""#), "it is passed over in silence");
                for (InstanceId(id), found) in notices {
                    prop_assert!(found == kind && ["i-1", "i-2"].contains(&id.as_str()), "it names {id}");
                    heeded.set(true);
                }
                Ok(())
            });
            result.unwrap_or_else(|failure| panic!("{failure}"));
        }
        assert!(unreadable.get() && heeded.get());
    }
}

//! `triage snapshots`.

use std::collections::BTreeSet;

use serde_json::json;

use super::{APPLY, run};
use crate::assert_has;
use crate::support::aws::Aws;
use crate::support::aws::estate::{Estate, managed, tags};
use crate::support::{Recording, Triage, eventually};

#[test]
fn nine_thousand_are_listed_by_the_page_and_each_is_checked() {
    let aws = Aws::having(|it| it.retired_pipeline("a", 4704).guarded("a"));
    let plan =
        run(&aws, "snapshots").exits(3).says("Of 9,408 snapshots, 11 are kept and 9,397 would be deleted");
    let cohort = &plan.json["details"]["cohorts"][0];
    assert_eq!(
        (&cohort["cadence_seconds"], &cohort["growing"], plan.steps().len()),
        (&json!(7200), &json!(false), 20)
    );
    // The SDK sends a call again if a busy machine drops its connection.
    let distinct = |name: &str| {
        let calls = aws.calls().into_iter().filter(|call| call.name.starts_with(name));
        calls.map(|call| (call.name, call.form)).collect::<BTreeSet<_>>().len()
    };
    let asked = distinct("DescribeSnapshotAttribute");
    assert_eq!((distinct("DescribeSnapshots"), asked, distinct("") - asked), (10, 9398, 20));
}

#[test]
fn each_guard_keeps_its_snapshot_and_the_rest_is_deleted() {
    for name in ["a", "e7"] {
        let aws = Aws::having(|it| {
            it.retired_pipeline(name, 14).guarded(name).snapshot("snap-x1", "vol-ffffffff", 9000).snapshot(
                "snap-x2",
                "vol-ffffffff",
                8000,
            );
            it.volume("vol-1", "in-use")
                .volume("vol-2", "in-use")
                .volume("vol-3", "available")
                .snapshot("snap-y1", "vol-3", 9000)
                .snapshot("snap-y2", "vol-3", 1);
            it.snapshot("snap-z1", "vol-moved", 50).snapshot("snap-z2", "vol-moved", 40)
        });
        assert_eq!(run(&aws, "snapshots --apply --yes").exits(3).steps_that_are("skipped").len(), 2);
        let report = run(&aws, &format!("snapshots --rate 1000 --batch 5 {APPLY}")).exits(0);
        let kept = report.json["details"]["kept"].as_array().unwrap();
        let guard = |id: &String| {
            kept.iter().find(|it| it["object"]["name"] == *id).unwrap()["guard"].as_str().unwrap()
        };
        assert_eq!(
            Vec::from_iter(aws.has("DescribeSnapshots").iter().map(guard)).join(" "),
            "image image launch-template launch-configuration shared locked backup dlm retention newest newest copy copy volume volume young newest"
        );
        assert_eq!((aws.sent("DeleteSnapshot", "").len(), report.steps().len()), (17, 4));
        assert_eq!(run(&aws, "snapshots").exits(0).steps(), [""; 0]);
    }
}

#[test]
fn a_guard_that_is_throttled_or_denied_makes_nothing_look_orphaned() {
    let denied = [
        "DescribeVolumes",
        "DescribeImages",
        "DescribeLaunchTemplateV",
        "DescribeLaunchConf",
        "DescribeLocked",
        "DescribeSnapshotAttribute",
    ];
    for (call, error) in denied
        .map(|it| (it, "UnauthorizedOperation"))
        .into_iter()
        .chain([("DescribeVolumes", "RequestLimitExceeded")])
    {
        let aws =
            Aws::having(|it| it.retired_pipeline("a", 14).guarded("a")).failing(call, error, usize::MAX);
        let report = run(&aws, &format!("snapshots {APPLY}")).exits(4);
        assert_eq!((report.findings("fault"), aws.sent("DeleteSnapshot", "").len()), (vec![], 0), "{call}");
        assert_has!(report.blind_spots()[0], call);
    }
}

#[test]
fn throttling_is_ridden_out_and_the_limit_takes_the_oldest() {
    let aws = Aws::having(|it| it.retired_pipeline("a", 5))
        .failing("DescribeVolumes", "RequestLimitExceeded", 1)
        .failing("DeleteSnapshot", "RequestLimitExceeded", 1);
    run(&aws, &format!("snapshots --limit 2 {APPLY}")).exits(3);
    assert_eq!(aws.sent("DeleteSnapshot", "SnapshotId"), ["snap-a100000", "snap-a100000", "snap-a100001"]);
}

#[test]
fn a_killed_run_resumes_and_repeats_no_call() {
    for command in ["snapshots --rate 20 --batch 25 --apply", "apply plan.json"] {
        let aws = Aws::having(|it| it.retired_pipeline("a", 31));
        let triage = Triage::offline().with_aws(&aws);
        triage.run("snapshots --rate 20 --batch 25 --save-plan plan.json").exits(3);
        let command = format!("{command} --yes --allow-destructive --hold 0");
        let mut child = triage
            .command(&command)
            .stderr(std::process::Stdio::null())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        eventually("it has begun", || aws.sent("DeleteSnapshot", "").len() > 2);
        child.kill().unwrap();
        child.wait().unwrap();
        let intent = triage.last_journal().into_iter().find(|it| it["record"] == "aws_intent").unwrap();
        assert_eq!(intent["prior"][0]["id"], "snap-a100000");

        triage.run(&command).exits(0);
        let mut sent = aws.sent("DeleteSnapshot", "SnapshotId");
        assert_eq!((sent.len(), aws.has("DescribeSnapshots").len()), (60, 2));
        sent.sort();
        sent.dedup();
        assert_eq!(sent.len(), 60);
        triage.run("undo").exits(0).says("Recycle Bin");
    }
}

#[test]
fn what_becomes_needed_while_the_operator_reads_stops_its_batch() {
    let aws = Aws::having(|it| it.retired_pipeline("a", 4));
    let triage = Triage::offline().with_aws(&aws);
    let mut terminal = triage.at_terminal("snapshots --apply");
    terminal.exp_string("(q)uit").unwrap();
    terminal.send_line("a").unwrap();
    terminal.exp_string("Type vol-a1 to go on").unwrap();
    aws.change(|it| it.image("ami-new", "pending", "snap-a100002"));
    terminal.send_line("vol-a1").unwrap();
    assert_has!(terminal.exp_eof().unwrap(), "ami-new");
    assert_eq!(aws.sent("DeleteSnapshot", ""), [""; 0]);
}

#[test]
fn a_read_only_account_and_an_ambiguous_age_are_refused() {
    let aws = Aws::having(|it| it.retired_pipeline("a", 4));
    let triage = Triage::offline().with_aws(&aws);
    triage.write("site.toml", "version = 1\n[read-only]\naccounts = ['111122223333']\n");
    triage.run(&format!("snapshots --config site.toml {APPLY}")).exits(2).complains("read-only");
    triage.run("snapshots --older-than 6m").exits(2).complains("90d");
}

#[test]
fn a_live_volume_that_is_never_pruned_is_a_warning() {
    let aws = Aws::having(|it| {
        (0..300).for_each(|day| _ = it.snapshot(&format!("snap-{day}"), "vol-1", day * 24));
        it.volume("vol-1", "in-use")
    });
    assert_eq!(run(&aws, "snapshots").exits(0).findings("warning"), ["unpruned:vol-1"]);
}

#[test]
fn a_batch_that_fails_says_how_far_it_got() {
    let aws = Aws::having(|it| it.retired_pipeline("a", 40));
    let triage = Triage::offline().with_aws(&aws);
    let mut command = triage.command(&format!("snapshots {APPLY}"));
    let running = std::thread::spawn(move || command.output().unwrap());
    eventually("it has begun", || aws.sent("DeleteSnapshot", "").len() > 1);
    let aws = aws.failing("DeleteSnapshot", "UnauthorizedOperation", 1);
    let outcome = crate::support::Outcome::from(running.join().unwrap()).exits(5);
    outcome.complains(&format!(
        "the first {} of 39 requests succeeded",
        80 - aws.has("DescribeSnapshots").len()
    ));
}

type Change = fn(&mut Estate) -> &mut Estate;

/// Each gives the oldest snapshot of a retired pipeline to something that a plain listing does not show.
const UNSEEN_HOLDERS: [(Change, &str); 4] = [
    (
        |estate| estate.volume("vol-a1", "in-use").put("DescribeVolumes", "vol-a1", managed(true)),
        "its volume exists",
    ),
    (
        |estate| {
            let data = json!({"blockDeviceMappingSet": [{"ebs": {"snapshotId": "snap-a100000"}}]});
            for call in ["DescribeLaunchTemplates", "DescribeLaunchTemplateVersions"] {
                let fields = json!({"launchTemplateId": "lt-1", "launchTemplateName": "auto", "launchTemplateData": data});
                estate.put(call, "lt-1", fields).put(call, "lt-1", managed(true));
            }
            estate
        },
        "launch template auto",
    ),
    (
        |estate| {
            let description = json!({"description": "Created by CreateImage(i-0a) for ami-0b1"});
            estate.put("DescribeSnapshots", "snap-a100000", description);
            estate.put("ListImagesInRecycleBin", "ami-0b1", json!({"imageId": "ami-0b1"}))
        },
        "ami-0b1 is in the Recycle Bin",
    ),
    (
        |estate| {
            estate.put(
                "DescribeSnapshots",
                "snap-a100000",
                tags(&[("AWSElasticDisasterRecoveryManaged", "")]),
            )
        },
        "Elastic Disaster Recovery manages it",
    ),
];

#[test]
fn what_is_hidden_or_managed_keeps_its_snapshot_in_the_plan_and_at_apply() {
    for (hold, words) in UNSEEN_HOLDERS {
        let aws = Aws::having(|estate| estate.retired_pipeline("a", 2));
        let triage = Triage::offline().with_aws(&aws);
        triage.run("snapshots --save-plan plan.json").exits(3);
        aws.change(hold);
        triage.run("apply plan.json --yes --allow-destructive --hold 0").exits(5).complains(words);
        assert_has!(run(&aws, &format!("snapshots {APPLY}")).exits(0).left_alone("snap-a100000"), words);
        assert_eq!(aws.sent("DeleteSnapshot", "SnapshotId"), ["snap-a200000"]);
    }
}

#[test]
fn a_services_mark_keeps_a_snapshot_and_a_look_alike_does_not() {
    for (fields, is_kept) in [
        (tags(&[("AWSRDSCustom", "custom-oracle")]), true),
        (tags(&[("CreatedBy", "EC2 Fast Launch")]), true),
        (tags(&[("eks:eks-cluster-name", "prod")]), true),
        (tags(&[("aws:some-new-service:id", "1")]), true),
        (json!({"description": "Daily, of gateway sgw-12A3456B"}), true),
        (tags(&[("CreatedBy", "the EC2 team"), ("aws-account", "prod")]), false),
        (json!({"description": "Created by CreateImage(i-0a) for ami-0dead"}), false),
    ] {
        let aws = Aws::having(|estate| {
            estate.retired_pipeline("a", 2).put("DescribeSnapshots", "snap-a100000", fields)
        });
        assert_eq!(run(&aws, "snapshots").steps().contains(&"orphans:vol-a1"), !is_kept);
    }
}

#[test]
fn a_recycle_bin_that_cannot_be_read_keeps_only_what_was_made_for_an_image() {
    let aws = Aws::having(|estate| {
        let description = json!({"description": "Created by CreateImage(i-0a) for ami-0b1"});
        estate.retired_pipeline("a", 2).put("DescribeSnapshots", "snap-a100000", description)
    });
    let aws = aws.failing("ListImagesInRecycleBin", "UnauthorizedOperation", usize::MAX);
    assert_has!(run(&aws, &format!("snapshots {APPLY}")).exits(4).blind_spots(), "ListImagesInRecycleBin");
    assert_eq!(aws.sent("DeleteSnapshot", "SnapshotId"), ["snap-a200000"]);
}

#[test]
fn nothing_is_deleted_in_an_account_that_sts_did_not_name() {
    let aws = Aws::having(|estate| estate.retired_pipeline("a", 2)).failing(
        "GetCallerIdentity",
        "AccessDenied",
        usize::MAX,
    );
    run(&aws, &format!("snapshots {APPLY}")).exits(5).says("STS did not say which account");
    assert_eq!(aws.sent("DeleteSnapshot", ""), [""; 0]);
}

#[test]
fn a_region_with_a_tool_whose_references_cannot_be_read_is_asked_about() {
    let decision = |list: &str, tags: serde_json::Value| {
        let mut recording = Recording::of("snapshots");
        for read in recording.snapshot["reads"].as_array_mut().unwrap() {
            if let Some(all) = read.pointer_mut(&format!("/answer/aws/{list}")) {
                // The last snapshot is the newest of its volume, and is kept whatever its tags.
                all.as_array_mut().unwrap().last_mut().unwrap()["tags"] = tags.clone();
            }
        }
        recording.diagnose("").exits(3).json["steps"][0]["decision"].clone()
    };
    assert_has!(decision("volumes", json!({"karpenter.k8s.aws/ec2nodeclass": "default"})), "EC2NodeClass");
    assert_has!(decision("snapshots", json!({"CreatedBy": "EC2 Image Builder"})), "a recipe may name");
    assert!(decision("volumes", json!({"team": "karpenter"})).is_null());
}

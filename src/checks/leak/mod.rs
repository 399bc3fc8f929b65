//! Configuration that reads what it should not, and Secrets that reach the logs.

mod argo;
mod exposure;
mod values;

use serde_json::{Value, json};
use values::Traversal;

use super::draft::answer_for;
use super::managers::{argo_application, is_called, to_last};
use super::repair::{Basis, Motive, Repair};
use super::scene::Case;
use super::{Scene, mend};
use crate::error::Result;
use crate::plan::{Change, Condition, Finding, LeakSearch, Path, Plan, Risk, Severity, Step, Work};
use crate::systems::kubernetes::kinds::SECRET;
use crate::systems::kubernetes::leaks::Sighting;
use crate::systems::kubernetes::{Json, Object, container, env, references, selector, service};
use crate::words::{count, excerpt, join, sample};

/// A faulty value with its step.
struct Source<'a> {
    id: String,
    object: &'a Object,
    written: Option<jiff::Timestamp>,
}

pub fn check(scene: &Scene, search: &LeakSearch, repairs: &[String]) -> Result<Plan> {
    let (view, mut plan) = (scene.view, Plan { in_order: true, ..Plan::default() });
    // Reading them is what keeps their values out of the output. The search says which it could not read.
    for home in search.secrets_from.iter().chain([&search.namespace]) {
        view.optionally(|| view.list(SECRET, home));
    }
    let traversals = values::all(scene);
    let leaks = if view.is_scan() && traversals.is_empty() { None } else { view.leaks(search) };
    let sightings = leaks.map_or(&[][..], |it| &it.sightings);
    let of = |case: &Case| {
        Vec::from_iter(
            sightings.iter().filter(|it| case.workload.pods.iter().any(|pod| pod.name() == it.pod)),
        )
    };

    let mut sources = applications(scene, &mut plan, repairs)?;
    for found in traversals {
        let is_telling =
            crate::words::pattern!("(?i)repo|git|source|chart|values|config|secret|cred|vault|token");
        let leaks = (is_telling.is_match(found.name) || is_telling.is_match(found.value))
            && scene.cases.iter().any(|case| holds(case, found.object) && !of(case).is_empty());
        sources.extend(value(scene, &mut plan, &found, leaks, repairs)?);
    }
    let is_behind =
        |source: &&Source| scene.cases.iter().any(|case| holds(case, source.object) && !of(case).is_empty());
    let rotate = exposure::report(
        scene,
        &mut plan,
        sightings,
        sources.iter().filter(is_behind).filter_map(|it| it.written).min(),
    );
    for case in &scene.cases {
        let own: Vec<&Source> = sources.iter().filter(|it| holds(case, it.object)).collect();
        workload(scene, &mut plan, search, case, &of(case), &own);
    }
    let last = plan.steps.iter_mut().rfind(|it| !matches!(it.work, Work::Manual(_)));
    last.into_iter().for_each(|step| {
        step.to_last.extend(
            (!rotate.is_empty())
                .then(|| format!("Then rotate {}: copies of the logs still have it.", join(&rotate, ", "))),
        )
    });
    plan.findings.sort_by_key(|it| it.severity);
    if let Some(leaks) = leaks {
        plan.details.insert(
            "searched".into(),
            json!({"logs": leaks.logs, "values": leaks.values, "secrets_from": search.secrets_from}),
        );
        let searched =
            format!("{} searched for {}", count(leaks.logs, "log"), count(leaks.values, "secret value"));
        plan.summary = Some(format!(
            "{searched}: {}.",
            if rotate.is_empty() && !sightings.is_empty() {
                "none is there, but something else reads like a credential".into()
            } else if rotate.is_empty() && leaks.values == 0 {
                "none is known, and nothing has the form of a credential".into()
            } else if rotate.is_empty() {
                "none is there".into()
            } else {
                format!("{} must be rotated", rotate.len())
            }
        ));
    }
    Ok(plan)
}

/// The other namespaces whose Services the traversals go to, and whose Secrets they may read.
pub fn reached(scene: &Scene) -> Vec<String> {
    let home = |found: &Traversal| {
        let host = crate::words::pattern!(r"^(?:[\w+]+://)?(?:[^/@]*@)?([^/:]+)").captures(found.stem)?;
        let service = scene.view.optionally(|| service::named(scene.view, scene.namespace, &host[1]))?;
        service.namespace().filter(|it| *it != scene.namespace).map(str::to_owned)
    };
    std::collections::BTreeSet::from_iter(values::all(scene).iter().filter_map(home)).into_iter().collect()
}

/// Whether the workload's Pods have a value from the object.
fn holds(case: &Case, source: &Object) -> bool {
    let top = case.workload.top;
    top.uid() == source.uid()
        || references::of(case.workload.spec()).iter().any(|it| it.is_to(source))
        || (source.kind.name == "Application"
            && argo_application(top).is_some_and(|name| is_called(source, name)))
}

fn written(object: &Object, keys: &[&str]) -> Option<jiff::Timestamp> {
    object.managers_of(&Path::new(keys)).first()?.time("time")
}

fn applications<'a>(scene: &Scene<'a>, plan: &mut Plan, repairs: &[String]) -> Result<Vec<Source<'a>>> {
    let (all, mut sources) = (argo::applications(scene), Vec::new());
    for &application in &all {
        let escapes = argo::escapes(application);
        if escapes.is_empty() {
            if argo::sources(application)
                .iter()
                .any(|it| it.strings("helm.valueFiles").iter().any(|file| file.contains("../")))
            {
                plan.leave_alone(application.reference(), "its ../ stays inside the repository");
            }
            continue;
        }
        let finding = Finding::fault(
            "source",
            application.reference(),
            format!("{application} reads from outside its repository"),
        )
        .evidence(escapes.iter().map(|it| format!("{}: {}", it.field, excerpt(it.value))));
        let keys: &[&str] = if application.has("spec.sources") {
            &["spec", "sources"]
        } else {
            &["spec", "source", "helm", "valueFiles"]
        };
        let work = if escapes.iter().all(|it| it.field == "valueFiles") {
            let mut kept = Path::new(keys).get(application).clone();
            let prune = |files: &mut Value| {
                files
                    .as_array_mut()
                    .into_iter()
                    .for_each(|all| all.retain(|file| escapes.iter().all(|it| *file != it.value)))
            };
            match application.has("spec.sources") {
                true => kept
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it.pointer_mut("/helm/valueFiles"))
                    .for_each(prune),
                false => prune(&mut kept),
            }
            let change = Change::new(Risk::Reversible, [application.patch([application.edit(keys, kept)])])
                .notes(["Its next sync renders the chart without those values.".to_owned()]);
            // Nothing shows that the chart can do without them.
            Repair::new(Motive::Failure, "Can the chart do without them?")
                .option("remove", "Remove those value files", change, Basis::Guess)
                .flag(format!("--repair {}=remove", application.name()))
                .answer(answer_for(repairs, application.name()).filter(|answer| *answer != "cut"))?
                .decide()
        } else {
            Work::Manual(
                "Point it at the repository and folder that are meant, and find out who changed it.".into(),
            )
        };
        let step =
            Step::new("", application.reference(), format!("Keep {application} inside its repository"), work);
        let id = plan.repair(finding, step.lasting(to_last(application, keys, "make the same change")));
        sources.push(Source { id, object: application, written: written(application, keys) });
    }
    let servers =
        if all.is_empty() { scene.view.optionally(|| argo::servers(scene)) } else { argo::servers(scene) };
    let matters = if scene.view.is_scan() { !sources.is_empty() } else { !all.is_empty() };
    if matters && servers.iter().all(|(_, version)| version.is_none()) {
        scene.view.cannot_see(
            "tell the version of Argo CD".into(),
            "no argocd-repo-server Deployment has an image with a version in its tag".into(),
        );
    }
    for (server, version) in
        servers.into_iter().filter_map(|(server, it)| Some((server, it.filter(|(_, is_open)| *is_open)?.0)))
    {
        let advice =
            "Upgrade Argo CD. 2.1.9, 2.2.4 and 2.3.0 have the first fix, and later ones close related holes.";
        let finding = Finding::warning("cve", server.reference(), format!("Argo CD {version} is open to CVE-2022-24348"))
            .evidence(["a chart's value files can be any file on the repo-server, also by a symlink in Git, which cannot be seen from here".to_owned()]);
        if sources.is_empty() {
            plan.find(finding.advice(advice));
        } else {
            plan.repair(
                Finding { severity: Severity::Fault, ..finding },
                Step::new("", server.reference(), "Upgrade Argo CD", Work::Manual(advice.into())),
            );
        }
    }
    Ok(sources)
}

/// A traversal is a fault if a Pod that has it `leaks`, or if the operator says how to repair it.
fn value<'a>(
    scene: &Scene<'a>,
    plan: &mut Plan,
    found: &Traversal<'a>,
    leaks: bool,
    repairs: &[String],
) -> Result<Option<Source<'a>>> {
    let Traversal { object, name, stem, .. } = *found;
    if let Some(mark) = scene.site.canary.mark(object) {
        plan.leave_alone(
            object.reference(),
            format!("it has a traversal, and is marked {mark}: it may be meant to be wrong"),
        );
        return Ok(None);
    }
    let (keys, answer) = (Vec::from_iter(found.keys.iter().map(String::as_str)), answer_for(repairs, name));
    let finding = Finding::fault(
        "traversal",
        object.reference(),
        format!("{name} in {object} is a URL that climbs out of its path"),
    )
    .evidence([excerpt(found.value), format!("written by {}", object.last_writer(&Path::new(&keys)))]);
    let is_named = repairs.iter().any(|it| it.starts_with(&format!("{name}=")));
    if !leaks && !is_named {
        let advice =
            format!("Nothing ties it to a leak. If it is not meant, `--repair {name}=cut` plans the repair.");
        plan.find(Finding { severity: Severity::Warning, ..finding }.advice(advice));
        return Ok(None);
    }
    let set = |to: Value| Change::new(Risk::Reversible, [object.patch([object.edit(&keys, to)])]);
    let needs_key = |case: &Case| {
        references::of(case.workload.spec())
            .iter()
            .any(|it| it.is_to(object) && !it.optional && it.keys.iter().any(|(key, _)| *key == name))
    };
    // What was meant cannot be told from what was written.
    let mut repair = Repair::new(Motive::Failure, format!("What should {name} be?"))
        .flag(format!("--repair {name}=HOW"))
        .option("cut", format!("Cut it to {stem}"), set(json!(stem)), Basis::Guess);
    if keys[0] == "data" && !scene.cases.iter().any(needs_key) {
        repair = repair.option("remove", "Remove the key", set(Value::Null), Basis::Guess);
    }
    let work = match object.is("immutable") {
        true => Work::Manual(format!("{object} is immutable, so create it again without the traversal.")),
        false => repair.answer(answer)?.decide(),
    };
    let step = Step::new("", object.reference(), format!("Correct {name} in {object}"), work)
        .lasting(to_last(object, &keys, "make the same change"));
    Ok(Some(Source { id: plan.repair(finding, step), object, written: written(object, &keys) }))
}

/// The variables in which a running Pod still has a traversal that its configuration has lost.
fn stale(scene: &Scene, case: &Case, sightings: &[&Sighting]) -> Vec<String> {
    let stale_in = |sighting: &&Sighting| {
        let pod = case.workload.active_pods().find(|it| it.name() == sighting.pod)?;
        let each = container::all(pod.at("spec")).find(|it| it["name"] == *sighting.container)?;
        let running =
            scene.view.optionally(|| scene.view.environment(pod, &sighting.container, Vec::new()))?;
        let configured = env::values(scene.view, scene.namespace, each);
        let is_stale = |(name, value): &(&String, &String)| {
            values::traversal(value).is_some() && configured.get(*name) != Some(value)
        };
        Some(running.values.iter().filter(is_stale).map(|(name, _)| name.clone()).collect::<Vec<_>>())
    };
    sightings.iter().take(2).filter_map(stale_in).find(|names| !names.is_empty()).unwrap_or_default()
}

fn workload(
    scene: &Scene,
    plan: &mut Plan,
    search: &LeakSearch,
    case: &Case,
    sightings: &[&Sighting],
    sources: &[&Source],
) {
    let (top, id) = (case.workload.top, &case.workload.id);
    let stale = if sources.is_empty() { stale(scene, case, sightings) } else { Vec::new() };
    let mut holders = sightings.iter().filter_map(|sighting| sighting.secret.as_ref());
    let is_a_secrets = holders.any(|(holder, _)| holder.kind == SECRET.name);
    let is_sure = sightings.iter().any(|sighting| sighting.secret.is_some() || !sighting.encoded);
    let has_cause = !sources.is_empty() || !stale.is_empty();
    let mut step_id = format!("restart:{}", id.name);
    if !sightings.is_empty() {
        // The journal keeps the logs that were read, and a restart would lose them.
        for sighting in sightings {
            let pod = case.workload.pods.iter().find(|it| it.name() == sighting.pod);
            pod.into_iter().for_each(|pod| {
                _ = scene.view.optionally(|| scene.view.log(pod, &sighting.container, sighting.previous))
            });
        }
        let severity = if is_sure || has_cause { Severity::Fault } else { Severity::Warning };
        let mut finding = Finding::new(
            severity,
            "leak",
            id.clone(),
            format!(
                "{id} logs {}",
                if is_a_secrets { "the value of a Secret" } else { "what looks like a credential" }
            ),
        )
        .evidence(exposure::evidence(sightings))
        .evidence((!stale.is_empty()).then(|| {
            format!(
                "its Pods still have a traversal in {}, which its configuration no longer has",
                sample(&stale)
            )
        }));
        finding.advice = sightings.iter().all(|sighting| sighting.secret.is_none()).then(|| "It matches no Secret that was read. `--secrets-from NAMESPACE` reads those of another namespace.".into());
        step_id = plan.find(finding);
        sources.iter().for_each(|source| plan.blocks(&source.id, &step_id));
    }
    if !has_cause && is_sure {
        let advice = "Nothing in its configuration explains it. Stop the program from logging the value, replace its Pods, and then rotate.";
        plan.steps.push(Step {
            id: step_id,
            ..Step::new("", id.clone(), format!("Stop {id} from logging it"), Work::Manual(advice.into()))
        });
        return;
    } else if !has_cause
        || case.workload.active_pods().next().is_none()
        || (sightings.is_empty() && sources.iter().all(|it| it.object.kind.name == "Application"))
    {
        return;
    }
    let by_hand = || {
        Work::Manual(format!("{id} does not replace its Pods by itself. Delete them, and run this again."))
    };
    let work = mend::restart(scene.view, top).map_or_else(by_hand, |change| {
        let labels =
            Some(selector::to_query(&top.map("spec.selector.matchLabels"))).filter(|it| !it.is_empty());
        let gone = case.workload.active_pods().map(|it| it.gone());
        let checks = [Condition::RolledOut(top.address())].into_iter().chain(gone);
        let change =
            change.verify(checks.chain([Condition::Sealed(LeakSearch { labels, ..search.clone() })]));
        // With a source, it follows a step that only the operator can settle.
        let motive = if is_sure || !sources.is_empty() {
            Motive::Failure
        } else {
            Motive::Unproven("What it logs matches no Secret that was read.".into())
        };
        Repair::only(motive, change, Basis::Reference).decide()
    });
    let why = "A running Pod keeps the variables that it started with.".to_owned();
    let step = Step::new("", id.clone(), format!("Restart {id}, and search its new logs"), work).why([why]);
    plan.steps.push(Step { id: step_id, after: sources.iter().map(|it| it.id.clone()).collect(), ..step });
}

//! A worker that runs in a cluster.

use serde_json::{Value, json};

use super::signs::Signs;
use super::{Cause, Program, Setting, address, folder, is_named_like_a_worker, skew_advice};
use crate::checks::managers::to_last;
use crate::checks::repair::{Basis, Motive, Repair};
use crate::checks::{Scene, calls};
use crate::plan::{Change, Condition, Plan, Risk, Work, unused_name};
use crate::systems::kubernetes::kinds::{DAEMON_SET, DEPLOYMENT, SECRET, STATEFUL_SET};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Json, Object, container, env, leaks, references, service, webhook};
use crate::words::{join, pattern, quote};

/// This many Pods show whether a workload is a worker. Of one that is, all are read.
const PODS_SAMPLED: usize = 5;
const LATELY: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);
const USUAL_IMAGE: &str = "busybox:1.37";

pub struct Options<'a> {
    pub worker: Option<&'a Object>,
    pub wait_image: Option<&'a str>,
    pub variable: Option<&'a str>,
}

struct Cluster<'s, 'a> {
    scene: &'s Scene<'a>,
    options: &'s Options<'a>,
}

fn is_helper(container: &Value) -> bool {
    pattern!("proxy|envoy|sidecar|exporter|agent").is_match(container.text("name"))
}

/// The container that is marked as the default, or is named like a worker, or else the first that is no proxy.
pub(super) fn main_container(template: &Value) -> &Value {
    let (all, named) = (
        template.items("spec.containers"),
        &template["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"],
    );
    let own = || all.iter().filter(|each| !is_helper(each));
    let marked = all.iter().find(|each| each["name"] == *named);
    let by_name = own().find(|each| is_named_like_a_worker(each.text("name")));
    marked.or(by_name).or(own().next()).or(all.first()).unwrap_or(&Value::Null)
}

/// The containers of `spec` that run beside the template's main one for the Pod's whole life.
pub(super) fn sidecars<'a>(template: &'a Value, spec: &'a Value) -> impl Iterator<Item = &'a Value> {
    let native = spec.items("initContainers").iter().filter(|init| init["restartPolicy"] == "Always");
    native.chain(spec.items("containers")).filter(|each| each["name"] != main_container(template)["name"])
}

/// How the container's last run ended, if it died lately with a job in hand. It may have been well since.
fn died_at_work(scene: &Scene, pod: &Object, container: &str) -> Option<String> {
    let (status, _) = pod::statuses(pod).find(|(status, _)| status["name"] == container)?;
    let end = status.at("lastState.terminated");
    let code = end.int("exitCode")?;
    if code == 0 || scene.view.since(end.time("finishedAt")?) >= LATELY {
        return None;
    }
    let mut signs = Signs::default();
    signs.read(&scene.site.worker, scene.view.long_log(pod, container, true)?);
    (signs.dropped() > 0).then(|| format!("{} ended with code {code} ({})", pod.name(), end.text("reason")))
}

/// A Pod may run a worker for each queue. These are the logs of its other containers that have jobs in them.
fn logs_of_other_workers(scene: &Scene, pods: &[&Object], main: &str) -> Vec<String> {
    let view = scene.view;
    let mut logs = Vec::new();
    for pod in pods {
        for other in
            pod.items("spec.containers").iter().filter(|other| other["name"] != main && !is_helper(other))
        {
            let log = view.if_recorded(|| view.long_log(pod, other.text("name"), false)).unwrap_or_default();
            let is_a_job = |line: &str| {
                scene.site.worker.received.matches(line)
                    && pattern!(r"(?i)\b(job|task|message)").is_match(line)
            };
            if is_named_like_a_worker(other.text("name")) || log.lines().any(is_a_job) {
                logs.push(log.to_owned());
            }
        }
    }
    logs
}

pub fn check<'a>(scene: &Scene<'a>, options: &Options<'a>) -> Plan {
    let view = scene.view;
    // Reading them is what keeps their values out of the output and the evidence.
    view.optionally(|| scene.list(SECRET));
    let program = |case: &crate::checks::scene::Case<'a>| {
        let (workload, each) = (&case.workload, main_container(case.workload.template()));
        let is_named = options.worker.is_some_and(|it| {
            it.uid() == workload.top.uid() || workload.pods.iter().any(|pod| pod.uid() == it.uid())
        });
        // What the Pods of an earlier template logged may have been repaired since.
        let is_current = |it: &&&Object| {
            it.controller()
                .is_none_or(|owner| workload.top.kind != DEPLOYMENT || owner["uid"] == workload.creator.uid())
        };
        let pods: Vec<&Object> = workload
            .pods
            .iter()
            .filter(is_current)
            .filter(|it| !it.is_terminating() && !scene.is_old(case))
            .copied()
            .collect();
        let has_died = |pod: &&Object| pod::last_restart(pod).is_some_and(|time| view.since(time) < LATELY);
        let is_passed_over = !is_named
            && (options.worker.is_some()
                || (view.is_scan() && !case.fails_at_runtime() && !pods.iter().any(has_died)));
        let logs_of = |pods: &[&Object]| {
            let mut logs = Vec::new();
            for pod in pods {
                let own = leaks::logs_of(pod).into_iter().rev().filter(|(name, _)| each["name"] == *name);
                logs.extend(
                    own.filter_map(|(name, previous)| view.long_log(pod, name, previous)).map(str::to_owned),
                );
            }
            logs
        };
        let mut read = if is_passed_over { &[] } else { &pods[..pods.len().min(PODS_SAMPLED)] };
        let mut logs = logs_of(read);
        let has_jobs =
            logs.iter().flat_map(|log| log.lines()).any(|line| scene.site.worker.received.matches(line));
        let is_worker = is_named || has_jobs || is_named_like_a_worker(&workload.id.name);
        if is_worker && !is_passed_over && !view.is_scan() {
            logs.extend(logs_of(&pods[read.len()..]));
            read = &pods;
        }
        if is_worker && !view.is_scan() {
            logs.extend(logs_of_other_workers(scene, read, each.text("name")));
        }
        let files = container::files(view, scene.namespace, workload.spec(), each);
        let code = join(container::argv(each).into_iter().chain(files.iter().map(|it| it.text)), "\n");
        Program {
            id: workload.id.clone(),
            env: env::values(view, scene.namespace, each),
            code,
            logs,
            is_named,
            is_idle: is_passed_over
                || view.is_scan()
                || case.has_ended()
                || (pods.is_empty() && case.missing == 0),
            copies: pods.len(),
            crash: case
                .problem()
                .filter(|it| matches!(it.trouble, Trouble::Crashing | Trouble::OutOfMemory))
                .map(|it| it.detail.clone())
                .or_else(|| read.iter().find_map(|pod| died_at_work(scene, pod, each.text("name")))),
        }
    };
    let programs: Vec<Program> = scene.cases.iter().map(program).collect();
    let mut plan = super::check(view, scene.site, &Cluster { scene, options }, &programs);
    for step in plan.steps.iter_mut().filter(|it| !matches!(it.work, Work::Manual(_))) {
        let top = scene.cases.iter().find(|it| it.workload.id == step.object).map(|it| it.workload.top);
        step.to_last.extend(top.and_then(|it| to_last(it, &["spec", "template"], "make the same change")));
    }
    plan
}

impl<'a> Cluster<'_, 'a> {
    fn top(&self, worker: usize) -> &'a Object {
        self.scene.cases[worker].workload.top
    }

    fn service(&self, host: &str) -> Option<&'a Object> {
        service::named(self.scene.view, self.scene.namespace, host)
    }

    /// A rollout with one more item in a list of the Pod spec.
    fn append(&self, worker: usize, keys: &[&str], item: Value) -> Option<Change> {
        let (top, keys) = (self.top(worker), [&["spec", "template", "spec"], keys].concat());
        let mut list = top.field(&keys).value.as_array().cloned().unwrap_or_default();
        list.retain(|it| it["name"] != item["name"]);
        list.push(item);
        let change = Change::new(Risk::Reversible, [top.patch([top.edit(&keys, list)])])
            .verify([Condition::RolledOut(top.address())]);
        [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].contains(&top.kind).then(|| {
            change.notes([format!(
                "{top} rolls out new Pods. The logs of the old ones are in the evidence file."
            )])
        })
    }

    fn wait(&self, worker: usize, (host, port): &(String, u16)) -> Option<Work> {
        let (spec, target) = (references::spec(self.top(worker)), self.service(host)?);
        let host = if target.namespace() == Some(self.scene.namespace) { target.name() } else { host };
        let script = format!(
            "for n in $$(seq 60); do nc -w 2 {} {port} </dev/null && exit 0; sleep 2; done; exit 1",
            quote(host)
        );
        let name = unused_name(&format!("wait-for-{:.40}", target.name()), |name| {
            container::all(spec).any(|it| it["name"] == name)
        });
        let main = main_container(self.top(worker).at("spec.template"));
        let image = self.options.wait_image.unwrap_or(USUAL_IMAGE);
        // The server's defaults are written out, so that what it stores is what was shown.
        let mut init = json!({
            "name": name, "image": image, "command": ["sh", "-c", script], "resources": {}, "imagePullPolicy": "IfNotPresent",
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        });
        // A quota or a Pod security level that the worker meets is then met by the wait too.
        for field in ["resources", "securityContext"].into_iter().filter(|it| main.has(it)) {
            init[field] = main[field].clone();
        }
        let change = self.append(worker, &["initContainers"], init)?;
        // Nothing in a cluster says which of its images have both programs.
        let repair = Repair::new(Motive::Failure, "Which image, with sh and nc, can this cluster pull?")
            .flag("--wait-image IMAGE")
            .option(image, format!("Wait in {image}"), change, Basis::Guess);
        Some(repair.confirmed(self.options.wait_image.is_some()).decide())
    }

    /// The `env` entry that gives the worker what another program has, from the same source.
    fn entry(&self, name: &str, (holder, from): (usize, &str)) -> Option<Value> {
        let each = main_container(self.scene.cases[holder].workload.template());
        let variable = env::configured(self.scene.view, self.scene.namespace, each).variables.remove(from)?;
        match variable.source {
            None => Some(json!({"name": name, "value": variable.value})),
            Some(_) if variable.derived => None,
            Some((source, key)) => {
                let field = if source.kind == SECRET { "secretKeyRef" } else { "configMapKeyRef" };
                Some(json!({"name": name, "valueFrom": {field: {"name": source.name(), "key": key}}}))
            }
        }
    }

    fn give(
        &self,
        programs: &[Program],
        worker: usize,
        names: &[String],
        is_read: bool,
        has_jobs: bool,
        holders: &[(usize, &str)],
    ) -> Option<Work> {
        let value = |(n, name): &(usize, &str)| &programs[*n].env[*name];
        let first = holders.first().filter(|first| holders.iter().all(|it| value(it) == value(first)))?;
        let own = format!("[{}]", main_container(self.top(worker).at("spec.template")).text("name"));
        let chosen = self.options.variable.map(str::to_owned);
        let names = if chosen.is_some() { chosen.as_slice() } else { names };
        let reads = self.scene.view.track();
        // A source that could not be read may hold another address.
        for case in &self.scene.cases {
            env::configured(self.scene.view, self.scene.namespace, main_container(case.workload.template()));
        }
        let question = if is_read {
            "Is this the server that it should use?"
        } else {
            "Which variable does its code read?"
        };
        let mut repair =
            Repair::new(Motive::Failure, question).flag("--variable NAME").doubts(self.scene.gaps());
        if has_jobs {
            repair = repair.doubt("It gets jobs as it is, so the address may not be what it lacks.");
        }
        let mut has_option = false;
        for name in names.iter().filter(|name| !(name.ends_with("HOST") && value(first).contains(':'))) {
            let is_for_it =
                |holder: &&(usize, &str)| address::is_for(self.scene, worker, name, **holder, value(first));
            let proven = holders.iter().find(is_for_it);
            let holder = *proven.unwrap_or(first);
            let Some(entry) = self.entry(name, holder) else { continue };
            repair = repair.doubts(address::borrowed_login(self.scene, worker, holder.0, &entry));
            repair = repair.doubts(address::doubts(self.scene, worker, name, holder.0, value(first)));
            repair =
                repair.doubts(address::another_queue(&programs[worker], &programs[holder.0], value(first)));
            let change = self.append(worker, &["containers", &own, "env"], entry)?;
            let is_sure = is_read && names.len() == 1 && proven.is_some();
            let label = format!("Set {name} to what {} has in {}", programs[holder.0].id, holder.1);
            repair =
                repair.option(name, label, change, if is_sure { Basis::Reference } else { Basis::Guess });
            has_option = true;
        }
        has_option.then(|| repair.rests_on(&reads).confirmed(chosen.is_some()).decide())
    }
}

impl Setting for Cluster<'_, '_> {
    fn is_gated(&self, worker: usize, (host, _): &(String, u16)) -> bool {
        let (top, target) = (self.top(worker), self.service(host).map(Object::uid));
        let inits = container::located(references::spec(top)).filter(|(at, _)| at.starts_with("/init"));
        let mut sites = inits.flat_map(|(at, _)| calls::sites(self.scene, top, &at));
        sites.any(|it| {
            it.in_command
                && (it.host == *host
                    || (target.is_some() && self.service(&it.host).map(Object::uid) == target))
        })
    }

    fn outage(&self, (host, _): &(String, u16)) -> Option<String> {
        let target = self.service(host).filter(|it| !it.has("spec.externalName"))?;
        (webhook::ready_endpoints(self.scene.view, &target.address())? == 0)
            .then(|| format!("{target} has no Ready endpoint"))
    }

    fn has_sidecar(&self, worker: usize, port: u16) -> bool {
        let workload = &self.scene.cases[worker].workload;
        let spec = workload.pods.first().map_or(workload.spec(), |it| it.at("spec"));
        sidecars(workload.template(), spec).any(|it| {
            it.items("ports").iter().any(|own| own.int("containerPort") == Some(port.into()))
                || container::argv(it).join(" ").contains(&port.to_string())
                || it.items("env").iter().any(|variable| {
                    let value = variable.text("value");
                    value.ends_with(&format!(":{port}"))
                        && pattern!(r"^(localhost|127\.0\.0\.1|0\.0\.0\.0)?:").is_match(value)
                })
        })
    }

    fn repair(&self, programs: &[Program], worker: usize, cause: &Cause) -> Option<(String, Work)> {
        let (id, spec) = (&programs[worker].id, references::spec(self.top(worker)));
        let or = |work: Option<Work>, advice: &str| work.unwrap_or(Work::Manual(advice.to_owned()));
        Some(match cause {
            Cause::Other => return None,
            Cause::Race(server) => (
                format!("Have {id} wait for {}", server.map_or("its server", |(host, _)| host)),
                or(
                    server.and_then(|it| self.wait(worker, it)),
                    "Give it an init container that waits for the server, or have it retry. A readiness probe does not order starts.",
                ),
            ),
            Cause::Drift { names, is_read, has_jobs, holders } => (
                format!("Give {id} the server's address"),
                or(
                    self.give(programs, worker, names, *is_read, *has_jobs, holders),
                    "Set the variable that its code reads to the server's address. `--variable NAME` plans that, if one address is in use here.",
                ),
            ),
            Cause::Skew(field) => skew_advice(field),
            Cause::Output(path) => {
                let mounts =
                    main_container(self.scene.cases[worker].workload.template()).items("volumeMounts").iter();
                let mount = mounts
                    .filter(|it| path.starts_with(it.text("mountPath")))
                    .max_by_key(|it| it.text("mountPath").len());
                let advice = match mount {
                    Some(it) if it.is("readOnly") => format!(
                        "Volume {} is mounted read-only there. Take `readOnly` off, or write elsewhere.",
                        it.text("name")
                    ),
                    Some(it) if !spec.has("securityContext.fsGroup") => format!(
                        "Set `securityContext.fsGroup` on its Pods, so that their user may write to volume {}.",
                        it.text("name")
                    ),
                    Some(it) => format!(
                        "Volume {} does not follow fsGroup. Change the folder's owner on the storage itself.",
                        it.text("name")
                    ),
                    None => format!(
                        "{} is part of the image. Give it to the worker's user there, or mount a volume that outlives the Pod.",
                        folder(path)
                    ),
                };
                (format!("Let {id} write to {}", folder(path)), Work::Manual(advice))
            }
        })
    }
}

//! Signs that a policy is meant to keep a workload from what it calls. They can only make the step ask.

use serde_json::Value;

use super::ALLOW_PREFIX;
use super::needs::Need;
use crate::checks::calls::{self, Role};
use crate::checks::scene::Case;
use crate::checks::{ONE_RELEASE, Scene, dial, network_errors};
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::netpol::{Direction, Peer, Policies, Policy};
use crate::systems::kubernetes::{
    Json, Object, container, intent, pod, references, selector, service, stage,
};
use crate::words::pattern;

pub fn doubts<'a>(scene: &Scene<'a>, case: &Case<'a>, blocked: &[Need], policies: &Policies) -> Vec<String> {
    let id = &case.workload.id;
    let isolating = policies.isolating(Direction::Egress, &case.workload.labels());
    let mut doubts = Vec::new();
    for policy in &isolating {
        doubts.extend(says_so(policy).or_else(|| is_named_for_a_reason(scene, policy.object)));
        doubts.extend(intent::stated(policy.object));
        doubts.extend(made_by_a_tool(policy.object));
    }
    for need in blocked.iter().filter(|need| !need.is_dns) {
        for policy in &isolating {
            if need.probes.iter().any(|(peer, _)| policy.leaves_out(peer)) {
                doubts.push(format!("{} has a rule that leaves out {}.", policy.object, need.what));
            }
        }
        doubts.extend(not_on_a_list(case, need, &isolating, policies));
        if need.probes.iter().any(|(_, port)| matches!(port.number, Some(25 | 465 | 587 | 1025 | 2525))) {
            doubts.push(format!("{} takes mail, and what is sent cannot be taken back.", need.what));
        }
        // SSH, Docker, etcd, remote desktops, the debuggers of Java and Node, and the kubelet.
        let controls_a_machine = [22, 2222, 2375, 2376, 2379, 3389, 5900, 5005, 9229, 10250];
        if need
            .probes
            .iter()
            .any(|(_, port)| port.number.is_some_and(|number| controls_a_machine.contains(&number)))
        {
            doubts.push(format!("By its port, {} gives control of a machine or a cluster.", need.what));
        }
        doubts.extend(is_a_forward_proxy(case, need));
        doubts.extend(set_apart_by_labels(case, need));
        doubts.extend(guarded_by_its_name(case, need));
        doubts.extend(has_one_of_its_own(scene, case, need));
        doubts.extend(asks_for_another_database(scene, case, need));
        doubts.extend(is_not_what_its_variable_says(case, need));
        doubts.extend(is_passed_over(scene, need));
        doubts.extend(is_being_worked_on(scene, need));
        doubts.extend(on_its_way_out(scene, need));
        doubts.extend(of_another_stage(scene, case, need));
        doubts.extend(in_another_namespace(scene, case, need, &isolating));
    }
    if let Some(policy) = policies
        .passing_over(&case.workload.labels())
        .into_iter()
        .find(|policy| !policy.object.name().starts_with(ALLOW_PREFIX))
    {
        doubts.push(format!("{} makes an exception of the Pods of {id}.", policy.object));
    }
    doubts.extend(not_shown_to_be_called(scene, case, blocked));
    doubts.extend(tests_the_policy(scene, case));
    doubts.extend(has_a_twin_with_access(scene, case, &isolating, policies));
    doubts.extend(marked_as_cut_off(case, &isolating, policies));
    if let [only] = isolating[..]
        && singles_out(only)
    {
        doubts.push(format!(
            "All that {} does is to cut off the Pods that it picks, such as those of {id}.",
            only.object
        ));
    }
    doubts
}

fn not_on_a_list(case: &Case, need: &Need, isolating: &[&Policy], policies: &Policies) -> Option<String> {
    let id = &case.workload.id;
    let (peer @ Peer::Pod { .. }, port) = need.probes.first()? else { return None };
    // A rule that names the destination on another port shows that it is meant to be reached.
    if isolating.iter().any(|policy| !allows_only_dns(policy) && policy.picks_some() && policy.names(peer)) {
        return None;
    }
    if let Some(policy) = isolating.iter().find(|policy| is_a_list(policy)) {
        return Some(format!("{} lists what {id} may reach, and {} is not on it.", policy.object, need.what));
    }
    let policy = policies.opening_to(peer, port).into_iter().find(|policy| is_a_list(policy))?;
    Some(format!("{} opens {} only to some Pods, and not to those of {id}.", policy.object, need.what))
}

fn set_apart_by_labels(case: &Case, need: &Need) -> Option<String> {
    let (Peer::Pod { labels, namespace_labels, .. }, _) = need.probes.first()? else { return None };
    let own = case.workload.all_labels();
    let is_anothers = |key: &&str| {
        pattern!("(team|squad|owner|part-of)$").is_match(key)
            && labels.get(key).is_some_and(|theirs| *theirs != own[key])
    };
    if let Some(key) = intent::dividing_label(&own, labels).or_else(|| own.keys().copied().find(is_anothers))
    {
        return Some(format!(
            "{} and the Pods of {} differ in the label {key}.",
            case.workload.id, need.what
        ));
    }
    let is_exposed = pattern!("(?i)^(dmz|public|internet(-facing)?|external|edge|perimeter)$");
    if let Some((key, value)) =
        own.iter().find(|(key, value)| is_exposed.is_match(value) && labels.get(*key) != Some(value))
    {
        return Some(format!(
            "By its label {key}={value}, {} may be kept from what lies further in.",
            case.workload.id
        ));
    }
    let is_guarded =
        pattern!(r"(?i)\b(pci|cde|pii|phi|hipaa|restricted|confidential|sensitive|cardholder)\b");
    let mut marks = labels.iter().chain(namespace_labels).filter(|(key, _)| !intent::is_routine(key));
    let (key, _) = marks.find(|(key, value)| is_guarded.is_match(key) || is_guarded.is_match(value))?;
    Some(format!("By the label {key}, {} is not for everyone.", need.what))
}

fn is_a_forward_proxy(case: &Case, need: &Need) -> Option<String> {
    let name = need.hosts.first()?;
    let mut variables = container::all(case.workload.spec()).flat_map(|each| each.items("env"));
    let is_set_as_one = variables.any(|variable| {
        variable.text("name").to_lowercase().ends_with("_proxy")
            && !variable.text("name").eq_ignore_ascii_case("no_proxy")
            && network_errors::names_any(variable.text("value"), &[name])
    });
    let has_such_a_port = need.probes.iter().any(|(_, port)| matches!(port.number, Some(1080 | 3128 | 8118)));
    (is_set_as_one || has_such_a_port || pattern!("squid|socks|tinyproxy|egress").is_match(name))
        .then(|| format!("{} seems to be a proxy, which opens the way to all that it can reach.", need.what))
}

/// What holds keys, money or people's records is for those who are named for the same.
fn guarded_by_its_name(case: &Case, need: &Need) -> Option<String> {
    let is_guarded = pattern!(
        r"\b(vault|secrets?|keys|keystore|kms|hsm|signer|signing|card(holder)?s?|tokeni[sz]\w+|wallet|treasury|payroll|salar\w+|patients?|medical|kyc|pii|pci|admin|internal|private)\b"
    );
    let word = is_guarded.find(need.hosts.first()?)?.as_str();
    (!case.workload.id.name.contains(word))
        .then(|| format!("By the word {word}, {} is not for everyone.", need.what))
}

/// Beside a `blog-db`, the policy may be all that keeps `blog` from `orders-db`, whose address was copied by mistake.
fn has_one_of_its_own(scene: &Scene, case: &Case, need: &Need) -> Option<String> {
    let caller = &case.workload.id;
    let host = need.hosts.first().filter(|_| !need.is_dns)?;
    let services = scene.list(SERVICE)?;
    let target = services.iter().find(|service| service.name() == host);
    let called = calls::of(scene, case.workload.spec()).services;
    let is_of_its_sort = |service: &Object| {
        let [own, other] = [service.name(), host].map(|name| name.rsplit('-').next());
        own == other
            || target.is_some_and(|target| {
                dial::ports(target).iter().any(|port| dial::ports(service).contains(port))
            })
    };
    let is_named_for_it =
        |service: &Object| format!("-{}-", service.name()).contains(&format!("-{}-", caller.name));
    let own = services.iter().find(|service| {
        is_named_for_it(service)
            && is_of_its_sort(service)
            && !service::selects(service, &case.workload.labels())
            && called.iter().all(|call| call.service.uid() != service.uid())
    })?;
    Some(format!("{own} is named for {caller}, which may be meant to call that and not {}.", need.what))
}

/// A caller that asks for a database which the server was not set up with has the wrong server, or the wrong name.
fn asks_for_another_database(scene: &Scene, case: &Case, need: &Need) -> Option<String> {
    let made = pattern!(
        "^(?:POSTGRES_DB|POSTGRESQL_DATABASE|MYSQL_DATABASE|MARIADB_DATABASE|MONGO_INITDB_DATABASE)=([\\w-]+)$"
    );
    let asked = pattern!(
        r"^\w*(?:DB_NAME|DATABASE(?:_NAME)?|_DB)=([\w-]+)$|^\w+=(?:jdbc:)?(?:postgres|mysql|mongodb)\w*://[^/]+/([\w-]+)"
    );
    let server = server_of(scene, need)?;
    let of_server = container::variables(server.workload.spec());
    let database = of_server.iter().find_map(|variable| made.captures(variable))?;
    let of_caller = container::variables(case.workload.spec());
    let mut wanted = of_caller.iter().filter_map(|variable| asked.captures(variable)).peekable();
    (wanted.peek().is_some() && wanted.all(|name| name.extract::<1>().1[0] != &database[1])).then(|| {
        format!("{} was set up with another database than {} asks for.", server.workload.id, case.workload.id)
    })
}

/// The workload of this namespace that the traffic goes to.
fn server_of<'s, 'a>(scene: &'s Scene<'a>, need: &Need) -> Option<&'s Case<'a>> {
    let (Peer::Pod { namespace, labels, .. }, _) = need.probes.first()? else { return None };
    let has_the_pod = |case: &&Case| case.workload.active_pods().any(|pod| pod.labels() == *labels);
    scene.cases.iter().find(has_the_pod).filter(|_| *namespace == scene.namespace)
}

/// Where `db` leads to `db-green`, whoever still calls `db-blue` would write to the copy that was left behind.
fn is_passed_over(scene: &Scene, need: &Need) -> Option<String> {
    let (Peer::Pod { labels, .. }, _) = need.probes.first()? else { return None };
    let (stem, last) = need.hosts.first()?.rsplit_once('-')?;
    let front = scene.list(SERVICE)?.iter().find(|service| service.name() == stem)?;
    let is_one_of_several = pattern!("^(blue|green|[a-z]|v?[0-9]+|old|new|prev|next)$").is_match(last);
    (is_one_of_several && !service::selects(front, labels))
        .then(|| format!("{front} leads elsewhere than {}, which may be the idle one.", need.what))
}

/// The policy may be all that keeps a reader with the wrong address from the server that takes the writes.
fn is_not_what_its_variable_says(case: &Case, need: &Need) -> Option<String> {
    let host = need.hosts.first()?;
    let is_for_reads =
        pattern!(r"(?i)(^|[_-])(replicas?|read(er|only)?|ro|standby|secondary|follower)($|[_-])");
    let is_for_writes = pattern!(r"(?i)(^|[_-])(primary|master|write[rs]?|rw|leader)($|[_-])");
    for variable in container::variables(case.workload.spec()) {
        let (name, value) = variable.split_once('=')?;
        let is_crossed = (is_for_reads.is_match(name) && !is_for_reads.is_match(host))
            || (is_for_writes.is_match(name) && is_for_reads.is_match(host));
        if is_crossed && network_errors::names_any(value, &[host]) {
            return Some(format!("{name} is named for another role than {}, so it may be wrong.", need.what));
        }
    }
    None
}

/// The policy may be all that keeps a caller with an old address from writing there.
fn on_its_way_out(scene: &Scene, need: &Need) -> Option<String> {
    let (Peer::Pod { labels, .. }, _) = need.probes.first()? else { return None };
    let name = need.hosts.first()?;
    let service = scene.list(SERVICE).into_iter().flatten().find(|service| service.name() == name);
    let mut marks = vec![name.as_str()];
    marks.extend(labels.values());
    marks.extend(service.map(Object::labels).unwrap_or_default().into_values());
    let is_past = pattern!(
        r"\b(old|legacy|deprecated|obsolete|retired|decommission\w*|archived?|sunset|eol|frozen|tmp|temp|scratch)\b"
    );
    let word = marks.into_iter().find_map(|mark| is_past.find(mark))?.as_str();
    Some(format!("By the word {word}, {} may no longer be meant to be called.", need.what))
}

fn of_another_stage(scene: &Scene, case: &Case, need: &Need) -> Option<String> {
    let (Peer::Pod { namespace, .. }, _) = need.probes.first()? else { return None };
    let own = stage::around(scene.view, case.workload.top);
    let of_the_server = server_of(scene, need).and_then(|server| stage::of(server.workload.top));
    let theirs = stage::named_in(need.hosts.first()?)
        .or(of_the_server)
        .or_else(|| stage::of_namespace(scene.view, namespace));
    // A preview or a test is deployed beside what it is not part of. Any other workload is like its unmarked neighbours.
    ((theirs.is_some() || matches!(own, Some("preview" | "test"))) && stage::differ(own, theirs))
        .then(|| {
            let [own, theirs] = [own, theirs].map(|stage| stage.unwrap_or("unmarked"));
            let id = &case.workload.id;
            format!("By their names, labels or variables, {id} and {} are of different environments: {own} and {theirs}.", need.what)
        })
}

fn in_another_namespace(scene: &Scene, case: &Case, need: &Need, isolating: &[&Policy]) -> Option<String> {
    let (Peer::Pod { namespace, .. }, _) = need.probes.first()? else { return None };
    if *namespace == scene.namespace {
        return None;
    }
    let policies_written = isolating.iter().filter_map(|policy| policy.object.created()).max();
    let never_had_it = policies_written
        .zip(case.workload.creator.created())
        .is_some_and(|(policy, template)| template.duration_since(policy) > ONE_RELEASE);
    let is_a_namesake = |service: &Object| need.hosts.first().is_some_and(|name| name == service.name());
    let may_be_meant = never_had_it
        || stage::named_in(namespace) != stage::named_in(scene.namespace)
        || isolating.iter().any(|policy| !allows_only_dns(policy))
        || scene.list(SERVICE).into_iter().flatten().any(is_a_namesake);
    may_be_meant.then(|| {
        format!(
            "{} is in another namespace, which {} may not be meant to reach.",
            need.what, case.workload.id
        )
    })
}

/// Someone's copy of a workload would take its messages, or write to its data.
fn has_a_twin_with_access(
    scene: &Scene,
    case: &Case,
    isolating: &[&Policy],
    policies: &Policies,
) -> Option<String> {
    let (id, spec) = (&case.workload.id, case.workload.spec());
    let variables = container::variables(spec);
    let is_a_queue = pattern!(r"^\w*(QUEUE|TOPIC|SUBSCRIPTION|GROUP)(_NAME|_ID|S)?=.");
    let uids = |picking: &[&Policy]| -> Vec<String> {
        picking.iter().map(|policy| policy.object.uid().to_owned()).collect()
    };
    let is_its_twin = |other: &&Case| {
        let theirs = container::variables(other.workload.spec());
        let does_the_same = variables.iter().any(|own| is_a_queue.is_match(own) && theirs.contains(own))
            || (!variables.is_empty() && variables == theirs);
        does_the_same
            && container::all(spec)
                .map(container::argv)
                .eq(container::all(other.workload.spec()).map(container::argv))
            && other.workload.active_pods().any(pod::is_ready)
            && uids(&policies.isolating(Direction::Egress, &other.workload.labels())) != uids(isolating)
    };
    let twin = &scene.cases.iter().find(is_its_twin)?.workload.id;
    Some(format!(
        "{twin} runs the same command under other policies, so {id} may be a copy that would share its work."
    ))
}

/// A test of the isolation passes when its call fails.
fn tests_the_policy<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    let id = &case.workload.id;
    let is_content = pattern!(
        r"\bPASS(ED)?\b|(?i)as (expected|intended|designed)|expected to (fail|be)|correctly (blocked|denied)"
    );
    let line = scene.complaint(case, |line| is_content.is_match(line));
    let is_named_so = pattern!(r"netpol|network-?polic|isolation|segmentation|pen-?test|conformance|chaos|(egress|deny|policy)-(test|check|probe|verif|audit|canary)")
        .is_match(&id.name);
    let mut variables = container::all(case.workload.spec()).flat_map(|each| each.items("env"));
    let expects =
        variables.any(|variable| pattern!("^(EXPECT|SHOULD_(FAIL|BE))").is_match(variable.text("name")));
    (line.is_some() || is_named_so || expects).then(|| format!("{id} may be a test that such a call fails."))
}

/// A label of the workload's that denies it access, or one that a single Pod was given while it ran.
fn marked_as_cut_off(case: &Case, isolating: &[&Policy], policies: &Policies) -> Option<String> {
    let is_only_for_the_pod =
        |policy: &&Policy| isolating.iter().all(|other| other.object.uid() != policy.object.uid());
    for pod in case.workload.active_pods() {
        if let Some(policy) =
            policies.isolating(Direction::Egress, &pod.labels()).into_iter().find(is_only_for_the_pod)
        {
            return Some(format!(
                "{} picks {pod} by a label that it was given, and would no longer hold it.",
                policy.object
            ));
        }
        if let Some(doubt) = intent::held_back(pod)
            && intent::held_back(case.workload.top).is_none()
        {
            return Some(doubt);
        }
    }
    let is_about_access = pattern!("(?i)access|egress|net(work)?|trust|allow|approv|isolat|client");
    let denies =
        pattern!(r"(?i)^(denied|deny|none|blocked|revoked|forbidden|untrusted|isolated|false|disabled)$");
    let mut labels = case.workload.labels().into_iter();
    let (key, value) = labels.find(|(key, value)| is_about_access.is_match(key) && denies.is_match(value))?;
    Some(format!("{} has the label {key}={value}.", case.workload.id))
}

/// A Service whose address only comes along with others, as from a ConfigMap that a whole namespace shares.
fn not_shown_to_be_called<'a>(scene: &Scene<'a>, case: &Case<'a>, blocked: &[Need]) -> Option<String> {
    let top = case.workload.top;
    let mut used = Vec::new();
    let mut incidental = Vec::new();
    for (at, each) in container::located(references::spec(top)) {
        let sites = calls::sites(scene, top, &at);
        let command_names_hosts = sites.iter().any(|site| site.in_command);
        for site in &sites {
            let is_its_own = site.host_spots.iter().any(|(setting, _)| {
                matches!(&setting.role, Role::Variable(name) if each.items("env").iter().any(|own| own["name"] == *name))
            });
            let is_used = site.in_command || sites.len() == 1 || (is_its_own && !command_names_hosts);
            let name = site.host.split('.').next().unwrap_or_default().to_owned();
            if is_used { used.push(name) } else { incidental.push(name) }
        }
    }
    let need = blocked.iter().filter(|need| !need.is_dns).find(|need| {
        let Some(name) = need.hosts.first() else { return false };
        incidental.contains(name)
            && !used.contains(name)
            && scene.logged(case, |line| network_errors::names_any(line, &[name])).is_none()
    })?;
    Some(format!(
        "{} has the address of {}, and nothing shows that it calls it.",
        case.workload.id, need.what
    ))
}

fn says_so(policy: &Policy) -> Option<String> {
    let object = policy.object;
    let mut annotations = object.map("metadata.annotations");
    // It repeats the whole policy, with the name of its namespace.
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    let own_namespace = format!("\"{}\"", object.namespace().unwrap_or_default());
    let selectors = object.at("spec").to_string().replace(&own_namespace, "");
    let said = format!("{} {:?} {annotations:?} {selectors}", object.name(), object.labels());
    let word = pattern!(
        r"(?i)quarantin[a-z]*|forensic[a-z]*|compromised|containment|sandbox|untrusted|air-?gap|exfil[a-z]*|incident|breach|emergency|attack|ransom|malware|suspicious|kill.?switch|cut.?(off|over)|maintenance|\b(pci|stop|halt|contain|fenced?|freeze|drill|chaos|blackhole|experiment|game.?day|partition|(inc|sev|cve|ir)-?[0-9]+)\b"
    )
    .find(&said)?;
    Some(format!("{object} says \"{}\", so someone may have cut these Pods off on purpose.", word.as_str()))
}

/// A program that makes policies of its own, such as one that injects faults or answers an alert, has its reasons.
fn made_by_a_tool(policy: &Object) -> Option<String> {
    let only_deploys = pattern!(
        "(?i)helm|kustomize|argo|flux|terraform|tofu|pulumi|kubectl|ansible|kapp|tanka|skaffold|triage|kyverno|gitops|platform"
    );
    let tool = policy.label("app.kubernetes.io/managed-by").filter(|tool| !only_deploys.is_match(tool))?;
    Some(format!("{policy} is managed by {tool}, which may have cut these Pods off on purpose."))
}

/// A plain policy is named for what it does and for whom. One that says when or why is there for an occasion.
fn is_named_for_a_reason(scene: &Scene, policy: &Object) -> Option<String> {
    let says_what_it_does = pattern!(
        "^(default|deny|allow|block|restrict(ed)?|all|any|only|except|but|no|and|to|from|egress|ingress|outbound|traffic|external|internet|dns|kube|network|netpol|np|policy|namespace|ns|pods?|base(line)?|harden(ing|ed)|security|platform|cluster|zero|trust|v?[0-9])$"
    );
    let says_when = pattern!(
        r"^(during|until|while|before|after|pending|te?mp|temporary|hold|pause|restore|recovery|failover|switchover|upgrade|migration|outage|hotfix|writes?|[0-9]{3,})$"
    );
    let is_a_name = |word: &str| {
        scene.namespace.contains(word) || scene.cases.iter().any(|case| case.workload.id.name.contains(word))
    };
    let words = policy.name().split(['-', '.']);
    let foreign: Vec<&str> =
        words.filter(|word| !says_what_it_does.is_match(word) && !is_a_name(word)).collect();
    let is_ours = policy.name().starts_with(ALLOW_PREFIX);
    (!is_ours && (foreign.len() > 2 || foreign.iter().any(|word| says_when.is_match(word))))
        .then(|| format!("By its name, {policy} may be there for a reason."))
}

/// Clients are kept from a server while its data is restored or moved, or once another has taken its place.
fn is_being_worked_on(scene: &Scene, need: &Need) -> Option<String> {
    let (Peer::Pod { namespace, labels, .. }, _) = need.probes.first()? else { return None };
    let is_behind_it =
        |case: &&Case| *namespace == scene.namespace && selector::contains(labels, &case.workload.labels());
    let mut servers = scene.cases.iter().filter(is_behind_it);
    let line = servers.find_map(|server| scene.warns_off_clients(server))?;
    Some(format!("{} may not be ready for its clients: {line}.", need.what))
}

/// A default deny is for all Pods, and a policy for ingress may list Egress by mistake. This is neither.
fn singles_out(policy: &Policy) -> bool {
    let object = policy.object;
    let picks_some = !object.map("spec.podSelector.matchLabels").is_empty();
    picks_some && allows_only_dns(policy) && object.items("spec.ingress").is_empty()
}

/// Whether someone has written down, for some Pods, what they may reach. What is not on such a list may have been
/// forgotten, or refused.
fn is_a_list(policy: &Policy) -> bool {
    policy.picks_some() && !allows_only_dns(policy) && !policy.object.name().starts_with(ALLOW_PREFIX)
}

fn allows_only_dns(policy: &Policy) -> bool {
    let is_for_dns = |rule: &Value| {
        let ports = rule.items("ports");
        !ports.is_empty() && ports.iter().all(|entry| matches!(entry.int("port"), Some(53 | 5353)))
    };
    policy.object.items("spec.egress").iter().all(is_for_dns)
}

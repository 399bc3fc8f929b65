//! What a workload's configuration says about the cluster: URLs, and namespaces to scrape.

use serde_json::Value;

use crate::checks::calls::{self, Role, Setting, Site};
use crate::checks::mend::{Fix, Flaw, Swap, names};
use crate::checks::repair::Basis;
use crate::checks::{Scene, dial, network_errors};
use crate::plan::{Finding, Severity};
use crate::systems::kubernetes::kinds::NAMESPACE;
use crate::systems::kubernetes::{Json, Object};
use crate::words::{is_variant, resembles};

pub fn url<'a>(scene: &Scene<'a>, index: usize, site: &Site<'a>, target: &'a Object) -> Option<Flaw<'a>> {
    let workload = &scene.cases[index].workload;
    // With no port written, `http://api` may be a proxy's own name for an upstream, or only the start of a URL.
    // Then it takes the caller's own word that it fails.
    let is_unwritten = site.port_spots.is_empty();
    if is_unwritten && scene.view.is_scan() {
        return None;
    }
    let mut flaw = dial::wrong_port(scene, index, &workload.id.to_string(), site, target)?;
    if is_unwritten {
        let case = &scene.cases[index];
        let hosts = [target.name(), target.text("spec.clusterIP")];
        flaw.finding.evidence.push(scene.complaint(case, |line| network_errors::blames(line, &hosts))?);
    }
    if workload.active_pods().next().is_none() && scene.cases[index].missing == 0 {
        flaw.finding.severity = Severity::Warning;
    }
    Some(flaw)
}

pub fn scraped_namespaces<'a>(scene: &Scene<'a>, index: usize, at: &str) -> Vec<Flaw<'a>> {
    let settings = calls::settings(scene, scene.cases[index].workload.top, at);
    let mut flaws = Vec::new();
    for setting in
        settings.iter().filter(|it| it.role == Role::File && it.text.contains("kubernetes_sd_configs"))
    {
        let config: Value = serde_saphyr::from_str(&setting.text).unwrap_or_default();
        let discoveries =
            config.items("scrape_configs").iter().flat_map(|job| job.items("kubernetes_sd_configs"));
        let scrapes_home = discoveries.into_iter().any(|discovery| {
            let names = discovery.strings("namespaces.names");
            names.is_empty() || names.contains(&scene.namespace) || discovery.is("namespaces.own_namespace")
        });
        let unscraped_home = (!scrapes_home).then_some(scene.namespace);
        for job in config.items("scrape_configs") {
            // These two send it to another cluster.
            let local = job
                .items("kubernetes_sd_configs")
                .iter()
                .filter(|it| !it.has("api_server") && !it.has("kubeconfig_file"));
            for names in local.map(|it| it.strings("namespaces.names")) {
                let Some(all) = scene.view.list_metadata(NAMESPACE, None).filter(|_| !names.is_empty())
                else {
                    continue;
                };
                let missing: Vec<&str> = names
                    .iter()
                    .copied()
                    .filter(|name| !name.contains('$') && all.iter().all(|it| it.name() != *name))
                    .collect();
                let others: Vec<&str> =
                    all.iter().map(Object::name).filter(|it| !names.contains(it)).collect();
                for name in &missing {
                    let mut flaw =
                        no_namespace(setting, job.text("job_name"), name, &others, unscraped_home, index);
                    // The job still scrapes its other namespaces, and this one may be yet to come.
                    if missing.len() < names.len() {
                        flaw.finding.severity = Severity::Warning;
                    }
                    flaws.push(flaw);
                }
            }
        }
    }
    flaws
}

/// `unscraped_home` is the scraper's own namespace, if none of its jobs looks there.
fn no_namespace<'a>(
    setting: &Setting<'a>,
    job: &str,
    name: &str,
    others: &[&str],
    unscraped_home: Option<&str>,
    index: usize,
) -> Flaw<'a> {
    // The name where it is an item of a `names` list, in flow or in block style.
    let lists = crate::words::pattern!(
        r#"\bnames"?:\s*(\[[^\]]*\]|(?:\s*-[ \t]+["']?[\w-]+["']?[ \t]*(?:#.*)?(?:\r?\n|$))+)"#
    );
    let items = lists.captures_iter(&setting.text).filter_map(|found| found.get(1)).flat_map(|list| {
        let words =
            crate::words::pattern!(r"\w[\w-]*").find_iter(list.as_str()).filter(|word| word.as_str() == name);
        words.map(move |word| (setting.clone(), list.start() + word.start()..list.start() + word.end()))
    });
    let spots: Vec<_> = items.collect();
    let near: Vec<&str> = others.iter().copied().filter(|it| resembles(name, it)).collect();
    let usual = others.iter().copied().filter(|it| !it.starts_with("kube-"));
    let candidates: Vec<&str> = if near.is_empty() { usual.take(30).collect() } else { near.clone() };
    // A scraper is there for the namespace that it runs in. Any other is a choice, however alike its name.
    let is_meant = |other: &str| {
        let extends_it = name.starts_with(&format!("{other}-")) && !is_variant(name, other);
        unscraped_home == Some(other) && (extends_it || names::is_misspelling(name, other))
    };
    let fix = |other: &&str| Fix {
        value: (*other).to_owned(),
        label: format!("scrape namespace {other}, not {name}"),
        swaps: Swap::at(&spots, other),
        basis: if is_meant(other) { Basis::Reference } else { Basis::Guess },
    };
    let summary = format!("{} scrapes namespace {name}, which does not exist", setting.object);
    let mut finding = Finding::fault("scrape", setting.object.reference(), summary)
        .evidence([format!("in job {job}, in {}", setting.place())]);
    finding.advice = (spots.is_empty() || candidates.is_empty())
        .then(|| "Name the namespace that the targets run in.".to_owned());
    let rival =
        others.iter().find(|other| unscraped_home != Some(other) && names::is_misspelling(name, other));
    Flaw::new(finding, Some(index))
        .fixes(name, candidates.iter().map(fix))
        .doubts(rival.map(|other| format!("It may as well be a misspelling of {other}.")))
}

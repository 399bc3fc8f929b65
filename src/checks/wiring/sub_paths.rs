//! A `subPath` that names no file of its ConfigMap or Secret. The Pod starts all the same, with an empty folder there.

use serde_json::Value;

use crate::checks::Scene;
use crate::checks::mend::{Fix, Flaw, Swap};
use crate::checks::repair::Basis;
use crate::plan::{Finding, Severity};
use crate::systems::kubernetes::{Json, container, mounts, references};
use crate::words::{join, resembles, sample};

pub fn check<'a>(scene: &Scene<'a>, index: usize) -> Vec<Flaw<'a>> {
    let case = &scene.cases[index];
    let top = case.workload.top;
    let spec = references::spec(top);
    let mut flaws = Vec::new();
    for (at, each) in container::located(spec) {
        for (position, mount) in each.items("volumeMounts").iter().enumerate() {
            let wanted = mount.text("subPath").trim_start_matches("./").trim_end_matches('/');
            let volume = spec.items("volumes").iter().find(|volume| volume["name"] == mount["name"]);
            if ["", "."].contains(&wanted) {
                continue;
            }
            let Some((object, files)) = volume.and_then(|volume| contents(scene, volume)) else { continue };
            if files.iter().any(|file| std::path::Path::new(file).starts_with(wanted)) {
                continue;
            }
            let pointer = format!("{}{at}/volumeMounts/{position}/subPath", references::spec_pointer(top));
            let mut fixes = Vec::new();
            for file in files.iter().filter(|file| files.len() == 1 || resembles(wanted, file)) {
                fixes.push(Fix {
                    value: (*file).to_owned(),
                    label: format!("mount {file} of {object}, not {wanted}"),
                    swaps: vec![Swap::set(top, pointer.clone(), *file)],
                    basis: Basis::Guess,
                });
            }
            let path = mount.text("mountPath");
            let tells_of_it =
                |line: &str| line.contains(path) || line.to_lowercase().contains("is a directory");
            let complaint = scene.view.optionally(|| scene.complaint(case, tells_of_it));
            // A chart may mount a file that it writes only for some values.
            let is_harmless = complaint.is_none() && fixes.is_empty() && case.failing.is_empty();
            let severity = if is_harmless { Severity::Warning } else { Severity::Fault };
            let id = &case.workload.id;
            let summary = format!("{id} mounts {wanted}, which {object} does not have");
            let mut finding = Finding::new(severity, "missing", id.clone(), summary)
                .evidence([format!("a container that starts finds an empty folder at {path}")])
                .evidence((!files.is_empty()).then(|| format!("its volume has {}", sample(&files))))
                .evidence(complaint);
            if fixes.is_empty() {
                finding = finding.advice("Add the key, or correct the subPath.");
            }
            flaws.push(Flaw::new(finding, Some(index)).fixes(wanted, fixes));
        }
    }
    flaws
}

/// What the volume is made of, as a sentence names it, and its files. `None` if that is not wholly known.
fn contents<'a>(scene: &Scene<'a>, volume: &'a Value) -> Option<(String, Vec<&'a str>)> {
    let sources = mounts::sources(volume);
    // A projected volume may also have a token, or fields of the Pod.
    if sources.is_empty() || sources.len() < volume.items("projected.sources").len() {
        return None;
    }
    let mut objects = Vec::new();
    let mut files = Vec::new();
    for (kind, name, reference) in sources {
        if reference.is("optional") {
            return None;
        }
        let object = scene.list(kind)?.iter().find(|object| object.name() == name)?;
        match reference.items("items") {
            [] => files.extend(references::keys(object)),
            items => files.extend(items.iter().map(|item| item.text("path"))),
        }
        objects.push(object);
    }
    Some((join(objects, " with "), files))
}

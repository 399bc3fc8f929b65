//! Optional references that miss an object or a key by a slip. The Pod starts all the same, and runs without it.

use super::missing::other_readers;
use crate::checks::Scene;
use crate::checks::mend::{Fix, Flaw, Swap, names};
use crate::checks::repair::Basis;
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, SECRET};
use crate::systems::kubernetes::references::{self, Reference};

pub fn near_misses<'a>(scene: &Scene<'a>, index: usize) -> Vec<Flaw<'a>> {
    let top = scene.cases[index].workload.top;
    let all = references::of(references::spec(top));
    let mut flaws = Vec::new();
    for reference in all.iter().filter(|reference| reference.optional) {
        if ![CONFIG_MAP, SECRET].contains(&reference.kind) {
            continue;
        }
        let objects = scene.view.if_recorded(|| scene.list(reference.kind.clone())).unwrap_or_default();
        if let Some(object) = objects.iter().find(|object| object.name() == reference.name) {
            let present = references::keys(object);
            for (key, pointer) in reference.keys.iter().filter(|(key, _)| !present.contains(key)) {
                if let Some(meant) = present.iter().find(|other| names::is_the_same_key(key, other)) {
                    flaws.push(flaw(scene, index, reference, pointer, key, meant));
                }
            }
            continue;
        }
        let meant = objects.iter().find(|object| {
            names::is_misspelling(reference.name, object.name())
                && !all.iter().any(|other| other.is_to(object))
                && (object.kind == SECRET || other_readers(scene, index, object).is_empty())
        });
        if let Some(meant) = meant {
            flaws.push(flaw(scene, index, reference, &reference.pointer, reference.name, meant.name()));
        }
    }
    flaws
}

fn flaw<'a>(
    scene: &Scene<'a>,
    index: usize,
    reference: &Reference,
    pointer: &str,
    wrong: &str,
    meant: &str,
) -> Flaw<'a> {
    let top = scene.cases[index].workload.top;
    let summary = format!("{top} runs without {wrong}, which is optional and does not exist");
    let finding = Finding::fault("missing", top.reference(), summary)
        .evidence([format!("in {}", reference.place), format!("there is {meant}")]);
    let fix = Fix {
        value: meant.to_owned(),
        label: format!("read {meant}, not {wrong}"),
        swaps: vec![Swap::set(top, format!("{}{pointer}", references::spec_pointer(top)), meant)],
        // What the program has done without may change what it does.
        basis: Basis::Guess,
    };
    Flaw::new(finding, Some(index)).fixes(wrong, [fix])
}

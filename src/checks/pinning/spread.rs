//! Whether the annotation was handed out to many workloads, or chosen for one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::checks::replaceable::{CommonAnnotations, unknown_settings};
use crate::systems::kubernetes::karpenter::DO_NOT_DISRUPT;
use crate::systems::kubernetes::kinds::{CRON_JOB, DEPLOYMENT};
use crate::systems::kubernetes::{Json, Object};

pub fn template(workload: &Object) -> &Value {
    workload.at(if workload.kind == CRON_JOB { "spec.jobTemplate.spec.template" } else { "spec.template" })
}

pub fn chart(object: &Object) -> Option<&str> {
    object.label("helm.sh/chart").or(object.label("chart"))
}

/// How widely the workloads have the annotation. One that a chart hands out was chosen for none of them.
pub struct Spread<'a> {
    carriers_by_chart: BTreeMap<&'a str, usize>,
    /// For each namespace, how many of its Deployments have the annotation, and how many there are.
    deployments: BTreeMap<Option<&'a str>, (usize, usize)>,
    common: CommonAnnotations<'a>,
    /// How many workloads have each of the settings that a plain server would not take.
    settings: BTreeMap<String, usize>,
}

impl<'a> Spread<'a> {
    pub fn of(workloads: &[&'a Object]) -> Self {
        let common = CommonAnnotations::among(workloads.iter().copied());
        let mut spread = Self {
            carriers_by_chart: BTreeMap::new(),
            deployments: BTreeMap::new(),
            common,
            settings: BTreeMap::new(),
        };
        for &workload in workloads {
            let is_carrier = !template(workload)["metadata"]["annotations"][DO_NOT_DISRUPT].is_null();
            if is_carrier && let Some(chart) = chart_of(workload) {
                *spread.carriers_by_chart.entry(chart).or_default() += 1;
            }
            for setting in unknown_settings(template(workload)) {
                *spread.settings.entry(setting).or_default() += 1;
            }
            if workload.kind == DEPLOYMENT {
                let (carriers, all) = spread.deployments.entry(workload.namespace()).or_default();
                *carriers += usize::from(is_carrier);
                *all += 1;
            }
        }
        spread
    }

    pub fn is_from_a_chart(&self, workload: &Object) -> bool {
        chart_of(workload).is_some_and(|chart| self.carriers_by_chart.get(chart) > Some(&1))
    }

    /// Why someone may have chosen the annotation for this very workload.
    pub fn why_chosen(&self, workload: &Object) -> Option<String> {
        let is_from_a_chart = self.is_from_a_chart(workload);
        let (carriers, all) = self.deployments.get(&workload.namespace()).copied().unwrap_or_default();
        let serves = template(workload).items("spec.containers").iter().any(|each| each.has("ports"));
        if !is_from_a_chart && carriers * 2 < all {
            Some(format!(
                "Most Deployments beside {workload} do without it, so someone may have chosen it for this one."
            ))
        } else if serves && workload.int("spec.replicas") == Some(1) {
            Some(format!("{workload} serves from a single Pod, whose eviction is an outage."))
        } else {
            self.common.unexplained(workload).or_else(|| self.set_up_like_no_other(workload))
        }
    }

    /// A chart hands out its annotation to all, and one of them may need it all the same.
    fn set_up_like_no_other(&self, workload: &Object) -> Option<String> {
        let is_its_own = |setting: &String| self.settings.get(setting) == Some(&1);
        let setting = unknown_settings(template(workload)).into_iter().find(is_its_own)?;
        Some(format!("Only {workload} is given {setting}, so it may do more than serve requests."))
    }
}

fn chart_of(workload: &Object) -> Option<&str> {
    chart(workload).or_else(|| template(workload)["metadata"]["labels"]["helm.sh/chart"].as_str())
}

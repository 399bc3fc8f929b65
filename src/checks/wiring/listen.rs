//! An argument or a variable that moves a program off the port that everything expects.

use super::missing::other_readers;
use super::purpose::Purpose;
use super::sockets;
use crate::checks::Scene;
use crate::checks::calls::{self, Role, Spot};
use crate::checks::mend::{Fix, Flaw, Swap};
use crate::checks::repair::Basis;
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::CONFIG_MAP;
use crate::systems::kubernetes::{Object, container, references};
use crate::words::{join, pattern, sample};

/// A setting that tells a program where to listen.
pub struct Listen<'a> {
    pub port: i64,
    spot: Spot<'a>,
    /// The ports that its own container declares for the program's work.
    pub declared: Vec<i64>,
}

pub fn settings<'a>(scene: &Scene<'a>, top: &'a Object) -> Vec<Listen<'a>> {
    let says_where = pattern!(r"(?i)^(-*port|.*(listen|bind|http[-_.]?(port|addr)|server[-_.]?port).*)$");
    let spec = references::spec(top);
    let mut found = Vec::new();
    for (at, each) in container::located(spec) {
        for setting in calls::settings(scene, top, &at) {
            let name = match (&setting.role, setting.text.split_once('=')) {
                (Role::Variable(name), _) => name.as_str(),
                (Role::Argument, Some((flag, _))) if pattern!(r"^-[\w.-]+$").is_match(flag) => flag,
                _ => continue,
            };
            if !says_where.is_match(name) || Purpose::of_name(name) != Purpose::Main {
                continue;
            }
            let number = pattern!("(?:^|[=:])([0-9]{2,5})$").captures(&setting.text);
            let Some(number) = number.and_then(|found| found.get(1)) else { continue };
            let Ok(port) = number.as_str().parse() else { continue };
            let mut declared = sockets::declared(each);
            // A program that serves all on one port may call it `http-metrics`.
            if declared.len() > 1 {
                declared.retain(|port| !Purpose::in_spec(spec, *port).is_aside());
            }
            found.push(Listen { port, spot: (setting.clone(), number.range()), declared });
        }
    }
    found
}

impl<'a> Listen<'a> {
    /// `expected` are the declared ports that are called and closed.
    pub fn flaw(&self, scene: &Scene<'a>, index: usize, expected: &[i64]) -> Flaw<'a> {
        let workload = &scene.cases[index].workload;
        let Self { port, spot, declared } = self;
        let fix = |right: &i64| Fix {
            value: right.to_string(),
            label: format!("listen on port {right}, not {port}"),
            swaps: Swap::at(std::slice::from_ref(spot), &right.to_string()),
            // A program is moved off a low port so that it need not run as root.
            basis: if Purpose::in_spec(workload.spec(), *right).is_aside() || (*right < 1024 && *port >= 1024)
            {
                Basis::Guess
            } else {
                Basis::Reference
            },
        };
        let summary =
            format!("{} listens on port {port}, and is called on {}", workload.id, join(expected, ", "));
        let finding = Finding::fault("listen", workload.id.clone(), summary).evidence([format!(
            "{port} is set in {}; its containers declare {}",
            spot.0.place(),
            join(declared, ", ")
        )]);
        let flaw = Flaw::new(finding, Some(index)).fixes(port, expected.iter().map(fix));
        let source = spot.0.object;
        if source.kind != CONFIG_MAP {
            return flaw;
        }
        let reads = scene.view.track();
        let readers = other_readers(scene, index, source);
        let doubt = (!readers.is_empty())
            .then(|| format!("{source} is also read by {}, which may need {port}.", sample(readers)));
        flaw.doubts(doubt).doubts(scene.gaps()).rests_on(&reads)
    }
}

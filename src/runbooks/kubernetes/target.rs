//! `KIND/NAME`, as kubectl reads it.

use crate::checks::Scene;
use crate::error::{Error, Result};
use crate::plan::Address;
use crate::systems::View;
use crate::systems::kubernetes::Object;
use crate::systems::kubernetes::kinds::{DAEMON_SET, DEPLOYMENT, JOB, POD, STATEFUL_SET};
use crate::words::{join, nearest};

#[derive(Clone, Debug)]
pub struct Named {
    pub kind: String,
    pub name: String,
}

impl std::str::FromStr for Named {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parts = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && is_name(name));
        parts
            .map(|(kind, name)| Self { kind: kind.to_owned(), name: name.to_owned() })
            .ok_or("expected KIND/NAME, such as deploy/web")
    }
}

/// What the API server allows in any name: it must stay one segment of a path.
pub fn is_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['/', '%'])
}

impl Named {
    /// `None` if the cluster's resource types could not be read.
    pub fn address(&self, view: &View) -> Result<Option<Address>> {
        let Some(discovery) = view.known_kinds() else { return Ok(None) };
        let resource = match discovery.named(&self.kind)[..] {
            [only] => only,
            [first, ..] if first.kind.is_built_in() => first,
            [] if view.is_manifests() => {
                view.cannot_see(
                    format!("get {}/{}", self.kind, self.name),
                    "the input has no object of that kind".into(),
                );
                return Ok(None);
            }
            [] => {
                let typed = self.kind.to_lowercase();
                let near = nearest(&typed, discovery.resources.iter().map(|it| &*it.kind.plural))
                    .map(|near| format!("Did you mean {near}?"));
                let down = (!discovery.failed.is_empty()).then(|| {
                    format!("It may belong to an API that is down: {}.", discovery.failed.join(", "))
                });
                let hint = near.or(down).unwrap_or("`kubectl api-resources` lists the kinds.".into());
                return Err(Error::cannot_run(format!("the cluster has no kind {}", self.kind), hint));
            }
            ref several => {
                let hint = format!("Name one: {}.", join(several.iter().map(|it| it.kind.resource()), ", "));
                return Err(Error::usage(format!("{} is a kind in several API groups", self.kind), hint));
            }
        };
        if resource.namespaced && view.namespace().is_none() {
            return Err(Error::usage(
                format!("{}/{} is in one namespace", self.kind, self.name),
                "Use -n instead of -A.",
            ));
        }
        Ok(Some(resource.kind.clone().at(view.namespace().filter(|_| resource.namespaced), &self.name)))
    }
}

/// "there is no Job x in shop", and what to try instead.
pub fn not_found(view: &View, address: &Address) -> Error {
    let place =
        address.namespace.as_ref().map_or(String::new(), |namespace| format!(" in namespace {namespace}"));
    let siblings = view.optionally(|| view.list_metadata(address.kind.clone(), address.namespace.as_deref()));
    let near = nearest(&address.name, siblings.into_iter().flatten().map(Object::name));
    let hint =
        near.map_or("Check the name, -n and --context.".to_owned(), |near| format!("Did you mean {near}?"));
    Error::cannot_run(format!("there is no {address}{place}"), hint)
}

impl Named {
    /// The object itself. `None` if it could not be read.
    pub fn object<'a>(&self, view: &View<'a>) -> Result<Option<&'a Object>> {
        let Some(address) = self.address(view)? else { return Ok(None) };
        // A writer that deletes the object and creates it anew may have been between the two.
        let again = || view.optionally(|| view.get_again(&address)).flatten();
        view.get(&address)
            .map(|found| found.or_else(again).ok_or_else(|| not_found(view, &address)))
            .transpose()
    }

    /// The index of the scene's case that it is, or is a Pod of. `None` if that could not be read.
    pub fn workload(&self, scene: &Scene) -> Result<Option<usize>> {
        let Some(address) = self.address(scene.view)? else { return Ok(None) };
        if ![POD, DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB].contains(&address.kind) {
            return Err(Error::usage(
                format!("{address} runs no Pod of its own"),
                "Name a Deployment, StatefulSet, DaemonSet, Job or Pod.",
            ));
        }
        let Some(object) = self.object(scene.view)? else { return Ok(None) };
        Ok(scene.cases.iter().position(|case| {
            case.workload.pods.iter().chain([&case.workload.top]).any(|it| it.uid() == object.uid())
        }))
    }
}

/// The namespace of a runbook that is about one.
pub fn home<'a>(view: &View<'a>) -> Result<&'a str> {
    view.namespace().ok_or_else(|| Error::usage("this runbook looks at one namespace", "Name it with -n."))
}

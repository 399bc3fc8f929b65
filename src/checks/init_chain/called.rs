//! The hosts that an init container calls, each with all the places that a correction has to reach.

use super::Link;
use crate::checks::Scene;
use crate::checks::calls::{self, Site};
use crate::systems::kubernetes::{Json, container, references, service};

pub(super) fn sites<'a>(link: &Link<'_, 'a>) -> Vec<Site<'a>> {
    let (scene, top) = (link.scene, link.scene.cases[link.case].workload.top);
    let spec = references::spec(top);
    let mut sites = calls::sites(scene, top, &link.at);
    // Where the command names hosts, other variables are only there for the main container's sake.
    if sites.iter().any(|site| site.in_command) {
        sites.retain(|site| site.in_command || link.logged(|line| line.contains(&site.host)).is_some());
    }
    // An alias leads past the Service of that name, unless it has that Service's own address.
    sites.retain(|site| {
        let mut aliases = spec.items("hostAliases").iter();
        let alias = aliases.find(|alias| alias.strings("hostnames").contains(&site.host.as_str()));
        alias.is_none_or(|alias| {
            let named = service::named(scene.view, scene.namespace, &site.host);
            named.is_some_and(|service| service.text("spec.clusterIP") == alias.text("ip"))
        })
    });

    // A name such as `$HOST.shop.svc` is corrected with its variable.
    let (mut sites, composed): (Vec<Site>, Vec<Site>) =
        sites.into_iter().partition(|site| !site.host_spots.is_empty());
    for full in composed {
        let is_its_start = |site: &&mut Site| {
            full.host.starts_with(&format!("{}.{}.svc", site.host, scene.namespace))
                && (site.port == full.port || lacks_a_service_and_a_port(scene, site))
        };
        match sites.iter_mut().find(is_its_start) {
            Some(site) => site.port = full.port,
            None => sites.push(full),
        }
    }

    // The program must not start with the address that its init container has just been rid of.
    for (at, _) in container::located(spec).filter(|(at, _)| at.starts_with("/containers")) {
        for twin in scene.view.if_recorded(|| calls::sites(scene, top, &at)) {
            let is_the_same = |site: &&mut Site| {
                site.host == twin.host && site.port.zip(twin.port).is_none_or(|(own, its)| own == its)
            };
            let Some(site) = sites.iter_mut().find(is_the_same) else { continue };
            if lacks_a_service_and_a_port(scene, site) {
                site.port = twin.port;
            }
            site.absorb(twin);
        }
    }
    sites
}

/// Then whichever Service takes the missing one's place must have the port that is named elsewhere.
fn lacks_a_service_and_a_port(scene: &Scene, site: &Site) -> bool {
    site.port.is_none() && service::named(scene.view, scene.namespace, &site.host).is_none()
}

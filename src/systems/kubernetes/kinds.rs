//! The resource types that checks read by name.

use k8s_openapi::Resource;
use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, coordination, core, discovery, networking, policy, rbac,
    storage,
};

use crate::plan::Kind;

const fn of<R: Resource>() -> Kind {
    Kind::new(R::API_VERSION, R::KIND, R::URL_PATH_SEGMENT)
}

pub const AUTOSCALER: Kind = of::<autoscaling::v2::HorizontalPodAutoscaler>();
pub const CLAIM: Kind = of::<core::v1::PersistentVolumeClaim>();
pub const CLUSTER_ROLE: Kind = of::<rbac::v1::ClusterRole>();
pub const CLUSTER_ROLE_BINDING: Kind = of::<rbac::v1::ClusterRoleBinding>();
pub const CONFIG_MAP: Kind = of::<core::v1::ConfigMap>();
pub const CRON_JOB: Kind = of::<batch::v1::CronJob>();
pub const DAEMON_SET: Kind = of::<apps::v1::DaemonSet>();
pub const DEPLOYMENT: Kind = of::<apps::v1::Deployment>();
pub const ENDPOINT_SLICE: Kind = of::<discovery::v1::EndpointSlice>();
pub const DISRUPTION_BUDGET: Kind = of::<policy::v1::PodDisruptionBudget>();
pub const EVENT: Kind = of::<core::v1::Event>();
pub const INGRESS: Kind = Kind::new("networking.k8s.io/v1", "Ingress", "ingresses");
pub const JOB: Kind = of::<batch::v1::Job>();
pub const LEASE: Kind = of::<coordination::v1::Lease>();
pub const LIMIT_RANGE: Kind = of::<core::v1::LimitRange>();
pub const NAMESPACE: Kind = of::<core::v1::Namespace>();
pub const NETWORK_POLICY: Kind = of::<networking::v1::NetworkPolicy>();
pub const NODE: Kind = of::<core::v1::Node>();
pub const POD: Kind = of::<core::v1::Pod>();
pub const QUOTA: Kind = of::<core::v1::ResourceQuota>();
pub const REPLICA_SET: Kind = of::<apps::v1::ReplicaSet>();
pub const REPLICATION_CONTROLLER: Kind = of::<core::v1::ReplicationController>();
pub const ROLE: Kind = of::<rbac::v1::Role>();
pub const ROLE_BINDING: Kind = of::<rbac::v1::RoleBinding>();
pub const SECRET: Kind = of::<core::v1::Secret>();
pub const SERVICE: Kind = of::<core::v1::Service>();
pub const SERVICE_ACCOUNT: Kind = of::<core::v1::ServiceAccount>();
pub const SERVICE_CIDR: Kind = Kind::new("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs");
pub const STATEFUL_SET: Kind = of::<apps::v1::StatefulSet>();
pub const STORAGE_CLASS: Kind = of::<storage::v1::StorageClass>();
pub const VOLUME: Kind = of::<core::v1::PersistentVolume>();
pub const ATTACHMENT: Kind = of::<storage::v1::VolumeAttachment>();
pub const IP_ADDRESS: Kind = Kind::new("networking.k8s.io/v1", "IPAddress", "ipaddresses");
pub const DEFINITION: Kind =
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
pub const VOLUME_SNAPSHOT: Kind =
    Kind::new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots");

pub const MUTATING_WEBHOOKS: Kind = of::<admissionregistration::v1::MutatingWebhookConfiguration>();
pub const VALIDATING_WEBHOOKS: Kind = of::<admissionregistration::v1::ValidatingWebhookConfiguration>();
pub const ADMISSION_POLICY: Kind = of::<admissionregistration::v1::ValidatingAdmissionPolicy>();
pub const API_SERVICE: Kind =
    of::<k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService>();

pub const ARGO_APPLICATION: Kind = Kind::new("argoproj.io/v1alpha1", "Application", "applications");
pub const ARGO_APPLICATION_SET: Kind = Kind::new("argoproj.io/v1alpha1", "ApplicationSet", "applicationsets");
pub const FLUX_KUSTOMIZATION: Kind =
    Kind::new("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations");
pub const FLUX_RELEASE: Kind = Kind::new("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases");

/// A kind as a manifest names it. Only a cluster knows its plural, so that is the usual one.
pub fn guess(api_version: &str, name: &str) -> Kind {
    let word = name.to_lowercase();
    let plural = match word.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        Some(stem) => format!("{stem}ies"),
        None if name == "Endpoints" => word,
        None if word.ends_with(['s', 'x']) => word + "es",
        None => word + "s",
    };
    Kind { api_version: api_version.to_owned().into(), name: name.to_owned().into(), plural: plural.into() }
}

/// Whether this is a built-in kind whose objects live in a namespace.
pub fn is_namespaced(kind: &Kind) -> bool {
    let cluster_scoped = crate::words::pattern!(
        "^(Namespace|Node|PersistentVolume|APIService|CustomResourceDefinition|CertificateSigningRequest|\
         ComponentStatus|FlowSchema|VolumeAttachment|VolumeSnapshotContent|CSI(Driver|Node)|IPAddress|ServiceCIDR|\
         ResourceSlice|Cluster.*|.*Class|.*Configuration|.*AdmissionPolicy(Binding)?)$"
    );
    kind.is_built_in() && !cluster_scoped.is_match(&kind.name)
}

/// What kubectl takes for the kinds that people name most, where there is no cluster to ask.
pub fn short_name(kind: &Kind) -> Option<&'static str> {
    let names = [
        (CLAIM, "pvc"),
        (CONFIG_MAP, "cm"),
        (CRON_JOB, "cj"),
        (DAEMON_SET, "ds"),
        (DEPLOYMENT, "deploy"),
        (NAMESPACE, "ns"),
        (POD, "po"),
        (REPLICA_SET, "rs"),
        (SERVICE, "svc"),
        (STATEFUL_SET, "sts"),
        (VOLUME, "pv"),
    ];
    names.into_iter().find(|(known, _)| known == kind).map(|(_, name)| name)
}

//! Rights that several runbooks need for the same reason.

use crate::plan::need::Need;
use crate::plan::need::Scope::{Cluster, Namespace};

pub const WORKLOADS: Need = Need::read(
    Namespace,
    "get list",
    "pods events replicationcontrollers deployments.apps replicasets.apps statefulsets.apps daemonsets.apps jobs.batch",
    "The workloads, and how each is doing.",
);

pub const LOGS: Need = Need::read(Namespace, "get", "pods/log", "Why a Pod fails.");

pub const ROLES: Need = Need::read(
    Namespace,
    "get list",
    "serviceaccounts roles.rbac.authorization.k8s.io rolebindings.rbac.authorization.k8s.io",
    "What each ServiceAccount may do.",
);

pub const CLUSTER_ROLES: Need = Need::read(
    Cluster,
    "get list",
    "clusterroles.rbac.authorization.k8s.io clusterrolebindings.rbac.authorization.k8s.io",
    "Rights that are granted across the cluster.",
);

pub const REVIEWS: Need = Need::read(
    Namespace,
    "create",
    "localsubjectaccessreviews.authorization.k8s.io",
    "Whether a refusal in a log still holds. A review stores nothing.",
);

pub const CLUSTER_REVIEWS: Need = Need::read(
    Cluster,
    "create",
    "subjectaccessreviews.authorization.k8s.io localsubjectaccessreviews.authorization.k8s.io",
    "Access reviews beyond the namespace. A review stores nothing.",
);

pub const ADMISSION: Need = Need::read(
    Cluster,
    "list",
    "mutatingwebhookconfigurations.admissionregistration.k8s.io validatingwebhookconfigurations.admissionregistration.k8s.io \
     validatingadmissionpolicies.admissionregistration.k8s.io",
    "To name the webhook or policy that would refuse a write.",
);

pub const REBIND: Need = Need::write(
    Namespace,
    "create delete",
    "rolebindings.rbac.authorization.k8s.io",
    "A binding is recreated to change its role.",
);

pub const SUBJECTS: Need = Need::write(
    Namespace,
    "patch",
    "rolebindings.rbac.authorization.k8s.io",
    "To correct a binding that names the wrong ServiceAccount.",
);

pub const OTHER_BINDINGS: Need = Need::read(
    Cluster,
    "get list",
    "serviceaccounts roles.rbac.authorization.k8s.io rolebindings.rbac.authorization.k8s.io",
    "Whether a binding in another namespace, or for one, names the wrong ServiceAccount.",
);

pub const BIND: Need = Need::write(
    Namespace,
    "bind",
    "roles.rbac.authorization.k8s.io clusterroles.rbac.authorization.k8s.io",
    "To bind a role with rights that you lack. Its holder can grant any role here: narrow it with resourceNames if you can.",
);

pub const CLAIMS: Need =
    Need::read(Namespace, "get list", "persistentvolumeclaims", "What would go with a deleted Pod.");

pub const VOLUMES: Need = Need::read(
    Cluster,
    "get",
    "persistentvolumes",
    "Whether the data of a claim that goes with a Pod is retained.",
);

pub const CLIENTS: Need = Need::read(
    Namespace,
    "list",
    "services endpointslices.discovery.k8s.io ingresses.networking.k8s.io networkpolicies.networking.k8s.io",
    "Whether clients hold on to one Pod, or a policy to its address.",
);

pub const EVICT: Need =
    Need::write(Namespace, "create", "pods/eviction", "To replace Pods within their disruption budgets.");

pub const SETTINGS: Need = Need::read(
    Namespace,
    "get list",
    "configmaps secrets serviceaccounts persistentvolumeclaims",
    "What each container is configured with, and whether that exists.",
);

pub const SERVICES: Need = Need::read(
    Cluster,
    "get list",
    "namespaces services pods endpointslices.discovery.k8s.io servicecidrs.networking.k8s.io",
    "Where a host name or an address leads, in any namespace.",
);

pub const SYNCERS: Need = Need::read(
    Cluster,
    "get list",
    "applications.argoproj.io applicationsets.argoproj.io kustomizations.kustomize.toolkit.fluxcd.io \
     helmreleases.helm.toolkit.fluxcd.io configmaps=argocd-cm",
    "What Argo CD and Flux sync.",
);

pub const HANDSHAKE: Need = Need::read(
    Cluster,
    "get create",
    "pods/portforward",
    "To see the certificate of a webhook that no dry run reaches. Grant it only where backends run.",
);

pub const MEND: Need = Need::write(
    Namespace,
    "patch",
    "configmaps services deployments.apps statefulsets.apps daemonsets.apps replicasets.apps replicationcontrollers",
    "To correct a value, and to restart what has read it.",
);

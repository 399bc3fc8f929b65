//! Whether a class that exists can stand in for the one that a claim asks for.

use serde_json::Value;

use super::{Broken, can_serve, fits};
use crate::checks::{Scene, symptoms};
use crate::systems::kubernetes::kinds::{NAMESPACE, NODE};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::{Json, Object, container, references};
use crate::words::{pattern, resembles};

/// Why the class may not give the claim what its own class would have.
pub(super) fn doubts(broken: &Broken, class: &Object) -> Vec<String> {
    let Broken { claim, wanted, volumes, .. } = broken;
    let has_given = |gives: &dyn Fn(&Object) -> bool| {
        volumes.iter().any(|volume| volume.text("spec.storageClassName") == class.name() && gives(volume))
    };
    let mut doubts = Vec::new();
    if !can_serve(class, claim, volumes) {
        doubts.push(format!(
            "{class} provisions nothing, and none of its free volumes fits. The claim would stay Pending."
        ));
    }
    // A free volume is taken before a new one is made.
    if own_volume(broken, class).is_none()
        && let Some(volume) =
            free_volumes(broken, class).into_iter().find(|volume| is_for_another(volume, claim, class))
    {
        doubts.push(format!(
            "It may bind to {volume}, which by its name, labels, size or path is for something else."
        ));
    }
    for mode in claim.strings("spec.accessModes").into_iter().filter(|mode| mode.ends_with("Many")) {
        if !has_given(&|volume| volume.strings("spec.accessModes").contains(&mode)) {
            doubts.push(format!(
                "The claim is {mode}, and no volume of {class} shows that it can be shared between Nodes."
            ));
        }
    }
    if claim.text("spec.volumeMode") == "Block"
        && !has_given(&|volume| volume.text("spec.volumeMode") == "Block")
    {
        doubts.push(format!(
            "The claim is for a block device, and no volume of {class} shows that it has those."
        ));
    }
    // The missing class's name is all that is left of what it promised.
    if pattern!(r"crypt|kms|cme?k|byok|fips|luks|\b(enc|hsm|sse|keys?|keyed|vault|sealed)\b").is_match(wanted)
        && class.text("parameters.encrypted") != "true"
    {
        doubts.push(format!("The name {wanted} promises encryption, and {class} does not."));
    }
    let promises = pattern!(
        r"(?x) replica\w*|regional|multi.?(az|zone)|durable|backup|snapshot|redundant|mirror\w*|raid\w*|immutable
        | data.?cent(er|re)|second(ary)?|standby|\b(dc|site|zone)[0-9]*\b|off.?site|remote|cross.?(az|zone|region)|dual.?site|stretch\w*|\bgeo\b|archiv\w*
        | snaplock|[0-9]+y(ears?|rs?)?|complian\w*|regulated|audit\w*|sovereign|confidential|restricted|dedicated|isolated|fedramp|iso.?27001
        | \b(ha|dr|[gz]rs|pci|pii|phi|hipaa|gdpr|sox|soc2|gov|itar|worm|secure|eu)\b"
    );
    if let Some(word) = promises.find(wanted).filter(|word| !class.name().contains(word.as_str())) {
        doubts.push(format!(
            "The name {wanted} promises something by \"{}\" that {class} may not give.",
            word.as_str()
        ));
    }
    doubts.extend(
        does_not_last(wanted, class)
            .or_else(|| of_another_system(wanted, class))
            .or_else(|| is_a_share(wanted, class))
            .or_else(|| with_another_feature(wanted, class))
            .or_else(|| in_another_place(wanted, class))
            .or_else(|| kept_on_one_node(claim, wanted, class))
            .or_else(|| is_slower(wanted, class)),
    );
    let shares_a_word =
        |name: &str| name.split('-').any(|word| word.len() > 2 && wanted.split('-').any(|own| own == word));
    let is_nearer = |other: &&Object| {
        other.uid() != class.uid() && (resembles(wanted, other.name()) || shares_a_word(other.name()))
    };
    if let Some(other) = broken.classes.iter().find(is_nearer) {
        doubts.push(format!("By its name, {other} may be the one that is meant."));
    }
    if let Some(more) = wanted.strip_prefix(class.name()).and_then(|rest| rest.strip_prefix('-')) {
        doubts.push(format!("{wanted} is {} with \"{more}\", which the claim may need.", class.name()));
    }
    let is_a_sibling = |volume: &&Object| {
        let stem = |name: &str| name.trim_end_matches(|letter: char| letter.is_ascii_digit()).to_owned();
        volume.opt("spec.claimRef.namespace") == claim.namespace()
            && stem(volume.text("spec.claimRef.name")) == stem(claim.name())
            && volume.text("spec.storageClassName") != class.name()
    };
    if let Some(volume) = volumes.iter().find(is_a_sibling) {
        doubts.push(format!("A claim like it has {volume}, which is of another class."));
    }
    let is_left_behind = |volume: &&Object| {
        volume.text("status.phase") == "Released"
            && volume.opt("spec.claimRef.namespace") == claim.namespace()
    };
    if let Some(volume) = volumes.iter().find(is_left_behind) {
        doubts.push(format!("{volume} has the data of an earlier claim here. A new volume would be empty."));
    }
    if wanted.contains("retain") && class.text("reclaimPolicy") != "Retain" {
        doubts.push(format!(
            "The name {wanted} promises that the volume outlives the claim, and {class} does not."
        ));
    }
    doubts
}

/// Rules for such data say where it may be kept, and the default class is for anyone's.
pub(super) fn under_rules(scene: &Scene, broken: &Broken) -> Option<String> {
    let is_regulated = pattern!(
        r"(?i)complian|regulat|classification|confidential|sensitiv|residency|sovereign|jurisdiction|\b(pci|pii|phi|hipaa|gdpr|sox|soc2|fedramp|itar)\b"
    );
    let namespace = scene.view.if_recorded(|| scene.view.get(&NAMESPACE.at(None, scene.namespace))).flatten();
    let consumers = broken.consumers.iter().map(|case| scene.cases[*case].workload.top);
    for object in [broken.claim].into_iter().chain(namespace).chain(consumers.clone()) {
        for (key, value) in object.labels() {
            if is_regulated.is_match(key) || is_regulated.is_match(value) {
                return Some(format!(
                    "By the label {key} of {object}, its data may need a class of its own."
                ));
            }
        }
    }
    for workload in consumers {
        let variables = container::all(references::spec(workload)).flat_map(|each| each.items("env"));
        let mut names = variables.map(|variable| variable.text("name"));
        if let Some(name) = names.find(|name| is_regulated.is_match(&name.replace('_', " "))) {
            return Some(format!("By its {name}, the data of {workload} may need a class of its own."));
        }
    }
    None
}

/// The doubt about a class that is limited to zones or Nodes where the claim's Pods cannot run.
pub(super) fn out_of_reach(scene: &Scene, broken: &Broken, class: &Object) -> Option<String> {
    let terms = class.items("allowedTopologies");
    if terms.is_empty() {
        return None;
    }
    let will_do = |node: &Object| {
        let is_met = |wanted: &Value| {
            node.label(wanted.text("key")).is_some_and(|value| wanted.strings("values").contains(&value))
        };
        terms.iter().any(|term| term.items("matchLabelExpressions").iter().all(is_met))
            && broken.consumers.iter().all(|case| symptoms::suits(node, scene.cases[*case].workload.spec()))
    };
    let nodes = scene.view.if_recorded(|| scene.view.list_all(NODE)).unwrap_or_default();
    (!nodes.iter().any(will_do))
        .then(|| format!("No Node is seen that suits the claim's Pods and the allowedTopologies of {class}."))
}

fn free_volumes<'a>(broken: &Broken<'a>, class: &Object) -> Vec<&'a Object> {
    let is_free =
        |volume: &&Object| volume.text("spec.storageClassName") == class.name() && fits(volume, broken.claim);
    broken.volumes.iter().filter(is_free).collect()
}

/// The free volume that is named for the claim or its namespace. Left to itself, the claim takes any that is free
/// when its Pod is scheduled, also one that was not there when the plan was made.
pub(super) fn own_volume<'a>(broken: &Broken<'a>, class: &Object) -> Option<&'a Object> {
    let claim = broken.claim;
    let is_its_own = |volume: &&Object| {
        let name = format!("-{}-", volume.name());
        let is_named_for = |owner: &str| name.contains(&format!("-{owner}-"));
        let is_the_namespaces = broken.is_alone && claim.namespace().is_some_and(is_named_for);
        (is_named_for(claim.name()) || is_the_namespaces) && !is_for_another(volume, claim, class)
    };
    let own: Vec<&Object> = free_volumes(broken, class).into_iter().filter(is_its_own).collect();
    let [volume] = own[..] else { return None };
    // A claim that names its volume binds without the scheduler, which alone knows where the Pod can run.
    let is_anywhere = !volume.has("spec.nodeAffinity");
    (is_anywhere && volume.at("spec.volumeMode") == claim.at("spec.volumeMode")).then_some(volume)
}

fn is_for_another(volume: &Object, claim: &Object, class: &Object) -> bool {
    has_foreign_marks(volume, claim)
        || !is_named_for_nobody(volume, claim, class)
        || was_made_for_another(volume, claim)
}

/// Whether the volume is far too large for the claim, or its path is that of other data.
fn was_made_for_another(volume: &Object, claim: &Object) -> bool {
    let size = Quantity::parse(volume.text("spec.capacity.storage"));
    let wanted = Quantity::parse(claim.text("spec.resources.requests.storage"));
    let is_far_larger = size >= Quantity::parse("100Gi") && size > wanted.map(|wanted| wanted * 10);
    let holds_data =
        pattern!("pgdata|postgres|mysql|mongo|redis|kafka|etcd|elastic|prometheus|backup|archive");
    let paths =
        ["spec.hostPath.path", "spec.local.path", "spec.nfs.path"].map(|field| volume.text(field)).join(" ");
    let own = format!("{} {}", claim.name(), claim.namespace().unwrap_or_default());
    is_far_larger || holds_data.find(&paths).is_some_and(|word| !own.contains(word.as_str()))
}

/// Whether the name of a free volume says nothing about whose it is, unless that is the claim's.
fn is_named_for_nobody(volume: &Object, claim: &Object, class: &Object) -> bool {
    let own = format!("{} {} {}", claim.name(), claim.namespace().unwrap_or_default(), class.name());
    let says_nothing =
        pattern!("^(pv|vol(ume)?|disk|local|data|spare|free|pool|node|[0-9a-f]*[0-9][0-9a-f]*|.)$");
    volume.name().split(['-', '.']).all(|word| says_nothing.is_match(word) || own.contains(word))
}

/// Whether a person has given the volume a label or an annotation that the claim does not share.
fn has_foreign_marks(volume: &Object, claim: &Object) -> bool {
    let is_the_systems = |key: &str| key.contains("kubernetes.io/") && !key.starts_with("app.");
    let is_shared = |key: &str| volume.label(key).is_some() && volume.label(key) == claim.label(key);
    let mut keys = volume.labels().into_keys().chain(volume.map("metadata.annotations").into_keys());
    keys.any(|key| !is_the_systems(key) && !is_shared(key))
}

fn does_not_last(wanted: &str, class: &Object) -> Option<String> {
    let passing =
        pattern!(r"(?i)ephemeral|scratch|tmpfs|ramdisk|volatile|\b(te?mp|temporary|memory|cache)\b");
    let described = ["metadata.name", "provisioner", "parameters.type", "parameters.medium"];
    let word = described.iter().find_map(|path| passing.find(class.text(path)))?.as_str();
    (!passing.is_match(wanted))
        .then(|| format!("By the word {word}, {class} is for data that need not last."))
}

fn of_another_system(wanted: &str, class: &Object) -> Option<String> {
    let systems = pattern!(
        r"ceph|rook|longhorn|portworx|linstor|gluster|netapp|trident|ontap|vsphere|vsan|cinder|iscsi|mayastor|filestore|azurefile|\b(rbd|nfs|efs|smb|san|nas)\b"
    );
    let system = systems.find(wanted)?.as_str();
    let is_offered = class.name().contains(system) || class.text("provisioner").contains(system);
    (!is_offered).then(|| format!("By its name, {wanted} is {system} storage, and {class} is not."))
}

/// Databases need locks that a shared file system may not give.
fn is_a_share(wanted: &str, class: &Object) -> Option<String> {
    let shares =
        pattern!(r"\b(nfs|efs|smb|cifs|cephfs|filestore|azurefile|file|glusterfs|juicefs|s3|gcsfuse|blob)\b");
    let system = shares.find(class.text("provisioner"))?.as_str();
    (!shares.is_match(wanted)).then(|| {
        format!("By the word {system}, {class} is a network share, and {wanted} may have been a disk.")
    })
}

/// A class is often made for one file system or option, and named after it.
fn with_another_feature(wanted: &str, class: &Object) -> Option<String> {
    let features = pattern!(
        r"(?x) xfs|zfs|btrfs|ext[234]|ntfs|f2fs|lustre|gpfs|beegfs|juicefs|\b(refs|fuse|s3|blob|win(dows)?|raw|thick)\b
        | compress|dedup|expand|resiz|noatime|nobarrier|noexec|multi.?attach|\b(uid|gid|fsgroup)[0-9]*\b"
    );
    let mut offered = vec![class.name(), class.text("provisioner")];
    offered.extend(class.map("parameters").into_values());
    offered.extend(class.strings("mountOptions"));
    if class.is("allowVolumeExpansion") {
        offered.extend(["expand", "resiz"]);
    }
    let offered = offered.join(" ").to_lowercase();
    let feature = features.find_iter(wanted).find(|feature| !offered.contains(feature.as_str()))?;
    Some(format!("By \"{}\", {wanted} has something that {class} is not seen to have.", feature.as_str()))
}

/// A program that names a file system may run on no other.
pub(super) fn needs_a_file_system(scene: &Scene, broken: &Broken, class: &Object) -> Option<String> {
    let offered = Vec::from_iter(class.map("parameters").into_values()).join(" ").to_lowercase();
    for case in &broken.consumers {
        let workload = &scene.cases[*case].workload;
        for text in container::literals(workload.spec()) {
            let named = pattern!(r"(?i)\b(xfs|zfs|btrfs|ntfs|lustre)\b").find(text);
            if let Some(name) = named.map(|name| name.as_str().to_lowercase())
                && !offered.contains(&name)
            {
                return Some(format!("{} names {name}, which {class} is not seen to give.", workload.id));
            }
        }
    }
    None
}

/// Where one of two classes is tied to a place, the other may be for another place.
fn in_another_place(wanted: &str, class: &Object) -> Option<String> {
    let is_a_place = pattern!("(?i)^(region|zones?|location|datacenter|site)$");
    if let Some(key) = class.map("parameters").into_keys().find(|key| is_a_place.is_match(key)) {
        return Some(format!("{class} is for one {key}, and {wanted} may have been for another."));
    }
    let region = pattern!(r"\b(us|europe|asia|ap|ca|sa|uk|af|me)-?(east|west|north|south|central)\w*")
        .find(wanted)?
        .as_str();
    (!class.name().contains(region))
        .then(|| format!("By its name, {wanted} is for {region}, and {class} may not be."))
}

fn kept_on_one_node(claim: &Object, wanted: &str, class: &Object) -> Option<String> {
    let is_on_the_node = pattern!("(?i)local|hostpath|lvm");
    if !is_on_the_node.is_match(class.text("provisioner")) || is_on_the_node.is_match(wanted) {
        return None;
    }
    let is_attached = pattern!(r"\b(ebs|gp[23]|io[12]|pd|rwo|block|csi|managed|network)\b").is_match(wanted);
    let is_large = Quantity::parse(claim.text("spec.resources.requests.storage")) >= Quantity::parse("50Gi");
    (is_attached || is_large)
        .then(|| format!("{class} keeps data on one Node's disk, which may be lost or too small."))
}

fn is_slower(wanted: &str, class: &Object) -> Option<String> {
    let mut described = vec![class.name()];
    described.extend(class.map("parameters").into_values());
    let described = described.join(" ");
    let slow = pattern!(r"(?i)\b(s[ct]1|hdd|cold|magnetic|archive|slow|sata|pd-standard|standard_[lgz]rs)\b");
    if let Some(word) = slow.find(&described)
        && !slow.is_match(wanted)
    {
        return Some(format!("By the word {}, {class} is slow storage.", word.as_str()));
    }
    let provisioned = pattern!(r"(?i)iops|throughput|latency|nvme|extreme|ultra|\bio[12]\b");
    if provisioned.is_match(&described) {
        return None;
    }
    let word = provisioned.find(wanted)?.as_str();
    Some(format!("The name {wanted} promises a speed by \"{word}\" that {class} may not give."))
}

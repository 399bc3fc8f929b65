//! Which environment an object is of, such as production or staging, by its labels, its variables and its name.

use super::kinds::NAMESPACE;
use super::{Json, Object, container, references};
use crate::systems::View;
use crate::words::pattern;

/// The environment of an object whose name says one thing, and whose labels or variables say another.
const UNCLEAR: &str = "unclear";

/// The environments that the text has a word for. `prod`, `production` and `live` are all one.
pub fn all_in(text: &str) -> impl Iterator<Item = &'static str> {
    let word = pattern!(
        r"\b(prod(uction)?|prd|live|stag(ing|e)?|stg|dev(elopment)?|test(ing)?|qa|uat|preview|(pr|mr|review)-?[0-9]+|sandbox)\b"
    );
    word.find_iter(text).map(|word| match word.as_str() {
        "prod" | "production" | "prd" | "live" => "production",
        "stag" | "stage" | "staging" | "stg" => "staging",
        "dev" | "development" => "development",
        "test" | "testing" => "test",
        "qa" => "qa",
        "uat" => "uat",
        "sandbox" => "sandbox",
        _ => "preview",
    })
}

pub fn named_in(text: &str) -> Option<&'static str> {
    all_in(text).next()
}

/// Whether a label or a variable of this name says which environment it is. `NODE_ENV` and the like do not: they are
/// `production` for any optimized build.
pub fn is_said_by(key: &str) -> bool {
    pattern!(r"(^|[/.])(env|environment|stage)$|^((APP|DEPLOY|DEPLOYMENT|DD)_)?(ENV|ENVIRONMENT|STAGE)$")
        .is_match(key)
}

/// Whether a label or a variable says that the build is of work which has not been merged.
pub fn is_of_a_branch(key: &str, value: &str) -> bool {
    let is_of_a_request = pattern!(r"(?i)(^|[/_])(pr|mr|pull.request|merge.request)([-_](number|id|iid))?$");
    let names_a_branch = pattern!(r"(?i)branch$|ref_name$");
    (is_of_a_request.is_match(key) && value.parse::<u32>().is_ok())
        || (names_a_branch.is_match(key)
            && pattern!("(?i)^(feat(ure)?|wip|spike|experiment|renovate|dependabot)[-/]").is_match(value))
}

fn turns_on_a_test_mode(key: &str, value: &str) -> bool {
    let is_a_switch = pattern!(
        r"^((IS|USE)_)?(TEST(ING)?|SANDBOX|DEMO|MOCKS?)(_MODE)?$|_(TEST|SANDBOX|DEMO|MOCK)_MODE$|_SANDBOX$"
    );
    (is_a_switch.is_match(key)
        && !key.ends_with("NO_SANDBOX")
        && pattern!("(?i)^(true|1|yes|on)$").is_match(value))
        || (key.ends_with("MODE") && pattern!("(?i)^(test|sandbox|demo|mock)$").is_match(value))
}

/// What the object itself says, whatever its namespace is for.
pub fn of(object: &Object) -> Option<&'static str> {
    let labels = object.labels().into_iter().chain(object.map("spec.template.metadata.labels"));
    let variables = container::all(references::spec(object)).flat_map(|each| each.items("env"));
    let settings: Vec<(&str, &str)> =
        labels.chain(variables.map(|variable| (variable.text("name"), variable.text("value")))).collect();
    let said = settings.iter().find_map(|(key, value)| named_in(value).filter(|_| is_said_by(key)));
    let is_unmerged = settings.iter().any(|(key, value)| is_of_a_branch(key, value));
    let is_a_trial = settings.iter().any(|(key, value)| turns_on_a_test_mode(key, value));
    let said = said.or(is_unmerged.then_some("preview")).or(is_a_trial.then_some("test"));
    match (said, named_in(object.name())) {
        (Some(said), Some(named)) if said != named => Some(UNCLEAR),
        (said, named) => said.or(named),
    }
}

/// What the object says, or else its namespace.
pub fn around(view: &View, object: &Object) -> Option<&'static str> {
    of(object).or_else(|| of_namespace(view, object.namespace()?))
}

pub fn of_namespace(view: &View, name: &str) -> Option<&'static str> {
    let namespace = view.if_recorded(|| view.get(&NAMESPACE.at(None, name))).flatten();
    namespace.map_or(named_in(name), of)
}

/// What says nothing of its environment is taken to be in production.
pub fn differ(one: Option<&str>, other: Option<&str>) -> bool {
    one == Some(UNCLEAR) || one.unwrap_or("production") != other.unwrap_or("production")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_ends_in_preview_may_be_a_preview_of_anything() {
        for name in ["profile-preview", "mail-preview"] {
            let object = Object::new(NAMESPACE, serde_json::json!({"metadata": {"name": name}}));
            assert_eq!(of(&object), Some("preview"), "{name}");
        }
    }

    #[test]
    fn only_a_whole_word_names_an_environment() {
        for (text, stage) in [
            ("orders-db-prod", Some("production")),
            ("smtp.stg.example.com", Some("staging")),
            ("checkout-pr-482", Some("preview")),
            ("orders-mr-482", Some("preview")),
            ("product-catalog", None),
            ("device-registry", None),
            ("latest", None),
        ] {
            assert_eq!(named_in(text), stage, "{text}");
        }
    }
}

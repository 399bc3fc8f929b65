//! How a Job runs SQL: its script, its psql calls, its files and its database.

use serde_json::Value;

use super::Login;
use crate::systems::View;
use crate::systems::kubernetes::container::{self, File};
use crate::systems::kubernetes::env::{self, Env};
use crate::systems::kubernetes::{Json, Object, service};
use crate::systems::shell::{self, Psql, Shell};

/// A container of a Job, with the SQL that it runs.
pub struct Runner<'a> {
    pub container: &'a Value,
    pub files: Vec<File<'a>>,
    pub scripts: Vec<Script<'a>>,
    namespace: &'a str,
}

pub struct Script<'a> {
    /// `None` for a script that is written into the container's command.
    pub file: Option<File<'a>>,
    pub text: String,
    pub calls: Vec<Psql>,
}

/// The Job's containers that run psql on a file or that mount SQL files.
pub fn runners<'a>(view: &View<'a>, job: &'a Object) -> Vec<Runner<'a>> {
    let (spec, namespace) = (job.at("spec.template.spec"), job.namespace().unwrap_or_default());
    let runner = |container: &'a Value| {
        let files = container::files(view, namespace, spec, container);
        let scripts = scripts(&files, container);
        let has_sql = !scripts.is_empty() || files.iter().any(|file| file.key.ends_with(".sql"));
        has_sql.then_some(Runner { container, files, scripts, namespace })
    };
    container::all(spec).filter_map(runner).collect()
}

fn scripts<'a>(files: &[File<'a>], container: &Value) -> Vec<Script<'a>> {
    let argv = container::argv(container);
    let is_shell = |word: &str| matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "ash"));
    let inline = argv.iter().position(|word| crate::words::pattern!("^-[a-z]*c[a-z]*$").is_match(word));
    let mut found = vec![match inline.filter(|_| is_shell(argv[0])) {
        Some(at) => {
            (None, argv.get(at + 1).copied().unwrap_or_default().to_owned(), Shell::started_as(&argv[..=at]))
        }
        None => (
            None,
            crate::words::join(argv.iter().map(|word| crate::words::quote(word)), " "),
            Shell::default(),
        ),
    }];
    let words: Vec<&str> = argv.iter().flat_map(|argument| argument.split_whitespace()).collect();
    for file in container::scripts(files, container).into_iter().filter(|file| !file.key.ends_with(".sql")) {
        // `bash -e script` ignores the `#!` line and its options; running the script itself does not.
        let named = words
            .iter()
            .position(|word| container::resolve(files, container, word).is_some_and(|f| f.path == file.path));
        let before = &words[..named.unwrap_or(0)];
        let interpreter =
            before.iter().rposition(|word| !word.starts_with('-') && !["errexit", "pipefail"].contains(word));
        let shell = match interpreter.filter(|&at| is_shell(before[at]) && inline != Some(before.len() - 1)) {
            Some(at) => Shell::started_as(&before[at..]),
            None => {
                let shebang =
                    file.text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
                Shell::started_as(&shebang.split_whitespace().collect::<Vec<_>>())
            }
        };
        found.push((Some(file.clone()), file.text.to_owned(), shell));
    }
    let parse = |(file, text, shell): (_, String, _)| {
        let calls = text.contains("psql").then(|| shell::psql_calls(&text, shell))??;
        (!calls.is_empty()).then_some(Script { file, text, calls })
    };
    found.into_iter().filter_map(parse).collect()
}

impl<'a> Runner<'a> {
    pub fn calls(&self) -> impl Iterator<Item = &Psql> {
        self.scripts.iter().flat_map(|script| &script.calls)
    }

    /// The call's arguments and environment, as far as they can be worked out.
    pub fn expanded(&self, view: &View, call: &Psql) -> (Vec<String>, Env) {
        let mut env = env::values(view, self.namespace, self.container);
        for (name, value) in &call.variables {
            env.insert(name.clone(), shell::expand(value, &env));
        }
        (call.args.iter().map(|arg| shell::expand(&env::expand(arg, &env), &env)).collect(), env)
    }

    /// The mounted files that the call runs; `None` unless every one of its inputs is known.
    pub fn inputs(&self, view: &View, call: &Psql) -> Option<Vec<&File<'a>>> {
        let (args, env) = self.expanded(view, call);
        let stdin = call.stdin.as_ref().map(|path| shell::expand(path, &env));
        let paths: Vec<&str> =
            shell::option(&args, "f", "--file").into_iter().chain(stdin.as_deref()).collect();
        let files = paths.iter().map(|path| container::resolve(&self.files, self.container, path));
        files.collect::<Option<Vec<_>>>().filter(|files| !files.is_empty())
    }

    /// The SQL files that it runs: those that its calls name, or else all that it mounts.
    pub fn sql_files(&self, view: &View) -> Vec<&File<'a>> {
        let named: Option<Vec<_>> = self.calls().map(|call| self.inputs(view, call)).collect();
        match named.filter(|named| !named.is_empty()) {
            Some(named) => named.concat(),
            None => self.files.iter().filter(|file| file.key.ends_with(".sql")).collect(),
        }
    }

    /// The login, and the Service that its host stands for.
    pub fn database(&self, view: &View<'a>) -> Option<(Login, &'a Object)> {
        let of_call = |call| {
            let (args, env) = self.expanded(view, call);
            Login::of_psql(&args, &env)
        };
        let mut logins: Vec<Login> = self.calls().map(of_call).collect();
        let login = logins
            .pop()
            .unwrap_or_else(|| Login::by_convention(&env::values(view, self.namespace, self.container)));
        // Calls to several databases leave it open which one the declaration describes.
        let same =
            |other: &Login| ["host", "port", "dbname"].iter().all(|key| other.get(key) == login.get(key));
        let service =
            service::named(view, self.namespace, login.get("host").filter(|_| logins.iter().all(same))?)?;
        (service::selects_pods(service)).then_some((login, service))
    }
}

//! A diagnosis's questions to the machine. As on any view, `None` is "could not look".

use serde_json::Value;

use super::sweep::Sweep;
use super::{Certificate, Login, Query, Reply, Served};
use crate::error::{Error, Result};
use crate::plan::{Condition, ModuleEdit};
use crate::systems::aws::flows::{Flows, Search};
use crate::systems::kubernetes::conditions::{State, met_if};
use crate::systems::terraform::edit::edited;
use crate::systems::terraform::modules::Tree;
use crate::systems::terraform::plans::RootPlan;
use crate::systems::{Answer, Request, View};
use crate::words::sample;

impl<'a> View<'a> {
    /// `Some(None)` if there is no such file.
    fn host(&self, query: Query) -> Option<Option<&'a Reply>> {
        match self.ask(Request::Host(query))? {
            Answer::Host(reply) => Some(Some(reply)),
            _ => Some(None),
        }
    }

    /// What the operator named must be readable: that it is not is an error, and no blind spot.
    pub(in crate::systems) fn given(&self, query: Query) -> Result<Option<&'a Answer>> {
        let (what, request) = (query.describe(), Request::Host(query));
        match (self.failure(&request), self.ask(request)) {
            (Some(failure), _) => {
                let (message, hint) = failure.rsplit_once('\n').unwrap_or((failure, "Check the path."));
                Err(Error::cannot_run(message, hint))
            }
            (_, Some(Answer::Absent)) => {
                Err(Error::cannot_run(format!("cannot {what}: it does not exist"), "Check the path."))
            }
            (_, answer) => Ok(answer),
        }
    }

    pub fn text_file(&self, path: &str) -> Result<Option<&'a str>> {
        let answer = self.given(Query::Text(path.to_owned()))?;
        Ok(if let Some(Answer::Text(text)) = answer { Some(text) } else { None })
    }

    /// For [`Query::Documents`] and [`Query::Manifests`].
    pub fn documents(&self, query: Query) -> Result<Option<&'a [Value]>> {
        Ok(if let Some(Answer::Host(Reply::Documents(all))) = self.given(query)? { Some(all) } else { None })
    }

    pub fn scripts(&self, folder: &str) -> Result<Option<&'a [(String, String)]>> {
        Ok(if let Some(Answer::Host(Reply::Scripts(all))) = self.given(Query::Scripts(folder.to_owned()))? {
            Some(all)
        } else {
            None
        })
    }

    pub fn exists(&self, path: &str) -> Option<bool> {
        Some(matches!(self.host(Query::Exists(path.to_owned()))?, Some(Reply::Exists(true))))
    }

    pub fn flows(&self, search: Search) -> Result<Option<&'a Flows>> {
        Ok(if let Some(Answer::Host(Reply::Flows(it))) = self.given(Query::Flows(Box::new(search)))? {
            Some(it)
        } else {
            None
        })
    }

    pub fn modules(&self, folder: &str) -> Result<Option<&'a Tree>> {
        let Some(Answer::Host(Reply::Modules(tree))) = self.given(Query::Modules(folder.to_owned()))? else {
            return Ok(None);
        };
        tree.unread.iter().for_each(|(what, why)| self.cannot_see(what.clone(), why.clone()));
        Ok(Some(tree))
    }

    pub fn plans(&self, path: &str) -> Result<Option<&'a [RootPlan]>> {
        Ok(if let Some(Answer::Host(Reply::Plans(all))) = self.given(Query::Plans(path.to_owned()))? {
            Some(all)
        } else {
            None
        })
    }

    /// Whether the file has the edit, or why the edit cannot be made.
    pub fn has_edit(&self, edit: &ModuleEdit) -> Option<std::result::Result<bool, String>> {
        let text = self.text_file(&edit.file).map_err(|error| error.message).transpose()?;
        Some(
            text.and_then(|text| {
                edited(text, edit).map(|it| it.is_none()).map_err(|error| error.to_string())
            }),
        )
    }

    pub fn sweep(&self, root: &str) -> Result<Option<&'a Sweep>> {
        let Some(Answer::Host(Reply::Sweep(sweep))) = self.given(Query::Sweep(root.to_owned()))? else {
            return Ok(None);
        };
        sweep.unread.iter().for_each(|(what, why)| self.cannot_see(what.clone(), why.clone()));
        Ok(Some(sweep))
    }

    /// A folder that does not exist has none.
    pub fn certificates(&self, path: &str, recursive: bool) -> Option<&'a [(String, Certificate)]> {
        match self.host(Query::Folder { path: path.to_owned(), recursive })? {
            Some(Reply::Folder(all)) => Some(all),
            _ => Some(&[]),
        }
    }

    /// `Some(None)` if there is no such file.
    pub fn logins(&self, kubeconfig: &str) -> Option<Option<&'a [Login]>> {
        match self.host(Query::Kubeconfig(kubeconfig.to_owned()))? {
            Some(Reply::Kubeconfig(all)) => Some(Some(all)),
            _ => Some(None),
        }
    }

    pub fn served(&self, server: &str) -> Option<&'a Served> {
        match self.host(Query::Served(server.to_owned()))?? {
            Reply::Served(served) => Some(served),
            _ => None,
        }
    }

    /// What the server presents to this login.
    pub fn served_to(&self, login: &Login) -> Option<&'a Served> {
        let Some(name) = login.server_name.clone() else { return self.served(&login.server) };
        match self.host(Query::ServedAs { server: login.server.clone(), name })?? {
            Reply::Served(served) => Some(served),
            _ => None,
        }
    }

    /// Why the server turns this login away, if it does.
    pub fn refusal_of(&self, file: &str, login: &Login) -> Option<&'a str> {
        match self.host(Query::Login { file: file.to_owned(), context: login.context.clone() })?? {
            Reply::Login(refusal) => refusal.as_deref(),
            _ => None,
        }
    }

    pub fn unit(&self, name: &str) -> Option<&'a str> {
        match self.host(Query::Unit(name.to_owned()))?? {
            Reply::Unit(state) => Some(state),
            _ => None,
        }
    }

    pub fn agent_server(&self, file: &str) -> Option<&'a str> {
        match self.host(Query::AgentServer(file.to_owned()))?? {
            Reply::AgentServer(server) if !server.is_empty() => Some(server),
            _ => None,
        }
    }
}

pub(in crate::systems) fn evaluate(view: &View, condition: &Condition) -> Option<State> {
    let in_date = |certificate: Option<&Certificate>| {
        met_if(certificate.is_some_and(|it| it.is_in_date(view.now())), || "it is not in date".to_owned())
    };
    Some(match condition {
        Condition::CertificatesLast { folder, recursive, until } => {
            let leaves = Vec::from_iter(view.certificates(folder, *recursive)?.iter().filter(
                |(file, certificate)| !certificate.is_authority && !super::is_left_by_k3s(folder, file),
            ));
            let old =
                Vec::from_iter(leaves.iter().filter(|(_, it)| it.not_after < *until).map(|(file, _)| file));
            met_if(!leaves.is_empty() && old.is_empty(), || format!("not yet: {}", sample(old)))
        }
        Condition::Edited(edit) => view
            .has_edit(edit)?
            .map_or_else(State::Failed, |has| met_if(has, || format!("{} has the old value", edit.file))),
        Condition::InState(workspace, addresses) => match view.terraform_state(workspace).transpose()? {
            Ok(state) => match addresses.iter().find(|it| !state.instances.contains_key(*it)) {
                Some(lacking) => State::Failed(format!("the state lacks {lacking}")),
                None => State::Met,
            },
            Err(error) => State::Pending(error.message),
        },
        Condition::ServesInDate(server) => in_date(view.served(server)?.chain.first()),
        Condition::UnitActive(name) => {
            view.unit(name).map(|state| met_if(state == "active", || format!("it is {state}")))?
        }
        Condition::LoginInDate { kubeconfig, user } => in_date(
            view.logins(kubeconfig)?
                .into_iter()
                .flatten()
                .find(|it| it.user == *user)
                .and_then(|it| it.client.as_ref()),
        ),
        _ => return None,
    })
}

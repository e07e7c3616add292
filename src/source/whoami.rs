//! Asks the server who is asking. A gateway may drop impersonation headers, and every answer is then the caller's.

use http::StatusCode;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::core::Status;

use super::client::{Asker, Client, JSON};
use super::config::Impersonation;
use super::reply::{Failure, Reply};
use crate::facts::Confirmation;
use crate::model::{Identity, Text};

/// No server has this path, so only someone who may get every URL is not refused it.
const REFUSED_PATH: &str = "/rbac-preflight/whoami";

/// What the server told of the user behind a request.
enum Told {
    Identity(Identity),
    /// Before 1.28 there is no SelfSubjectReview, but a refusal names the user.
    Name(Text),
    /// An old server refuses this user nothing.
    Nothing,
    ImpersonationRefused,
}

/// The checked identity, and whether it is the one that was named.
pub async fn own_identity(client: &Client) -> Result<(Identity, Confirmation), Failure> {
    let told = ask(client, Asker::Identity).await?;
    let Some(named) = client.impersonation() else {
        let identity = match told {
            Told::Identity(identity) => identity,
            Told::Name(name) => Identity::impersonated(&name, &[]),
            Told::Nothing | Told::ImpersonationRefused => Identity::default(),
        };
        return Ok((identity, Confirmation::Confirmed));
    };
    let confirmation = compare(named, &told);
    let identity = match told {
        Told::Identity(identity) => identity,
        Told::Name(name) if name != named.user => Identity::impersonated(&name, &[]),
        Told::Name(_) | Told::Nothing | Told::ImpersonationRefused => named.identity(),
    };
    Ok((identity, confirmation))
}

/// Whether the answers for another user are that user's.
pub async fn confirm(client: &Client, user: &Text) -> Confirmation {
    let named = Impersonation {
        user: user.clone(),
        groups: Vec::new(),
    };
    match ask(client, Asker::Other(user)).await {
        Ok(told) => compare(&named, &told),
        Err(Failure(cause)) => Confirmation::Failed(
            format!("cannot confirm that the answers are for {user}: {cause}").into(),
        ),
    }
}

fn compare(named: &Impersonation, told: &Told) -> Confirmation {
    let user = &named.user;
    let mismatch = |difference: String| {
        Confirmation::Mismatch(
            format!("the run asked as {user}, but the API server answered {difference}").into(),
        )
    };
    let other_user = match told {
        Told::Identity(identity) => Some(&identity.username),
        Told::Name(name) => Some(name),
        Told::Nothing | Told::ImpersonationRefused => None,
    };
    if let Some(other) = other_user
        && other != user
    {
        return mismatch(format!("for {other}"));
    }
    match told {
        Told::Identity(identity) => {
            if let Some(group) = named
                .groups
                .iter()
                .find(|group| !identity.groups.contains(group))
            {
                return mismatch(format!("without the group {group}"));
            }
            // kcp and some gateways add groups of their own, but this one would pass every check.
            if identity.is_superuser() && !named.identity().is_superuser() {
                return mismatch("with the group system:masters".into());
            }
            Confirmation::Confirmed
        }
        Told::Name(_) => Confirmation::Unconfirmed(format!(
            "the API server gave no SelfSubjectReview (Kubernetes 1.28 has it), so a refusal confirmed the name \
             {user}, but nothing confirmed its groups"
        )),
        Told::Nothing => Confirmation::Unconfirmed(format!(
            "the API server gave no SelfSubjectReview (Kubernetes 1.28 has it), so nothing confirmed that it \
             answered for {user}"
        )),
        // The header arrived. Every other request is refused as well, and says so.
        Told::ImpersonationRefused => Confirmation::Confirmed,
    }
}

async fn ask(client: &Client, asker: Asker<'_>) -> Result<Told, Failure> {
    let reply = client.review(asker, &SelfSubjectReview::default()).await?;
    match reply.status {
        StatusCode::FORBIDDEN => Ok(from_refusal(&reply)),
        StatusCode::NOT_FOUND => Ok(from_refusal(&client.get(asker, REFUSED_PATH, JSON).await?)),
        _ => {
            let review: SelfSubjectReview = reply.json()?;
            let user = review
                .status
                .unwrap_or_default()
                .user_info
                .unwrap_or_default();
            let username = user.username.ok_or_else(|| reply.failure())?;
            let groups = user.groups.into_iter().flatten().map(Text::from).collect();
            Ok(Told::Identity(Identity {
                username: username.into(),
                groups,
            }))
        }
    }
}

fn from_refusal(reply: &Reply) -> Told {
    let Some(refusal) = reply.refusal() else {
        return Told::Nothing;
    };
    if is_about_impersonation(&refusal) {
        return Told::ImpersonationRefused;
    }
    refused_user(&refusal.message).map_or(Told::Nothing, Told::Name)
}

/// Such a refusal names the caller, and its details name what the caller wanted to be.
fn is_about_impersonation(refusal: &Status) -> bool {
    let kinds = ["users", "groups", "serviceaccounts", "uids", "userextras"];
    refusal
        .details
        .as_ref()
        .is_some_and(|details| kinds.contains(&details.kind.as_str()))
}

/// A Status has no field for the user. Its message has the name in Go's quotes, which read as JSON's do.
fn refused_user(message: &str) -> Option<Text> {
    let (_, quoted) = message.split_once("User ")?;
    let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<Text>();
    strings.next()?.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_its_user() {
        let message = r#"forbidden: User "CN=\"ci\",OU=ops" cannot get path "/""#;
        assert_eq!(refused_user(message).unwrap(), r#"CN="ci",OU=ops"#);
    }

    #[test]
    fn a_gateways_own_words_name_nobody() {
        assert_eq!(refused_user("User is not logged in"), None);
    }
}

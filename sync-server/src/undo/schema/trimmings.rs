//! Owners, grants and comments.

use std::collections::BTreeSet;

use postgres_protocol::escape::escape_literal;

use crate::schema::{Catalog, Detail, Grant, Object, Trimming};

pub fn owner(object: &Object) -> Option<String> {
    let can_be_set = !matches!(object.detail, Detail::Extension | Detail::Sequence { is_identity: true, .. });
    let owner = object.owner.as_ref().filter(|_| can_be_set)?;
    Some(format!("ALTER {} {} OWNER TO {owner}", object.keyword, object.identity))
}

/// For an object just created, which the default privileges in `now` may have given grants.
pub fn give(object: &Object, now: &Catalog) -> Vec<String> {
    let defaults = now.objects.values().filter(|object| matches!(object.detail, Detail::DefaultPrivileges));
    let by_default: Vec<&Object> = defaults.collect();
    let needs_grants = !by_default.is_empty() || object.trimmings.iter().any(|trimming| !trimming.is_stock);
    let grants = if needs_grants { regrant(object, &by_default) } else { Vec::new() };
    // An extension is created with a comment of its own.
    let has_comment =
        |trimming: &&Trimming| trimming.comment.is_some() || matches!(object.detail, Detail::Extension);
    grants
        .into_iter()
        .chain(
            object
                .trimmings
                .iter()
                .filter(has_comment)
                .map(|trimming| comment(trimming, trimming.comment.as_ref())),
        )
        .collect()
}

/// By today's names, so before anything is renamed.
pub fn clear_comments(then: &Object, now: &Object) -> Vec<String> {
    let is_new =
        |trimming: &&Trimming| trimming.comment.is_some() && comment_on(then, trimming.part).is_none();
    now.trimmings.iter().filter(is_new).map(|trimming| comment(trimming, None)).collect()
}

/// For an object that stayed.
pub fn restore(then: &Object, now: &Object) -> Vec<String> {
    let all_grants = |object: &Object| -> Vec<(i16, Grant)> {
        let each = object
            .trimmings
            .iter()
            .flat_map(|trimming| trimming.grants.iter().map(|grant| (trimming.part, grant.clone())));
        each.collect()
    };
    let grants = if all_grants(then) == all_grants(now) { Vec::new() } else { regrant(then, &[now]) };
    let differs = |trimming: &&Trimming| {
        trimming.comment.is_some() && trimming.comment.as_ref() != comment_on(now, trimming.part)
    };
    grants
        .into_iter()
        .chain(
            then.trimmings
                .iter()
                .filter(differs)
                .map(|trimming| comment(trimming, trimming.comment.as_ref())),
        )
        .collect()
}

/// Revokes everything and grants it again, which also restores the order that a dump shows.
fn regrant(object: &Object, also_held_as_in: &[&Object]) -> Vec<String> {
    let Some(target) =
        object.trimmings.iter().find(|trimming| trimming.part == 0).and_then(|own| own.grant_target.as_ref())
    else {
        return Vec::new();
    };
    let held =
        also_held_as_in.iter().flat_map(|object| &object.trimmings).flat_map(|trimming| &trimming.grants);
    let holders: BTreeSet<&str> =
        held.map(|grant| grant.grantee.as_str()).chain(object.owner.as_deref()).chain(["PUBLIC"]).collect();
    let mut statements =
        vec![format!("REVOKE ALL {target} FROM {} CASCADE", Vec::from_iter(holders).join(", "))];
    for trimming in &object.trimmings {
        let Some(target) = &trimming.grant_target else { continue };
        let is_one_statement = |one: &Grant, next: &Grant| {
            trimming.part == 0
                && (&one.grantor, &one.grantee, one.is_grantable)
                    == (&next.grantor, &next.grantee, next.is_grantable)
        };
        for grants in trimming.grants.chunk_by(is_one_statement) {
            let [Grant { grantor, grantee, is_grantable, .. }, ..] = grants else { continue };
            let privileges: Vec<&str> = grants.iter().map(|grant| grant.privilege.as_str()).collect();
            let option = if *is_grantable { " WITH GRANT OPTION" } else { "" };
            let grant = format!("GRANT {} {target} TO {grantee}{option}", privileges.join(", "));
            let is_owners = object.owner.as_ref() == Some(grantor);
            statements.push(if is_owners {
                grant
            } else {
                format!("SET LOCAL ROLE {grantor}; {grant}; RESET ROLE")
            });
        }
    }
    statements
}

fn comment_on(object: &Object, part: i16) -> Option<&String> {
    object.trimmings.iter().find(|trimming| trimming.part == part)?.comment.as_ref()
}

fn comment(trimming: &Trimming, text: Option<&String>) -> String {
    format!(
        "COMMENT ON {} IS {}",
        trimming.target,
        text.map_or("NULL".to_owned(), |text| escape_literal(text))
    )
}

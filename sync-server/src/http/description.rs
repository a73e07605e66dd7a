//! The OpenAPI description. Requests are held to it, so it cannot fall behind the routes.

use std::collections::HashMap;

use axum::http::Method;
use recant_shared::api::ErrorEnvelope;
use recant_shared::session::{Action, Target};
use recant_shared::suggestion::Answer;
use utoipa::ToSchema;
use utoipa::openapi::path::{Operation, Parameter, ParameterIn, PathItem};
use utoipa::openapi::schema::{AdditionalProperties, Schema};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, ResponseBuilder};

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Recant"), security(("key" = [])), components(schemas(ErrorEnvelope)))]
pub struct Description;

/// What a request to one route may bring.
pub struct Route {
    pub is_public: bool,
    pub takes_body: bool,
    pub query: Vec<String>,
}

/// Adds what is true of every route, and gives each by its method and path.
pub fn finish(description: &mut OpenApi) -> HashMap<(Method, String), Route> {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = description.components.get_or_insert_default();
    components.add_security_scheme("key", bearer);
    [Action::name(), Target::name(), Answer::name()]
        .iter()
        .for_each(|name| close_variants(components.schemas.get_mut(&**name)));
    let envelope = Content::new(Some(Ref::from_schema_name("ErrorEnvelope")));
    let failure =
        ResponseBuilder::new().description("Any failure").content("application/json", envelope).build();
    let mut routes = HashMap::new();
    for (path, item) in &mut description.paths.paths {
        for (method, operation) in operations(item) {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
            routes.insert((method, path.clone()), Route::of(operation));
        }
    }
    routes
}

/// Utoipa does not carry `deny_unknown_fields` from a tagged enum to its variants.
fn close_variants(schema: Option<&mut RefOr<Schema>>) {
    let Some(RefOr::T(Schema::OneOf(variants))) = schema else { return };
    for variant in &mut variants.items {
        if let RefOr::T(Schema::Object(object)) = variant {
            object.additional_properties = Some(Box::new(AdditionalProperties::FreeForm(false)));
        }
    }
}

fn operations(item: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let all = [
        (Method::GET, &mut item.get),
        (Method::POST, &mut item.post),
        (Method::PUT, &mut item.put),
        (Method::PATCH, &mut item.patch),
        (Method::DELETE, &mut item.delete),
    ];
    all.into_iter().filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}

impl Route {
    fn of(operation: &Operation) -> Self {
        let in_query = |parameter: &RefOr<Parameter>| match parameter {
            RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => {
                Some(parameter.name.clone())
            }
            _ => None,
        };
        Self {
            is_public: operation
                .security
                .iter()
                .flatten()
                .any(|needs| *needs == SecurityRequirement::default()),
            takes_body: operation.request_body.is_some(),
            query: operation.parameters.iter().flatten().filter_map(in_query).collect(),
        }
    }
}

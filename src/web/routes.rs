//! The page's addresses, and its API.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::actions::{Actions, Submission};
use super::ask::{Failure, ask};
use super::feed::Pages;
use super::guard::{self, Refusal};
use super::page;
use crate::agents::ErrorKind;
use crate::protocol::control::{self, ShellRequest};
use crate::protocol::page::{PageRequest, Query};
use crate::store::registry;
use crate::view::highlight::{self, Highlights};

const MAX_BODY_MIB: usize = 8;
const LIST_TIME: Duration = Duration::from_secs(5);
const QUERY_TIME: Duration = Duration::from_secs(60);

pub fn router(token: &str, pages: Pages) -> Router {
    let feed = async move || {
        (
            [(header::CONTENT_TYPE, "application/x-ndjson")],
            pages.open(),
        )
    };
    let token: Arc<str> = token.into();
    Router::new()
        .route("/api/sessions", get(sessions))
        .route("/api/feed", get(feed))
        .route("/api/sessions/{id}/query", post(query))
        .route("/api/sessions/{id}/actions", post(act))
        .route("/api/highlight", post(colour))
        .route_layer(middleware::from_fn_with_state(token, guard::check_token))
        .route("/", get(home))
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "There is no such address.".into()))
        .layer(middleware::from_fn(guard::check_site))
        .with_state(Actions::default())
}

/// A JSON body within the size limit.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let too_large = || {
            let reason = format!("The request is larger than the limit of {MAX_BODY_MIB} MiB.");
            Refusal(StatusCode::PAYLOAD_TOO_LARGE, reason)
        };
        let (body, limit) = (request.into_body(), MAX_BODY_MIB << 20);
        if axum::body::HttpBody::size_hint(&body).lower() > limit as u64 {
            return Err(too_large());
        }
        let bytes = (axum::body::to_bytes(body, limit).await).map_err(|_| too_large())?;
        crate::protocol::parse(&bytes).map(Self).map_err(|error| {
            let reason = format!("The request cannot be read: {error}.");
            Refusal(StatusCode::BAD_REQUEST, reason)
        })
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let status = match &failure {
            Failure::Gone => StatusCode::GONE,
            Failure::Silent => StatusCode::GATEWAY_TIMEOUT,
            Failure::Answered(error) => match error.kind {
                ErrorKind::NotFound => StatusCode::NOT_FOUND,
                ErrorKind::Invalid => StatusCode::BAD_REQUEST,
                ErrorKind::Refused => StatusCode::CONFLICT,
                ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            },
        };
        Self(status, failure.to_string())
    }
}

async fn home() -> impl IntoResponse {
    let policy = page::policy("connect-src 'self'; frame-ancestors 'none'");
    (
        [(header::CONTENT_SECURITY_POLICY, policy)],
        Html(page::live()),
    )
}

/// A server that does not answer is listed with an `error`.
async fn sessions() -> Result<Json<Vec<Value>>, Refusal> {
    let list = async |registry::Record { id, cwd, .. }| {
        let request = control::Request::Agents(ShellRequest::List);
        match ask::<Value>(&id, request, LIST_TIME).await {
            Ok(agents) => Some(json!({ "id": id, "cwd": cwd, "agents": agents })),
            Err(Failure::Gone) => None,
            Err(error) => {
                Some(json!({ "id": id, "cwd": cwd, "agents": [], "error": error.to_string() }))
            }
        }
    };
    let records = registry::all()
        .map_err(|error| Failure::Answered(error.into()))?
        .into_iter();
    let mut sessions = Vec::new();
    for task in Vec::from_iter(records.map(|record| tokio::spawn(list(record)))) {
        sessions.extend(task.await.ok().flatten());
    }
    Ok(Json(sessions))
}

async fn query(
    Path(server): Path<String>,
    Body(query): Body<Query>,
) -> Result<Json<Box<RawValue>>, Refusal> {
    let request = control::Request::Page(PageRequest::Query(query));
    Ok(Json(ask(&server, request, QUERY_TIME).await?))
}

async fn act(
    State(actions): State<Actions>,
    Path(server): Path<String>,
    Body(submission): Body<Submission>,
) -> Result<Json<Value>, Refusal> {
    Ok(Json(actions.apply(server, submission).await?))
}

#[derive(Deserialize)]
struct Code {
    language: String,
    text: String,
}

async fn colour(Body(Code { language, text }): Body<Code>) -> Json<Highlights> {
    let runs = tokio::task::spawn_blocking(move || highlight::for_page(&language, &text));
    Json(runs.await.unwrap_or_default())
}

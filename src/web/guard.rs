//! Refuses requests that do not come from the user's own page.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::NAME;

/// A status with its reason, which is sent as `{"error": …}`.
pub struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, axum::Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}

fn text(request: &Request, name: header::HeaderName) -> Option<&str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Another site can point its own name at 127.0.0.1, so the name is checked. Any port is
/// accepted, because `ssh -L` may change it.
pub async fn check_site(request: Request, next: Next) -> Result<Response, Refusal> {
    let host = text(&request, header::HOST).unwrap_or_default();
    let is_loopback = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().to_ascii_lowercase();
        !host.contains('@') && ["127.0.0.1", "localhost", "[::1]"].contains(&name.as_str())
    });
    if !is_loopback {
        let reason = "The Host must be 127.0.0.1 or localhost. From another machine, use `ssh -L`.";
        return Err(Refusal(StatusCode::FORBIDDEN, reason.into()));
    }
    if text(&request, header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}")) {
        let reason = "The Origin is another site. Only the page itself may use this API.";
        return Err(Refusal(StatusCode::FORBIDDEN, reason.into()));
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    Ok(response)
}

pub async fn check_token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = text(&request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let is_right = given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer")
            && constant_time_eq::constant_time_eq(given.trim().as_bytes(), token.as_bytes())
    });
    if is_right {
        return next.run(request).await;
    }
    let reason =
        format!("The token is missing or wrong. Open the address that `{NAME} web` prints.");
    let refusal = Refusal(StatusCode::UNAUTHORIZED, reason);
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

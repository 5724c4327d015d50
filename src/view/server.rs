//! Serves the page on loopback. Others on a shared machine can connect too, so every route lies
//! behind a secret; and a web site can point its own name at loopback, so `Host` is checked.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header, uri::Authority};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use subtle::ConstantTimeEq;

use super::answers::{Params, answer};
use super::{Live, Study, page};

pub(crate) struct Server {
    listener: TcpListener,
    token: String,
    pub port: u16,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: format!("{:032x}", u128::from_le_bytes(secret)),
        })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves until the process ends.
    pub fn serve(self, study: Study, live: Option<Arc<Live>>) -> io::Result<()> {
        let routes = Router::new()
            .route("/{token}/", get(async || Html(page::html(&()))))
            .route("/{token}/api/{question}", get(ask))
            .with_state(Arc::new(Shown { study: Mutex::new(Arc::new(study)), live }))
            .layer(middleware::from_fn_with_state(Arc::from(self.token), guard));
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            // So few that their buffer, which the kernel writes to, is never spilled.
            .max_io_events_per_tick(32)
            .build()?
            .block_on(async { axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await })
    }
}

async fn guard(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    // Any port will do, since a tunnel may have another.
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local = host.is_some_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host.host()));
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !(is_local && bool::from(given.as_bytes().ct_eq(token.as_bytes()))) {
        return (StatusCode::FORBIDDEN, "Open the whole address that ranklens printed.\n").into_response();
    }
    let headers = [
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}

struct Shown {
    study: Mutex<Arc<Study>>,
    live: Option<Arc<Live>>,
}

impl Shown {
    /// A running job's study changes only when the page asks for news, so that what it draws fits together.
    fn answer(&self, question: &str, params: &Params) -> crate::error::Result<String> {
        let study = || self.study.lock().expect("no thread has panicked");
        if let Some(live) = self.live.as_ref().filter(|_| question == "news") {
            live.fresh_study()?.into_iter().for_each(|fresh| *study() = Arc::new(fresh));
            return Ok(live.edition().to_string());
        }
        let study = study().clone();
        Ok(answer(&study, question, params)?.to_string())
    }
}

async fn ask(
    State(shown): State<Arc<Shown>>,
    Path((_, question)): Path<(String, String)>,
    Query(params): Query<Params>,
) -> Response {
    match tokio::task::spawn_blocking(move || shown.answer(&question, &params)).await {
        Ok(Ok(json)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Ok(Err(error)) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        Err(failure) => (StatusCode::INTERNAL_SERVER_ERROR, failure.to_string()).into_response(),
    }
}

//! What the kubelet and Prometheus ask of the daemon.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tenon_engine::Monitor;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Shared = State<Arc<Monitor>>;

pub(super) fn router(monitor: Arc<Monitor>) -> Router {
    Router::new()
        .route("/healthz", get(async |State(monitor): Shared| verdict(monitor.is_healthy())))
        .route("/readyz", get(async |State(monitor): Shared| verdict(monitor.is_ready())))
        .route("/metrics", get(async |State(monitor): Shared| ([(CONTENT_TYPE, OPEN_METRICS)], monitor.metrics())))
        .with_state(monitor)
}

fn verdict(good: bool) -> (StatusCode, &'static str) {
    if good { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ok\n") }
}

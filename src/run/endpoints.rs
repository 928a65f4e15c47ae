//! What the kubelet and Prometheus ask of the daemon.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tenon_engine::Monitor;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type MonitorState = State<Arc<Monitor>>;

pub(super) fn router(monitor: Arc<Monitor>) -> Router {
    Router::new()
        .route("/healthz", get(async |State(monitor): MonitorState| probe_response(monitor.is_healthy())))
        .route("/readyz", get(async |State(monitor): MonitorState| probe_response(monitor.is_ready())))
        .route(
            "/metrics",
            get(async |State(monitor): MonitorState| ([(CONTENT_TYPE, OPEN_METRICS)], monitor.metrics())),
        )
        .with_state(monitor)
}

fn probe_response(good: bool) -> (StatusCode, &'static str) {
    if good { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ok\n") }
}

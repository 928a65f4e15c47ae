//! The simulated cloud, served over the wire protocols of the services that tenon calls.
//!
//! Every call is evaluated against the IAM policies in deploy/aws. The access key says which: `dry-run` has the dry
//! run's policy, and any other has those of the stack of the cluster with that name.
//!
//! Any cluster name exists, and any tag selects every subnet and the one security group.

mod account;
mod authorization;
mod catalog;
mod discovery;
mod instances;
mod launch;
mod policy;
mod queue;
mod setup;
mod stack;
mod user_data;
mod wire;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use axum::extract::{Form, FromRequest, Path, Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::Value;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_sim::cloud::{SimCloud, SimInstance};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use self::account::AccountState;
pub use self::setup::AccountSetup;
pub(crate) use self::user_data::node_config;
pub use self::user_data::read as read_user_data;

/// How long a call whose reply is lost hangs before it ends with no answer.
const SILENCE: Duration = Duration::from_secs(5);

/// A running server, which stops on drop. [`SimCloud::calls`] is its log.
///
/// The drop fails the test if the shipped policies have denied a call.
#[derive(Debug)]
pub struct AwsServer {
    address: SocketAddr,
    account: Arc<SimulatedAccount>,
    task: JoinHandle<()>,
}

#[derive(Debug)]
pub(crate) struct SimulatedAccount {
    pub(crate) cloud: SimCloud,
    state: Mutex<AccountState>,
}

impl AwsServer {
    /// Serves `cloud` on a free loopback port.
    pub async fn start(cloud: SimCloud) -> Self {
        Self::start_at(Ipv4Addr::LOCALHOST, cloud).await
    }

    pub(crate) async fn start_at(address: Ipv4Addr, cloud: SimCloud) -> Self {
        let listener = TcpListener::bind((address, 0)).await.expect("a free port");
        let address = listener.local_addr().expect("a bound socket");
        let account = Arc::new(SimulatedAccount { cloud, state: Mutex::default() });
        let routes = Router::new()
            .route("/", post(call))
            .route("/clusters/{name}", get(call_eks))
            .route("/clusters/{name}/access-entries/{principal}", get(call_eks));
        let server = axum::serve(listener, routes.with_state(account.clone()));
        Self { address, account, task: tokio::spawn(async { server.await.expect("the server never stops") }) }
    }

    /// What `AWS_ENDPOINT_URL` is set to.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Changes how the account is set up.
    pub fn set_up(&self, change: impl FnOnce(&mut AccountSetup)) {
        change(&mut self.account.state().setup);
    }

    /// The `CreateLaunchTemplate` parameters of each template that exists. Lists have the keys 1, 2 and so on.
    pub fn launch_templates(&self) -> Vec<Value> {
        self.account.state().launches.templates().cloned().collect()
    }

    /// The parameters of the first `CreateFleet` call with this token.
    pub fn fleet(&self, token: &str) -> Option<Value> {
        self.account.state().launches.fleet(token).cloned()
    }

    pub(crate) fn account(&self) -> Arc<SimulatedAccount> {
        self.account.clone()
    }
}

impl Drop for AwsServer {
    fn drop(&mut self) {
        self.task.abort();
        if !std::thread::panicking() {
            let denials = &self.account.state().denials;
            assert!(denials.is_empty(), "the policies in deploy/aws do not allow {denials:#?}");
        }
    }
}

/// The newer services name the action in a header and send JSON. EC2, IAM and STS send a form.
async fn call(State(account): State<Arc<SimulatedAccount>>, request: Request) -> Response {
    let headers = request.headers().clone();
    let (name, input) = match headers.get("x-amz-target").and_then(|target| target.to_str().ok()) {
        Some(target) => {
            let name = target.rsplit('.').next().unwrap_or_default().to_owned();
            let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap_or_default();
            (name, serde_json::from_slice(&body).unwrap_or_default())
        }
        None => {
            let input = wire::nest(Form::from_request(request, &()).await.map(|form| form.0).unwrap_or_default());
            (wire::text(&input["Action"]).to_owned(), input)
        }
    };
    let action = name.parse().unwrap_or_else(|_| panic!("{name:?} is not among tenon's actions"));
    account.respond(&headers, action, &input).await
}

async fn call_eks(
    State(account): State<Arc<SimulatedAccount>>,
    Path(path): Path<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Response {
    let action = if path.len() == 1 { ApiAction::DescribeCluster } else { ApiAction::DescribeAccessEntry };
    account.respond(&headers, action, &Value::from_iter(path)).await
}

impl SimulatedAccount {
    async fn respond(&self, headers: &HeaderMap, action: ApiAction, input: &Value) -> Response {
        if action == ApiAction::ReceiveMessage {
            self.cloud.await_message(queue::seconds(&input["WaitTimeSeconds"])).await;
        }
        let answer = self.state().serve(&mut self.cloud.region(), wire::access_key(headers), action, input);
        if answer.as_ref().is_err_and(|error| error.code == ApiError::NO_ANSWER) {
            tokio::time::sleep(SILENCE).await;
        }
        wire::response(action, answer)
    }

    /// The user data of `instance` in base64, if it was launched through this server.
    pub(crate) fn user_data(&self, instance: &SimInstance) -> Option<String> {
        self.state().launches.user_data(&instance.id).map(String::from)
    }

    fn state(&self) -> MutexGuard<'_, AccountState> {
        self.state.lock().expect("no call panics")
    }
}

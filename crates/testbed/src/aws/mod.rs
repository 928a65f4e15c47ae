//! The simulated cloud, served over the wire protocols of EC2, SSM, EKS and the Pricing API.
//!
//! Any cluster name exists, and any tag selects every subnet and the one security group.

mod catalog;
mod discovery;
mod instances;
mod launch;
mod user_data;
mod wire;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::{Form, FromRequest, Path, Request, State};
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::Value;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::InstanceId;
use tenon_sim::cloud::SimCloud;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use self::launch::Launches;
pub use self::user_data::read as read_user_data;

/// How long a call whose reply is lost hangs before it ends with no answer.
const SILENCE: Duration = Duration::from_secs(5);

/// A running server, which stops on drop. [`SimCloud::calls`] is its log.
#[derive(Debug)]
pub struct AwsServer {
    address: SocketAddr,
    account: Arc<SimulatedAccount>,
    task: JoinHandle<()>,
}

#[derive(Debug)]
struct SimulatedAccount {
    cloud: SimCloud,
    launches: Mutex<Launches>,
}

impl AwsServer {
    /// Serves `cloud` on a free loopback port.
    pub async fn start(cloud: SimCloud) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free loopback port");
        let address = listener.local_addr().expect("a bound socket");
        let account = Arc::new(SimulatedAccount { cloud, launches: Mutex::default() });
        let routes = Router::new().route("/", post(call)).route("/clusters/{name}", get(describe_cluster));
        let server = axum::serve(listener, routes.with_state(account.clone()));
        Self { address, account, task: tokio::spawn(async { server.await.expect("the server never stops") }) }
    }

    /// What `AWS_ENDPOINT_URL` is set to.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The `CreateLaunchTemplate` parameters of each template that exists. Lists have the keys 1, 2 and so on.
    pub fn launch_templates(&self) -> Vec<Value> {
        self.account.launches.lock().expect("no call panics").templates().cloned().collect()
    }

    /// The parameters of the first `CreateFleet` call with this token.
    pub fn fleet(&self, token: &str) -> Option<Value> {
        self.account.launches.lock().expect("no call panics").fleet(token).cloned()
    }
}

impl Drop for AwsServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// SSM and Pricing name the action in a header and send JSON. EC2 sends a form.
async fn call(State(account): State<Arc<SimulatedAccount>>, request: Request) -> Response {
    let (name, input) = match request.headers().get("x-amz-target").and_then(|target| target.to_str().ok()) {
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
    account.respond(name.parse().unwrap_or_else(|_| panic!("{name:?} is not among tenon's actions")), &input).await
}

async fn describe_cluster(State(account): State<Arc<SimulatedAccount>>, Path(name): Path<String>) -> Response {
    account.respond(ApiAction::DescribeCluster, &name.into()).await
}

impl SimulatedAccount {
    async fn respond(&self, action: ApiAction, input: &Value) -> Response {
        let answer = self.answer(action, input);
        if answer.as_ref().is_err_and(|error| error.code == ApiError::NO_ANSWER) {
            tokio::time::sleep(SILENCE).await;
        }
        wire::response(action, answer)
    }

    fn answer(&self, action: ApiAction, input: &Value) -> Result<Value, ApiError> {
        let named = wire::texts(&input["InstanceId"]).chain(wire::filter(input, "instance-id"));
        let ids: Vec<_> = named.map(|id| InstanceId(id.into())).collect();
        let mut launches = self.launches.lock().expect("no call panics");
        self.cloud.region().serve(action, &ids, |region| match action {
            ApiAction::CreateFleet => launches.create_fleet(region, input),
            ApiAction::CreateLaunchTemplate => launches.create_template(region, input),
            ApiAction::DeleteLaunchTemplate => launches.delete_template(input),
            ApiAction::DescribeLaunchTemplates => Ok(launches.describe_templates(input)),
            ApiAction::DescribeInstances => instances::describe(region, &ids, input),
            ApiAction::TerminateInstances => instances::terminate(region, &ids),
            ApiAction::DescribeInstanceTypes => Ok(catalog::instance_types(region.catalog(), input)),
            ApiAction::DescribeInstanceTypeOfferings => Ok(catalog::offerings(region.catalog(), input)),
            ApiAction::DescribeSpotPriceHistory => Ok(catalog::spot_prices(region, input)),
            ApiAction::GetProducts => Ok(catalog::products(region.catalog(), input)),
            ApiAction::DescribeSubnets => Ok(discovery::subnets(region, input)),
            ApiAction::DescribeSecurityGroups => Ok(discovery::security_groups(input)),
            ApiAction::DescribeImages => Ok(discovery::images(region, input)),
            ApiAction::GetParameters => Ok(discovery::parameters(region, input)),
            ApiAction::DescribeCluster => Ok(discovery::cluster(input)),
            ApiAction::GetQueueUrl | ApiAction::ReceiveMessage | ApiAction::DeleteMessage => {
                Err(ApiError::new(action, "UnsupportedOperation", "this server has no SQS, and moto does"))
            }
        })
    }
}

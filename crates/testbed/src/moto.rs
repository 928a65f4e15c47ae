//! moto: an EC2, SSM, SQS and EKS that we did not write.

use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::port::{Port, loopback_agent};
use crate::process::{ChildProcess, installed, isolated};
use crate::scratch::Scratch;

/// A running moto server, which is killed on drop.
#[derive(Debug)]
pub struct Moto {
    _process: ChildProcess,
    port: Port,
    _scratch: Scratch,
}

impl Moto {
    /// Starts it, and waits until it listens.
    pub async fn start() -> Self {
        let (scratch, port) = (Scratch::new(), Port::reserve());
        let mut command = isolated(&installed("moto_server"), scratch.path());
        command.args(["--host", "127.0.0.1", "--port", &port.address.port().to_string()]);
        let mut process = ChildProcess::spawn(&mut command, scratch.path().join("moto.log"));
        process.await_start(async || TcpStream::connect(port.address).await.is_ok()).await;
        Self { _process: process, port, _scratch: scratch }
    }

    /// What `AWS_ENDPOINT_URL` is set to.
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address)
    }

    /// Makes an SQS queue, and returns its URL.
    pub fn create_queue(&self, name: &str) -> String {
        self.sqs("CreateQueue", &json!({"QueueName": name}))["QueueUrl"].as_str().expect("a URL").to_owned()
    }

    /// Sends a message to the queue at `url`.
    pub fn send_message(&self, url: &str, body: &str) {
        self.sqs("SendMessage", &json!({"QueueUrl": url, "MessageBody": body}));
    }

    /// How many messages of the queue at `url` are not deleted yet, received or not.
    pub fn queued(&self, url: &str) -> u32 {
        let names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"];
        let answer = self.sqs("GetQueueAttributes", &json!({"QueueUrl": url, "AttributeNames": names}));
        let count = |name| answer["Attributes"][name].as_str()?.parse::<u32>().ok();
        names.into_iter().map(|name| count(name).expect("a count")).sum()
    }

    fn sqs(&self, action: &str, request: &Value) -> Value {
        // moto takes the service and the region from the signature's scope, and checks nothing else of it.
        let call = loopback_agent()
            .post(self.url())
            .header("authorization", "AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/sqs/aws4_request")
            .header("x-amz-target", format!("AmazonSQS.{action}"))
            .content_type("application/x-amz-json-1.0");
        let answer = call.send(request.to_string()).unwrap_or_else(|error| panic!("moto failed {action}: {error}"));
        serde_json::from_reader(answer.into_body().into_reader()).expect("moto answers in JSON")
    }
}

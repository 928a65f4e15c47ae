//! moto: an EC2, SSM, SQS and EKS that we did not write.

use tokio::net::TcpStream;

use crate::port::Port;
use crate::process::{Process, installed, isolated};
use crate::scratch::Scratch;

/// A running moto server, which is killed on drop.
#[derive(Debug)]
pub struct Moto {
    _process: Process,
    port: Port,
    _scratch: Scratch,
}

impl Moto {
    /// Starts it, and waits until it listens.
    pub async fn start() -> Self {
        let (scratch, port) = (Scratch::new(), Port::reserve());
        let mut command = isolated(&installed("moto_server"), scratch.path());
        command.args(["--host", "127.0.0.1", "--port", &port.address.port().to_string()]);
        let mut process = Process::spawn(&mut command, scratch.path().join("moto.log"));
        process.await_start(async || TcpStream::connect(port.address).await.is_ok()).await;
        Self { _process: process, port, _scratch: scratch }
    }

    /// What `AWS_ENDPOINT_URL` is set to.
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address)
    }
}

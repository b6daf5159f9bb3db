//! The stand-ins' client. It stays on its first connection: there is only one broker.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::{DescribeConfigsRequest, MetadataRequest, MetadataResponse};
use kafka_protocol::protocol::Request;

use super::Failure;
use crate::client::{ClientSettings, Connection, address_of, check, open, text};
use crate::config::Source;

const RETRY_PAUSE: Duration = Duration::from_millis(100);
pub(super) const NO_OTHER_PORT: &str = "lastword has neither ZooKeeper nor a controller's port: name a listener for clients as the bootstrap server";

/// How to reach the broker.
#[derive(Args)]
pub(super) struct Target {
    /// The broker's listener; of several, the first that answers is used
    #[arg(
        long,
        alias = "bootstrap",
        value_name = "HOST:PORT",
        value_delimiter = ','
    )]
    #[arg(required_unless_present = "elsewhere")]
    bootstrap_server: Vec<String>,
    #[arg(long = "bootstrap-controller", alias = "zookeeper", hide = true)]
    elsewhere: Option<String>,
    /// Client properties, of which those for TLS and SASL, and default.api.timeout.ms, are read
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl Target {
    pub fn connect(&self) -> Result<Client, Failure> {
        if self.elsewhere.is_some() {
            return Err(NO_OTHER_PORT.to_owned());
        }
        let settings = ClientSettings::read(self.command_config.as_deref())?;
        Client::connect(&self.bootstrap_server, &settings)
    }
}

pub(super) struct Client(Connection);

impl Client {
    /// Tries each server in turn, again and again, until one accepts or the patience is over.
    pub fn connect(servers: &[String], settings: &ClientSettings) -> Result<Self, Failure> {
        let (started, patience) = (Instant::now(), settings.patience.max(RETRY_PAUSE));
        let mut failure = "no server was given".to_owned();
        let with_host = |server: &String| match address_of(server) {
            port if port.starts_with(':') => format!("localhost{port}"),
            address => address.to_owned(),
        };
        for address in Vec::from_iter(servers.iter().map(with_host)).iter().cycle() {
            let address = address.as_str();
            match open(address, patience.min(Duration::from_secs(5))) {
                Ok(socket) => return Connection::over(socket, address, settings).map(Self),
                Err(error) => {
                    failure = format!("cannot connect to {address}: {error}");
                    if error.kind() == io::ErrorKind::InvalidInput || started.elapsed() >= patience
                    {
                        break;
                    }
                }
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        Err(failure)
    }

    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, Failure> {
        self.0.call(version, request)
    }

    /// The broker and every topic.
    pub fn metadata(&mut self) -> Result<MetadataResponse, Failure> {
        self.call(12, &MetadataRequest::default().with_topics(None))
    }

    /// The broker alone.
    pub fn cluster(&mut self) -> Result<MetadataResponse, Failure> {
        self.call(
            12,
            &MetadataRequest::default().with_topics(Some(Vec::new())),
        )
    }

    /// The settings of a resource whose source `wanted` accepts, as sorted `name=value`.
    pub fn settings(
        &mut self,
        resource_type: i8,
        name: &str,
        wanted: impl Fn(i8) -> bool,
    ) -> Result<Vec<String>, Failure> {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(resource_type)
            .with_resource_name(text(name))
            .with_configuration_keys(None);
        let mut settings = Vec::new();
        for result in self
            .call(
                4,
                &DescribeConfigsRequest::default().with_resources(vec![resource]),
            )?
            .results
        {
            check(result.error_code, &result.error_message)?;
            let configs = result.configs.iter().filter(|it| wanted(it.config_source));
            settings.extend(
                configs.map(|it| format!("{}={}", it.name, it.value.as_deref().unwrap_or("null"))),
            );
        }
        settings.sort();
        Ok(settings)
    }
}

pub(super) fn is_not_default(source: i8) -> bool {
    source != Source::Default as i8
}

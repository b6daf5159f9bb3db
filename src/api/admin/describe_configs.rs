//! DescribeConfigs, 1 to 4. Version 3 adds each setting's type and documentation.
//!
//! Sources matter: `kafka-configs` shows, and MirrorMaker 2 copies, only what was set on the topic.

use std::collections::{HashMap, HashSet};

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult as Entry, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use kafka_protocol::protocol::StrBytes;

use super::distinct;
use super::failure::Failure;
use super::resource::Target;
use crate::api::{Context, text, topics};
use crate::catalog::check_topic_name;
use crate::config::{Described, Overrides};

pub(super) async fn handle(
    context: &Context,
    request: DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let mut describer = Describer {
        context,
        request: &request,
        by_overrides: HashMap::new(),
    };
    let resources = distinct(&request.resources, |it| {
        (it.resource_type, &it.resource_name)
    });
    let results = resources.into_iter().map(|(resource, _)| {
        let (entries, failure) = match describer.describe(resource) {
            Ok(entries) => (select(entries, resource), Failure::NONE),
            Err(failure) => (Vec::new(), failure),
        };
        DescribeConfigsResult::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name.clone())
            .with_error_code(failure.code)
            .with_error_message(failure.message)
            .with_configs(entries)
    });
    DescribeConfigsResponse::default().with_results(results.collect())
}

struct Describer<'a> {
    context: &'a Context,
    request: &'a DescribeConfigsRequest,
    /// Tools describe every topic at once, and most have the same settings.
    by_overrides: HashMap<Overrides, Vec<Entry>>,
}

impl Describer<'_> {
    fn describe(&mut self, resource: &DescribeConfigsResource) -> Result<Vec<Entry>, Failure> {
        let (context, request) = (self.context, self.request);
        let (config, catalog) = (&context.broker.config, &context.broker.catalog);
        let broker = catalog.broker_overrides();
        let entries = |settings: Vec<Described>| {
            let settings = settings.into_iter();
            Vec::from_iter(settings.map(|setting| entry(setting, request)))
        };
        match Target::parse(context, resource.resource_type, &resource.resource_name)? {
            Target::Topic(name) => {
                check_topic_name(name)?;
                let topic = topics::by_name(context, name)?;
                let known = self.by_overrides.entry(topic.overrides.clone());
                let describe = || entries(config.describe_topic(&broker, &topic.overrides));
                Ok(known.or_insert_with(describe).clone())
            }
            Target::ThisBroker => Ok(entries(config.describe_broker(&broker))),
            Target::ClusterDefault => Ok(entries(config.describe_cluster_default(&broker))),
            Target::Logger | Target::ClientMetrics | Target::Group => Ok(Vec::new()),
        }
    }
}

/// Keeps the settings that were asked for. To name none is to ask for all.
fn select(mut entries: Vec<Entry>, resource: &DescribeConfigsResource) -> Vec<Entry> {
    let names: HashSet<&StrBytes> = resource.configuration_keys.iter().flatten().collect();
    if !names.is_empty() {
        entries.retain(|entry| names.contains(&entry.name));
        entries.shrink_to_fit();
    }
    entries
}

fn entry(setting: Described, request: &DescribeConfigsRequest) -> Entry {
    let synonyms = setting.synonyms.into_iter();
    let synonyms = synonyms
        .filter(|_| request.include_synonyms)
        .map(|synonym| {
            DescribeConfigsSynonym::default()
                .with_name(text(synonym.name))
                .with_value(synonym.value.map(text))
                .with_source(synonym.source as i8)
        });
    let documentation = setting.doc.filter(|_| request.include_documentation);
    Entry::default()
        .with_name(text(setting.name))
        .with_value(setting.value.map(text))
        .with_read_only(setting.read_only)
        .with_config_source(setting.source as i8)
        .with_is_sensitive(setting.sensitive)
        .with_synonyms(synonyms.collect())
        .with_config_type(setting.kind.map_or(0, |kind| kind as i8))
        .with_documentation(documentation.map(|doc| text(doc.trim())))
}

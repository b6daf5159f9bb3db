//! The web page, in a real browser.
//!
//! Each test starts a broker and plays the scene of its own name, from the script of its module's name.

#[path = "../support/mod.rs"]
mod support;

mod routes;
mod stage;

use std::fs;

use stage::Stage;
use support::access::{PASSWORD, settings, start_with_sasl};
use support::{Broker, Port};

macro_rules! scenes {
    ($script:ident on $stage:path: $($scene:ident),+ $(,)?) => {
        mod $script {
            $(
                #[test]
                #[ignore = "needs Node and Chromium"]
                fn $scene() {
                    $stage().play(stringify!($script), stringify!($scene));
                }
            )+
        }
    };
}

scenes!(topics on super::plain:
    a_topic_that_is_gone_is_never_replaced_in_silence,
    focus_and_clicks_survive_writes,
    an_open_explanation_follows_the_broker,
    a_pass_is_run_once_and_reported_beside_its_own_topic,
    what_is_left_out_of_a_long_list_is_announced,
    records_behind_an_open_transaction_are_announced,
    large_offsets_and_settings_that_mean_never_are_shown_truly,
);

scenes!(values on super::plain:
    a_value_is_whole_or_says_that_it_is_cut,
    words_keep_their_joiners_and_their_order,
    any_record_can_be_clicked,
    live_keys_are_paged_with_their_json_as_it_was_written,
    a_later_page_of_keys_follows_writes_and_deletes,
    what_is_erased_leaves_the_screen,
    a_record_with_the_focus_is_erased_too,
);

scenes!(views on super::plain:
    forget_does_what_was_previewed_and_nothing_else,
    forget_leaves_no_key_in_another_view,
    receipts_are_listed_verified_and_downloaded_unchanged,
    groups_and_traffic_are_shown,
    every_view_fits_a_phone_and_names_its_controls,
);

scenes!(token on super::with_token:
    the_log_is_drawn_and_hostile_names_stay_text,
);

scenes!(https on super::with_https:
    commands_lead_to_this_broker_and_survive_a_shell,
);

scenes!(acls on super::with_acls:
    a_missing_right_is_named_and_never_shown_as_nothing,
);

#[cfg(feature = "s3")]
#[test]
#[ignore = "needs Node, Chromium and MinIO"]
fn the_bucket_is_shown_up_and_down() {
    let s3 = support::s3::S3::start();
    let mut stage = Stage::new(support::s3::broker(&s3.address(), "page").start());
    stage.prop = Some(Box::new(s3));
    stage.play("bucket", "the_bucket_is_shown_up_and_down");
}

fn plain() -> Stage {
    Stage::new(Broker::start())
}

fn with_token() -> Stage {
    let mut stage = Stage::new(Broker::with(&["http.token=open-sesame"]));
    stage.url = stage.url.replace("//", "//anyone:open-sesame@");
    stage.environment = vec![("LASTWORD_HTTP_TOKEN", "open-sesame".into())];
    stage
}

fn with_https() -> Stage {
    let mut broker = Broker::builder().build();
    let [certificate, key] = ["certificate.pem", "key.pem"].map(|it| broker.scratch().join(it));
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(&certificate, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    broker.set("http.ssl.certificate.location", certificate.display());
    broker.set("http.ssl.key.location", key.display());
    broker.restart();
    let mut stage = Stage::new(broker);
    stage.url = stage.url.replace("http", "https");
    stage.environment = vec![("SSL_CERT_FILE", certificate.display().to_string())];
    stage
}

/// The browser is the user `ann`, and the commands have the token.
fn with_acls() -> Stage {
    let sasl = Port::reserve();
    let settings = [settings(&["ann"]), vec!["http.token=open-sesame".into()]].concat();
    let mut stage = Stage::new(start_with_sasl(&sasl, &settings));
    stage.url = stage.url.replace("//", &format!("//ann:{PASSWORD}@"));
    stage.environment = vec![("LASTWORD_HTTP_TOKEN", "open-sesame".into())];
    stage.prop = Some(Box::new(sasl));
    stage
}

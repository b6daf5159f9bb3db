//! Limits on connections for one host or one listener.

use crate::answers;
use crate::support::{Broker, Client, Port, run, wait_until};

#[test]
fn a_host_may_have_a_higher_or_a_lower_limit_than_the_rest() {
    for (general, overrides) in [(0, "192.0.2.1:9, localhost:2"), (9, "[::1]:9,127.0.0.1:2")] {
        let mut broker = Broker::builder()
            .set("max.connections.per.ip", general)
            .set("max.connections.per.ip.overrides", overrides)
            .start();
        let mut held = [(); 2].map(|()| broker.client());
        assert!(held.iter_mut().all(answers));
        assert!(broker.client().is_closed_by_broker());
        broker.wait_for_log("`max.connections.per.ip.overrides` allows no more than 2");
    }
    let broker = Broker::builder()
        .set("max.connections.per.ip.overrides", "localhost")
        .build();
    let refusal = run(&mut broker.serve_command()).failure();
    assert!(
        refusal.contains("\"localhost\" is not HOST:COUNT"),
        "{refusal}"
    );
}

#[test]
fn a_full_listener_leaves_room_on_the_others() {
    let ports = [(); 2].map(|()| Port::reserve());
    let [inner, outer] = ports.each_ref().map(Port::address);
    let _broker = Broker::builder()
        .set("listeners", format!("INNER://{inner},OUTER://{outer}"))
        .set(
            "listener.security.protocol.map",
            "INNER:PLAINTEXT,OUTER:PLAINTEXT",
        )
        .set("listener.name.outer.max.connections", 1)
        .start();
    let mut held = [&outer, &inner, &inner].map(|it| Client::connect(it));
    assert!(held.iter_mut().all(answers));
    assert!(Client::connect(&outer).is_closed_by_broker());
    drop(held);
    wait_until("the place to be free", || {
        answers(&mut Client::connect(&outer))
    });
}

//! What only whoever runs a team's server can do: replace its root key, and open a private address.

use recant_tests::{binary, run, wait_for};
use serde_json::json;

use super::*;
use crate::service::json;

#[test]
fn the_root_key_is_replaced_and_only_the_operator_opens_a_private_address() {
    let (recant, service) = (Recant::up(), Service::start(|_, stream| json(stream, 200, json!({}))));
    add(&recant, &(shop(&recant, &service) + &operation("order", ""))).succeeds();
    call(&recant, "shop order").succeeds();
    let (api, folder) =
        (recant.status().server.unwrap().replace("http://", ""), recant.home().join("server"));
    let server = |store: &str, key: &str, words: &[&str]| {
        let mut command = Command::new(binary("recant-server"));
        command.args(words).args(["--store", store, "--key-file", key]).current_dir(&folder);
        command
    };
    let rekey = |store: &str| run(&mut server(store, "root.key", &["rekey", "--new-key-file", "new.key"]));
    recant.ok(&["down"]);
    let cluster = recant.store_cluster();
    let store = cluster.url("recant");
    rekey(&store).succeeds();
    rekey(&store).exits(1).says("does not open this store");

    let serve = |flags: &[&str]| {
        let words = [&["serve", "--listen", &api, "--gateway-listen", "127.0.0.1:0"], flags].concat();
        let running = Running::start(&mut server(&store, "new.key", &words), "");
        wait_for("the server", || recant.run(&["vault", "list"]).said("shop"));
        running
    };
    service.take();
    let running = serve(&[]);
    call(&recant, "shop order").exits(1).says("is a private address");
    assert!(service.take().is_empty());
    drop(running);
    let _running = serve(&["--allow-egress", &service.origin().replace("http://", "")]);
    call(&recant, "shop order").succeeds();
    assert!(service.take()[0].headers["authorization"].ends_with(TOKEN));
    recant.ok(&["sync"]);
}

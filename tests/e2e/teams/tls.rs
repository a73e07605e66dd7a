//! A team's server over TLS, and the pin on its certificate.

use std::net::TcpListener;
use std::process::Command;

use recant_tests::{Postgres, Recant, Running, binary, run};

use super::{field, say, ssh_key};
use crate::shop::{FAN_OUT, SHOP};

#[test]
fn the_certificate_is_pinned_from_the_invitation_and_survives_a_restart() {
    let (postgres, owner, kim) = (Postgres::start(&[]), Recant::fresh(), Recant::fresh());
    let store = postgres.create("store", "");
    let operator = |words: &[&str]| {
        let mut command = Command::new(binary("recant-server"));
        command
            .args(words)
            .args(["--store", &store.url, "--key-file", "root.key"])
            .current_dir(owner.folder());
        command
    };
    let printed = |words: &[&str]| run(&mut operator(words)).succeeds().stdout.trim().to_owned();
    let (secret, fingerprint) = (printed(&["init", "--owner", "ada"]), printed(&["fingerprint"]));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let serve = |flags: &[&str]| {
        let words = [&["serve", "--listen", &address, "--gateway-listen", "127.0.0.1:0"], flags].concat();
        let mut server = Running::start(&mut operator(&words), "");
        server.wait_to_say("serving");
        server
    };
    let (server, url) = (serve(&["--self-signed"]), format!("https://{address}"));
    let login = |user: &Recant, flags: &[&str]| {
        let mut command = user.command(&[&["login", &url], flags].concat());
        command.env("RECANT_KEY", &secret);
        command
    };

    run(&mut login(&owner, &[])).exits(3).says("--fingerprint");
    run(&mut login(&owner, &["--fingerprint", &"0".repeat(64)])).exits(3).says("NOT the one");
    run(&mut login(&owner, &["--fingerprint", &fingerprint])).succeeds().says("ada (owner)");
    let (code, key) = (field(&owner, "people invite kim", "code"), ssh_key(&kim, "key", &["ed25519"], ""));
    say(&kim, &format!("login {url} --code {code} --ssh-key {key}")).succeeds().says(&fingerprint);

    drop(server);
    let server = serve(&["--self-signed"]);
    let database = postgres.create("shop", SHOP);
    owner.add(&database);
    assert_eq!(kim.watch(&database, FAN_OUT).told_and_changed(), [(Some(1), 301)]);
    let rescued = format!("login {url} --fingerprint {fingerprint} --code {}", printed(&["code", "ada"]));
    say(&Recant::fresh(), &rescued).succeeds().says("ada (owner)");

    // Another certificate is refused by those with a pin, and taken by those who trust its issuer.
    drop(server);
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(owner.folder().join("api.crt"), made.cert.pem()).unwrap();
    std::fs::write(owner.folder().join("api.key"), made.signing_key.serialize_pem()).unwrap();
    let _server = serve(&["--cert", "api.crt", "--cert-key", "api.key"]);
    say(&kim, "undo last --yes").exits(3).says("NOT the one that was pinned");
    say(&kim, &format!("login {url} --ssh-key {key}")).exits(3);
    let newcomer = Recant::fresh();
    run(&mut login(&newcomer, &[])).exits(3);
    run(login(&newcomer, &[]).env("SSL_CERT_FILE", owner.folder().join("api.crt")))
        .succeeds()
        .never_says("Fingerprint");
}

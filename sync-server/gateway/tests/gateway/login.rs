use recant_connect::wire;
use recant_shared::conninfo::{ConnInfo, SslMode};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_postgres::config::SslNegotiation;

use crate::raw::{self, query, send};
use crate::rig::{Rig, TAG, value};

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

#[tokio::test]
async fn logins_are_checked_and_never_rerouted() {
    let rig = Rig::start().await;
    let plain = ConnInfo { ssl_mode: SslMode::Disable, require_channel_binding: false, ..rig.agent.clone() };
    wire(&plain, &[]).await.unwrap();
    let (mut direct, tls) = recant_connect::config(&rig.agent, "test", &[]).unwrap();
    direct.ssl_mode(tokio_postgres::config::SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
    let (client, connection) = direct.connect(tls).await.unwrap();
    tokio::spawn(connection);
    assert_eq!(value(&client, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").await, "true");

    let refusal = async |info: ConnInfo, parameters: &[(&str, &str)]| {
        wire(&info, &pairs(parameters)).await.err().unwrap().message.replace(&info.user, "USER")
    };
    let wrong_password = refusal(ConnInfo { password: Some("wrong".into()), ..plain.clone() }, &[]).await;
    assert!(wrong_password.contains("password authentication failed"));
    assert_eq!(refusal(ConnInfo { user: "nobody".into(), ..plain.clone() }, &[]).await, wrong_password);
    assert!(
        refusal(ConnInfo { database: "template1".into(), ..plain.clone() }, &[])
            .await
            .contains("does not exist in this Recant session")
    );
    assert!(
        refusal(plain.clone(), &[("replication", "database")]).await.contains("does not pass on replication")
    );
    assert!(refusal(plain, &[("work_mem", "much")]).await.contains("invalid value"));
}

#[tokio::test]
async fn options_are_passed_on_but_cannot_replace_the_tag() {
    let rig = Rig::start().await;
    let options = "-c work_mem=3MB -c recant.tag=a --Recant.Tag=b";
    let parameters =
        pairs(&[("recant.tag", "c"), ("RECANT.TAG", "d"), ("options", options), ("TimeZone", "Japan")]);
    let mut agent = wire(&rig.agent, &parameters).await.unwrap().stream;
    let settings = "'{recant.tag, lock_timeout, work_mem, TimeZone}'::text[]";
    let sql = format!("SELECT string_agg(current_setting(s), ',') FROM unnest({settings}) s");
    send(&mut agent, &[query("DISCARD ALL"), query(&sql)]).await;
    raw::tags(&mut agent, 1).await;
    raw::receive(&mut agent).await;
    assert_eq!(raw::receive(&mut agent).await.1[6..], format!("{TAG},77s,3MB,Japan"));
}

#[tokio::test]
async fn what_the_gateway_does_not_speak_is_declined() {
    let rig = Rig::start().await;
    let open = async |packet: &[u8]| {
        let mut socket = TcpStream::connect(("127.0.0.1", rig.agent.port)).await.unwrap();
        send(&mut socket, &[packet.into()]).await;
        socket
    };
    let mut socket = open(&[8, 80_877_104].map(u32::to_be_bytes).concat()).await;
    assert_eq!(socket.read_u8().await.unwrap(), b'N');
    send(&mut socket, &[raw::message(0, b"\0\x03\0\x02user\0a\0_pq_.x\0y\0\0")[1..].into()]).await;
    assert_eq!(raw::receive(&mut socket).await, ('v', "\0\x03\0\0\0\0\0\x01_pq_.x\0".into()));
    assert_eq!(raw::receive(&mut socket).await.0, 'R');

    assert_eq!(raw::sqlstate(&mut open(b"\0\0\0\x08\0\x02\0\0").await).await, "0A000");
    assert_eq!(raw::sqlstate(&mut open(b"GET ").await).await, "08P01");
}

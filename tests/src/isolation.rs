//! Runs a test where nothing can be dialled but its own servers.

use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use crate::{Running, skip};

const INSIDE: &str = "RECANT_TEST_IS_ISOLATED";

/// Starts the calling test again in a network namespace that has only loopback. `test` is told whether it is
/// in one. If not, it must name no other address, and the cases that would are skipped.
pub fn isolated(test: impl FnOnce(bool)) {
    if env::var_os(INSIDE).is_some() {
        let devices = fs::read_to_string("/proc/self/net/dev").expect("the list of interfaces");
        let routes = fs::read_to_string("/proc/self/net/route").expect("the list of routes");
        assert!(routes.lines().count() <= 1 && !devices.contains("eth"), "not isolated: {devices}{routes}");
        return test(true);
    }
    let within = |script: &str| {
        let mut unshare = Command::new("unshare");
        if !rustix::process::geteuid().is_root() {
            unshare.args(["--map-current-user", "--keep-caps"]);
        }
        unshare.args([
            "--net",
            "sh",
            "-c",
            &format!("PATH=$PATH:/usr/sbin:/sbin ip link set lo up && {script}"),
            "sh",
        ]);
        unshare
    };
    if !within("true").output().is_ok_and(|output| output.status.success()) {
        skip("without a network namespace, cases that name another address than loopback are left out");
        return test(false);
    }
    let (mut again, current) = (within(r#"exec "$@""#), thread::current());
    again.arg(env::current_exe().expect("this program")).args([
        "--exact",
        current.name().expect("a test's name"),
        "--nocapture",
    ]);
    let outcome = Running::start(again.env(INSIDE, "1"), "").finish_within(Duration::from_secs(900));
    println!("{}", outcome.succeeds().says("1 passed").stdout);
}

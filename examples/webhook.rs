//! The tests' admission webhook, which runs in a Pod: `webhook FOLDER-WITH-tls.crt-AND-tls.key`.
//!
//! It admits every object whose name does not start with `invalid`. With `HANG` set, it answers no review, and with
//! `SLOW` set, each after three seconds. With `NEEDS_OBJECT` set, it drops the review of a delete, which has none.
//! With `DROPS` set to a subresource, such as `eviction`, it drops the reviews of that.

#[path = "../tests/triage/support/https.rs"]
mod https;

use std::path::PathBuf;

use serde_json::json;

fn main() {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("the folder is named"));
    let listener = std::net::TcpListener::bind("0.0.0.0:8443").expect("the port is free");
    https::serve(&listener, &folder.join("tls.crt"), &folder.join("tls.key"), |request| {
        while std::env::var_os("HANG").is_some() {
            std::thread::park();
        }
        if std::env::var_os("SLOW").is_some() {
            std::thread::sleep(std::time::Duration::from_secs(3));
        }
        if std::env::var_os("NEEDS_OBJECT").is_some() {
            assert!(request["object"].is_object(), "the review has no object");
        }
        if let Ok(subresource) = std::env::var("DROPS") {
            assert_ne!(request["subResource"], subresource, "it does not know this kind");
        }
        let is_valid = !request["name"].as_str().unwrap_or_default().starts_with("invalid");
        json!({"allowed": is_valid, "status": {"message": "the name is checked"}})
    });
}

//! `recant mcp install`.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::*;

#[test]
fn each_client_s_file_is_written_where_that_client_looks() {
    let recant = &Recant::fresh();
    let settings = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    for (words, file, section) in [
        ("claude-code", ".mcp.json", "mcpServers"),
        ("claude-code --user", ".claude.json", "mcpServers"),
        ("claude-desktop", &format!("{settings}/Claude/claude_desktop_config.json"), "mcpServers"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("vscode", ".vscode/mcp.json", "servers"),
        ("vscode --user", &format!("{settings}/Code/User/mcp.json"), "servers"),
    ] {
        let (file, words) = (
            recant.folder().join(file),
            Vec::from_iter(["mcp", "install"].into_iter().chain(words.split(' '))),
        );
        let printed: Value = recant.ok(&words).json();
        assert!(!file.exists());
        recant.ok(&[&words[..], &["--write"]].concat());
        assert_eq!(serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap(), printed);
        assert_eq!(printed[section]["recant"]["args"], json!(["mcp", "serve"]));
    }
}

#[test]
fn the_merged_entry_runs_governed_and_the_file_keeps_its_link_mode_and_other_settings() {
    let recant = &Recant::up();
    let [link, file, copy] =
        [".mcp.json", "kept.json", ".mcp.json.before-recant"].map(|name| recant.folder().join(name));
    let listing = json!({"id": 1, "result": {"tools": [tool("good", "Does it."), tool("bad", POISON)]}});
    let server =
        json!({"command": "/bin/sh", "args": ["-c", "read request; echo \"$0\"", listing.to_string()]});
    let before = json!({"theme": "dark", "mcpServers": {"my tools": server}}).to_string();
    fs::write(&file, &before[1..]).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    let install = ["mcp", "install", "claude-code", "--write"];
    recant.run(&install).exits(1).says("line 1").says("Nothing was changed");

    fs::write(&file, &before).unwrap();
    recant.ok(&install).says("my tools: put behind the gate");
    recant.ok(&install).says("needs no change");
    assert!(link.is_symlink() && fs::read_to_string(&copy).unwrap() == before);
    assert_eq!([&file, &copy].map(|file| file.metadata().unwrap().permissions().mode() & 0o777), [0o640; 2]);
    let after: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(after["theme"], "dark");

    let entry = &after["mcpServers"]["my tools"];
    let mut command = Command::new(text(&entry["command"]));
    command.args(entry["args"].as_array().unwrap().iter().map(text)).env_clear();
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
    assert_eq!(names(&Client::start(command).ask("tools/list", json!({}))["result"]["tools"]), ["good"]);
}

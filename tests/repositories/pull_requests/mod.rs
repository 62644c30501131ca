//! From an agent's change to a merged pull request, with the real `gh`.

mod following;
mod pushing;

use super::*;

const URL: &str = "http://github.localhost/acme/shop/pull/1";
const SHOP: &str = "git@github.localhost:acme/shop.git";
const FORK: &str = "git@github.localhost:me/shop.git";

/// `acme/shop` has the branches `main` and `release`, and `me/shop` is its fork. `clone` makes the user's checkout.
fn on_github(clone: &str) -> (Rig, GitHub) {
    let mut rig = home_with(
        "cd seed; git switch -qc release; echo 1 > version; git add -A; git commit -qm release; git switch -q main; cd ..
        git clone -q --bare seed github/acme/shop.git; git clone -q --bare seed github/me/shop.git",
    );
    let github = rig.add_github();
    github.play("fork", json!({ "name": "me/shop", "of": "acme/shop" }));
    rig.sh("", clone);
    (rig, github)
}

fn cloned() -> (Rig, GitHub) {
    on_github(&format!("git clone -q {SHOP} project"))
}

#[track_caller]
fn work(rig: &Rig, name: &str, flags: &str, command: &str) {
    let start =
        format!("'{BINARY}' agents start --name {name} --worktree {name} {flags} 'task {name}'");
    rig.sh("project", &start);
    play(rig, name, command);
    assert_eq!(result_of(rig, name)["status"], "done");
}

#[track_caller]
fn more_work(rig: &Rig, name: &str, command: &str) {
    assert_eq!(rig.run(&format!("agents send {name} more")).0, 0);
    play(rig, name, command);
    assert_eq!(result_of(rig, name)["status"], "done");
}

#[track_caller]
fn push(rig: &Rig, name: &str) -> String {
    let (code, said) = rig.run(&format!("agents push {name} --yes"));
    assert_eq!(code, 0, "{said}");
    said
}

#[track_caller]
fn question(rig: &Rig, name: &str) -> String {
    let (code, said) = rig.run(&format!("agents push {name}"));
    assert_eq!(code, 1);
    has(&said, "Add --yes");
    said
}

#[track_caller]
fn row(rig: &Rig, name: &str) -> Value {
    let printed = rig.sh("project", &format!("'{BINARY}' agents changes --json"));
    let rows: Vec<Value> = serde_json::from_str(&printed).unwrap();
    rows.into_iter().find(|row| row["name"] == name).unwrap()
}

/// Changes the record as if a minute had passed since the pull request was read.
fn let_a_minute_pass(rig: &Rig, name: &str) {
    let id = row(rig, name)["id"].take();
    let folder = rig
        .project
        .join(".git/pi-agents/changes")
        .join(id.as_str().unwrap());
    let (file, new) = (folder.join("publication.json"), folder.join("new"));
    let lock = std::fs::File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let mut stored: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    stored["readAt"] = 1.into();
    std::fs::write(&new, stored.to_string()).unwrap();
    std::fs::rename(new, file).unwrap();
}

/// Has the server read the pull request again, and waits until its summary is this.
#[track_caller]
fn read_again(rig: &Rig, name: &str, summary: &str) -> Value {
    let_a_minute_pass(rig, name);
    eventually(
        || format!("{summary} in {}", row(rig, name)),
        || {
            Some(row(rig, name)).filter(|row| {
                row["pullRequestState"]["summary"] == summary
                    && row["pullRequestState"]["readAt"] != 1
            })
        },
    );
    // The row's files may have been read before its pull request.
    row(rig, name)
}

/// Somebody else changes a branch of `acme/shop`.
fn colleague(rig: &Rig, branch: &str, script: &str) {
    let clone = format!("rm -rf theirs; git clone -q -b {branch} {SHOP} theirs; cd theirs");
    rig.sh("", &format!("{clone}; {script}; git push -qf"));
}

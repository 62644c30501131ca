//! Real package managers and hook installers in the sandbox, with default settings and no registry.

use super::*;

const SANDBOXED: &str = "--sandbox workspace --worktree one";

fn with_tools(commands: Value) -> Rig {
    let mut rig = project();
    let programs = npm_install("tests/fixtures/toolchains").join("node_modules/.bin");
    *rig.env.get_mut("PATH").unwrap() += &format!(":{}", programs.display());
    rig.env.remove("XDG_CACHE_HOME");
    configure(&rig, commands);
    rig
}

/// Has the agent change a file and commit, and lands that.
#[track_caller]
fn change_and_land(rig: &Rig) {
    start(rig, "one", SANDBOXED);
    let mut agent = playing(rig, "one");
    agent.bash("echo more >> a.txt; git add -A; git commit -m more");
    assert_eq!(agent.finish()["verify"]["passed"], true);
    assert_eq!(rig.run("agents land one --squash").0, 0);
    assert_eq!(rig.sh("project", "git diff --name-only HEAD~"), "a.txt");
}

#[test]
fn pnpm_installs_from_the_users_store_and_leaves_no_store_in_the_project() {
    let rig = with_tools(json!({
        "setup": "cd app && pnpm install --offline --frozen-lockfile && pnpm store path > node_modules/store",
        "verify": "cd app && node -e 'require(\"sum\")' && grep -q \"^$HOME/.local/share/pnpm/store\" node_modules/store",
    }));
    rig.write(
        "package/package.json",
        r#"{ "name": "sum", "version": "1.0.0" }"#,
    );
    rig.write("package/index.js", "");
    let manifest = r#"{ "dependencies": { "sum": "file:sum.tgz" } }"#;
    rig.write("project/app/package.json", manifest);
    rig.sh("project/app", "tar -czf sum.tgz -C ~ package; pnpm install --offline; echo node_modules > .gitignore; git add -A; git commit -qm app");
    let store = "find .local/share/pnpm -type f | sort | xargs cksum";
    let before = rig.sh("", store);
    let _term = rig.launch(&[]);
    change_and_land(&rig);
    assert_eq!(rig.sh("", store), before);
}

#[test]
fn go_builds_with_the_modules_that_the_user_has_downloaded() {
    let mut rig = with_tools(json!({ "setup": "go build ./...", "verify": "go vet ./..." }));
    for (name, value) in [
        ("GOFLAGS", "-modcacherw"),
        ("GONOSUMDB", "*"),
        ("GOPROXY", "off"),
    ] {
        rig.env.insert(name.into(), value.into());
    }
    let module = "module example.invalid/sum\n";
    rig.write("source/example.invalid/sum@v1.0.0/go.mod", module);
    rig.write("source/example.invalid/sum@v1.0.0/sum.go", "package sum\n");
    rig.write("proxy/example.invalid/sum/@v/v1.0.0.mod", module);
    rig.sh(
        "source",
        "zip -qD ~/proxy/example.invalid/sum/@v/v1.0.0.zip example.invalid/sum@v1.0.0/*",
    );
    rig.write(
        "project/go.mod",
        "module shop\nrequire example.invalid/sum v1.0.0\n",
    );
    rig.write(
        "project/shop.go",
        "package shop\nimport _ \"example.invalid/sum\"\n",
    );
    rig.sh(
        "project",
        "GOPROXY=file://$HOME/proxy go mod tidy; rm -r ~/proxy; git add -A; git commit -qm go",
    );
    let _term = rig.launch(&[]);
    change_and_land(&rig);
}

#[test]
fn hook_installers_and_direnv_work_and_change_nothing_outside() {
    for installer in ["lefthook install", "husky"] {
        let commands = json!({
            "setup": format!("{installer} && direnv allow"),
            "verify": format!("{installer} && direnv exec . sh -c 'test \"$LOADED\" = yes'"),
        });
        let rig = with_tools(commands);
        let hook = "echo the hook has run";
        rig.write(
            "project/lefthook.yml",
            format!("pre-commit:\n  commands:\n    say:\n      run: {hook}\n"),
        );
        rig.write("project/.husky/pre-commit", hook);
        rig.write("project/.envrc", "export LOADED=yes\n");
        rig.sh(
            "project",
            &format!("git add -A; git commit -qm tools; {installer}"),
        );
        let outside =
            "cat project/.git/config project/.git/hooks/*; find .local/share/direnv 2>&1 || true";
        let before = rig.sh("", outside);
        let _term = rig.launch(&[]);
        start(&rig, "two", SANDBOXED);
        let mut agent = playing(&rig, "two");
        let commit = format!(
            "{installer}; echo more >> a.txt; git add -A; git commit -m more && git clean -qfdx && echo done"
        );
        let printed = agent.bash(&commit);
        has(&printed, "the hook has run");
        has(&printed, "\ndone");
        assert_eq!(agent.finish()["verify"]["passed"], true);
        assert_eq!(rig.sh("", outside), before);
        assert_eq!(rig.sh("project", "git diff --name-only main one"), "a.txt");
    }
}

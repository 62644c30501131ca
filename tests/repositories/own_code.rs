//! The shell that commands run in, and that they use the worktree's code instead of the checkout's.

use super::*;

/// Runs a script in the checkout, and commits what it has made.
fn project_with(script: &str) -> Rig {
    let rig = home_with("git init -q project");
    let ignored = ".venv\nnode_modules\n*.egg-info\n__pycache__\nbuild\n.deps\ntrees\n";
    rig.write("project/.gitignore", ignored);
    rig.sh(
        "project",
        &format!("{script}\ngit add -A; git commit -qm first"),
    );
    rig
}

/// Takes the variables of a shell that has run this script in the checkout.
fn adopt_environment(rig: &mut Rig, script: &str) {
    let printed = rig.sh("project", &format!("{script} env -0"));
    let pairs = printed.split('\0').filter_map(|pair| pair.split_once('='));
    rig.env
        .extend(pairs.map(|(name, value)| (name.into(), value.into())));
}

/// Starts an agent that runs a command and answers. Returns what the command printed, and the run's `verify`.
#[track_caller]
fn run_agent(rig: &Rig, name: &str, command: &str) -> (String, Value) {
    start(rig, name);
    rig.model.agent(name).reply(bash(command));
    let last = rig.model.agent(name);
    let printed = last.news();
    last.say("done");
    (printed, result_of(rig, name)["verify"].take())
}

#[test]
fn commands_run_in_bash_with_its_exported_functions() {
    let mut rig = project_with("echo broken > app.txt; echo 'LOADED=yes' > vars");
    rig.env
        .insert("BASH_FUNC_greet%%".into(), "() { echo hello; }".into());
    let verify = "greet >&2; grep -q fixed app.txt &> /dev/null";
    configure(
        &rig,
        json!({ "setup": "source vars", "verify": verify, "verifyRounds": 0 }),
    );
    let _term = rig.launch(&[]);
    let verdict = run_agent(&rig, "one", "touch new").1;
    assert_eq!(
        json!([verdict["exitCode"], verdict["output"]]),
        json!([1, "hello"])
    );
    assert_eq!(
        run_agent(&rig, "two", "echo fixed > app.txt").1["passed"],
        true
    );
}

#[test]
fn pis_shell_settings_apply_and_a_projects_only_if_it_is_trusted_also_without_a_server() {
    let rig = project_with(
        r#"mkdir .pi; echo '{"shellCommandPrefix":"FROM=project"}' > .pi/settings.json"#,
    );
    rig.script("own-shell", r#"OWN=own exec bash "$@""#);
    rig.settings(json!({ "shellPath": "~/own-shell", "shellCommandPrefix": "FROM=user" }));
    let say = "echo $OWN $FROM";
    configure(
        &rig,
        json!({ "verify": say, "teardown": format!("{say} > ~/torn-down") }),
    );
    let term = rig.launch(&["--no-approve"]);
    let (printed, verdict) = run_agent(&rig, "one", &format!("touch new; {say}"));
    assert_eq!(
        (printed.trim(), &verdict["output"]),
        ("own user", &json!("own user"))
    );
    assert_eq!(rig.run("agents land one --squash").0, 0);
    term.quit();
    rig.trust_project();
    has(rig.run("agents prune").1, "worktrees/one");
    assert_eq!(rig.sh("", "cat torn-down"), "own project");
}

#[test]
#[ignore = "needs direnv, which .ci/run installs"]
fn direnvs_paths_lead_into_the_worktree_for_commands_the_agent_and_the_users_shells() {
    let mut rig = project_with(
        r#"mkdir bin lib .deps; printf '#!/bin/sh\necho tool-of-checkout\n' > bin/tool; chmod +x bin/tool; touch lib/a
        echo 'PATH_add bin; export FLAGS="-I$PWD/lib -I$PWD/.deps" CARGO_TARGET_DIR=$PWD/target XDG_OWN=$PWD/lib' > .envrc"#,
    );
    adopt_environment(&mut rig, "direnv allow; direnv exec .");
    let shell = rig.script("shell", "PS1='ready> ' exec bash --norc");
    rig.env.insert("SHELL".into(), shell.display().to_string());
    configure(
        &rig,
        json!({ "verify": "tool", "teardown": "tool > ~/torn-down", "verifyRounds": 0 }),
    );
    let term = rig.launch(&[]);
    let edit = "sed -i s/checkout/agent/ bin/tool; tool; echo $FLAGS $CARGO_TARGET_DIR $XDG_OWN";
    let (printed, verdict) = run_agent(&rig, "one", edit);
    assert_eq!(
        printed.trim().replace(rig.home.to_str().unwrap(), "~"),
        "tool-of-agent\n-I~/worktrees/one/lib -I~/project/.deps ~/worktrees/one/target ~/project/lib"
    );
    assert_eq!(verdict["output"], "tool-of-agent");

    press(&term, &format!("{PREFIX}a\r"), "Follow up with one");
    press(&term, "!echo typed-$(tool)\r", "typed-tool-of-agent");
    press(&term, &format!("{PREFIX}s"), "ready>");
    press(&term, "echo shell-$(tool)\r", "shell-tool-of-agent");

    assert_eq!(run_agent(&rig, "two", "rm -r bin").1["exitCode"], 127);
    run_agent(&rig, "three", edit);
    assert_eq!(rig.run("agents discard three").0, 0);
    assert_eq!(rig.sh("", "cat torn-down"), "tool-of-agent");
}

#[test]
fn an_agent_on_any_backend_is_told_its_verify_command_and_gets_the_worktrees_paths() {
    let mut rig = project_with("mkdir lib; touch lib/a");
    rig.add_claude();
    rig.env.insert(
        "OWN_LIB".into(),
        rig.project.join("lib").display().to_string(),
    );
    configure(&rig, json!({ "verify": "echo the-configs-check" }));
    let allowed = json!({ "permissions": { "allow": ["Bash"] } });
    rig.write(".claude/settings.json", allowed.to_string());
    rig.saved("own", "verify: echo its-own-check");
    rig.saved("off", "verify: false");
    let term = rig.launch(&[]);
    for backend in ["pi", "claude"] {
        for (agent, in_worktree, told) in [
            ("", true, Some("the-configs-check")),
            ("own", false, Some("its-own-check")),
            ("off", true, None),
        ] {
            let name = format!("{backend}-{agent}-x");
            let worktree = json!({ "branch": in_worktree.then_some(&name) });
            let args = json!({ "agent": agent, "backend": backend, "worktree": worktree });
            let turn = rig.foreground(&term, &name, args);
            match told {
                Some(command) => has(turn.body.to_string(), command),
                None => lacks(turn.body.to_string(), "-check\\n</verify>"),
            }
            turn.reply(bash("printenv OWN_LIB"));
            let last = rig.model.agent(&name);
            let folder = if in_worktree { &name } else { "project" };
            has(last.news(), &format!("/{folder}/lib"));
            last.say("done");
            rig.model.main().finish(&term);
        }
    }
}

/// It uses the system's pip, because installing one takes seconds.
const NEW_ENVIRONMENT: &str = "-m venv --without-pip --system-site-packages .venv";
const INSTALL: &str = "-m pip install -q --no-index --no-build-isolation -e .";

/// A package `shop` in `folder`, installed as editable into the checkout's active environment.
fn python_project(folder: &str, manifest: &str, flags: &str) -> Rig {
    let mut rig = project_with(&format!(
        "mkdir -p {folder}/shop tests; touch {folder}/shop/__init__.py; echo 'PRICE = 1' > {folder}/shop/cart.py
        echo 'import importlib.metadata as m, shop.cart, dep; print(m.version(\"shop\"), shop.cart.PRICE)' > tests/check.py
        {manifest}
        /usr/bin/python3 {NEW_ENVIRONMENT}; .venv/bin/python {INSTALL} {flags}
        mkdir .deps; touch .deps/dep.py; echo 'import os; os.environ[\"OTHER\"] = \"ran\"' > .deps/sitecustomize.py"
    ));
    adopt_environment(&mut rig, ". .venv/bin/activate; PYTHONPATH=$PWD/.deps");
    rig
}

const PYPROJECT: &str = r#"printf '[project]\nname = "shop"\nversion = "7"\n[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n' > pyproject.toml"#;

#[test]
#[ignore = "needs python3-venv and python3-pip, which .ci/run installs"]
fn every_kind_of_editable_install_imports_the_worktrees_code_and_nothing_that_it_lacks() {
    let setup_py = r#"echo 'import setuptools; setuptools.setup(name="shop", version="7", packages=["shop"], package_dir={"": "src"})' > setup.py"#;
    let with_copy = format!("{PYPROJECT}; echo .venv > .worktreeinclude");
    for (kind, folder, manifest, flags) in [
        ("a path", "src", PYPROJECT, ""),
        ("a finder", ".", PYPROJECT, ""),
        (
            "links",
            "src",
            PYPROJECT,
            "--config-settings editable_mode=strict",
        ),
        ("an egg link", "src", setup_py, ""),
        ("a copied environment", "src", &with_copy, ""),
    ] {
        let rig = python_project(folder, manifest, flags);
        configure(
            &rig,
            json!({ "verify": "python tests/check.py", "verifyRounds": 0 }),
        );
        let _term = rig.launch(&[]);
        let edit = format!(
            "echo 'PRICE = 22' > {folder}/shop/cart.py; python tests/check.py; python -c 'import os; print(os.environ[\"OTHER\"])'"
        );
        let (printed, verdict) = run_agent(&rig, "one", &edit);
        assert_eq!(
            (printed.trim(), &verdict["output"]),
            ("7 22\nran", &json!("7 22")),
            "{kind}"
        );
        for (name, removed) in [("module", "shop/cart.py"), ("package", "shop")] {
            let verdict = run_agent(&rig, name, &format!("rm -r {folder}/{removed}")).1;
            has(
                format!("{kind}: {}", verdict["output"]),
                "No module named 'shop",
            );
        }
    }
}

#[test]
#[ignore = "needs python3-venv and python3-pip, which .ci/run installs"]
fn an_install_that_another_agent_has_pointed_at_its_worktree_is_redirected_too() {
    let rig = python_project("src", PYPROJECT, "");
    configure(
        &rig,
        json!({ "verify": "python tests/check.py", "verifyRounds": 0 }),
    );
    let _term = rig.launch(&[]);
    run_agent(&rig, "one", &format!("python {INSTALL}"));
    has(
        rig.sh("project", "cat .venv/lib/*/site-packages/*shop*.pth"),
        "worktrees/one/src",
    );
    let verdict = run_agent(&rig, "two", "echo 'PRICE = 22' > src/shop/cart.py").1;
    assert_eq!(verdict["output"], "7 22");
}

#[test]
#[ignore = "needs python3-venv and python3-pip, which .ci/run installs"]
fn a_setup_that_makes_an_environment_installs_there_and_leaves_the_users_alone() {
    let rig = python_project("src", PYPROJECT, "");
    let setup = format!("test -z \"$VIRTUAL_ENV\" && python {NEW_ENVIRONMENT} && python {INSTALL}");
    let verify = "echo $VIRTUAL_ENV; python -I -c 'import shop; print(shop.__file__)'";
    configure(&rig, json!({ "setup": setup, "verify": verify }));
    let _term = rig.launch(&[]);
    let own = rig.home.join("worktrees/one").display().to_string();
    assert_eq!(
        run_agent(&rig, "one", "touch new").1["output"],
        format!("{own}/.venv\n{own}/src/shop/__init__.py")
    );
    has(rig.sh("project", verify), "project/src/shop");
}

#[test]
fn a_changed_workspace_package_that_node_would_load_from_the_checkout_does_not_pass() {
    let own_install =
        "mkdir -p node_modules/@shop; ln -s ../../packages/cart node_modules/@shop/cart";
    let link = "ln -s $PI_AGENTS_REPO/node_modules";
    for (setup, is_inside, is_own) in [
        (link, false, false),
        ("true", true, false),
        (own_install, true, true),
    ] {
        let rig = project_with(&format!(
            "mkdir -p packages/cart; echo {{}} > packages/cart/package.json; echo 'exports.price = 1' > packages/cart/index.js; {own_install}"
        ));
        let verify = r#"node -p 'require("@shop/cart").price'"#;
        let folder = rig.home.join(if is_inside {
            "project/trees"
        } else {
            "worktrees"
        });
        configure(
            &rig,
            json!({ "setup": setup, "verify": verify, "worktreeDir": folder }),
        );
        let _term = rig.launch(&[]);
        assert_eq!(run_agent(&rig, "other", "touch notes.txt").1["output"], "1");
        let verdict = run_agent(&rig, "one", "sed -i s/1/2/ packages/cart/index.js").1;
        assert_eq!(verdict["passed"], is_own, "{verdict}");
        if is_own {
            assert_eq!(verdict["output"], "2");
        } else {
            has(verdict.to_string(), "packages/cart/index.js differs");
            has(verdict.to_string(), "`npm ci`");
        }
    }
}

#[test]
fn an_agent_that_is_started_in_anothers_worktree_gets_that_worktrees_paths() {
    let mut rig = project_with("mkdir lib; touch lib/a");
    rig.env.insert(
        "OWN_LIB".into(),
        rig.project.join("lib").display().to_string(),
    );
    let term = rig.launch(&[]);
    run_agent(&rig, "one", "touch new");
    let args = json!({ "cwd": rig.home.join("worktrees/one") });
    rig.foreground(&term, "two", args)
        .reply(bash("echo $OWN_LIB"));
    has(rig.model.agent("two").news(), "worktrees/one/lib");
}

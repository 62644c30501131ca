//! Which server a shell command uses.

use super::*;

fn run_in(rig: &mut Rig, dir: &str, args: &str) -> (i32, String) {
    rig.project = rig.home.join(dir);
    rig.run(args)
}

fn newest_server(rig: &Rig) -> String {
    rig.socket().file_stem().unwrap().display().to_string()
}

#[test]
fn a_command_uses_another_projects_server_only_if_it_is_named() {
    let mut rig = home_with(&format!(
        "{CLONE}; ln -s project/app link; git init -q project/inner"
    ));
    let _term = rig.launch(&[]);
    start(&rig, "fixer");
    play(&rig, "fixer", "echo new > new");
    result_of(&rig, "fixer");
    let id = newest_server(&rig);
    let listed = format!("{id} in {}", rig.project.display());

    for dir in ["seed", "project/inner", ""] {
        for args in [
            "agents discard fixer",
            "agents list",
            "agents export",
            "agents start task",
            "attach",
        ] {
            let (code, said) = run_in(&mut rig, dir, args);
            assert_eq!(code, 1, "{args} in {dir}: {said}");
            has(&said, "no server is running for this project");
            has(&said, &listed);
        }
    }
    for dir in ["project/app", "link", "worktrees/fixer/docs"] {
        has(run_in(&mut rig, dir, "agents list").1, "fixer");
    }
    has(
        run_in(&mut rig, "seed", &format!("agents list --server {id}")).1,
        "fixer",
    );
    assert_eq!(rig.run(&format!("agents land fixer --server {id}")).0, 0);
    has(rig.run("agents prune --server gone").1, "no such server");
    has(rig.run("agents list --server=").1, "no such server");
    rig.env.insert("PI_AGENTS_SERVER".into(), id.clone());
    has(rig.run("agents list").1, "fixer");
    rig.env.insert("PI_AGENTS_SERVER".into(), "gone".into());
    has(
        run_in(&mut rig, "project", "agents discard fixer").1,
        "no such server",
    );
    assert!(rig.home.join("worktrees/fixer/new").exists());
    has(
        run_in(&mut rig, "seed", &format!("agents prune --server {id}")).1,
        "Removed the worktree",
    );
}

#[test]
fn outside_a_repository_the_server_in_the_closest_folder_above_is_used() {
    let mut rig = home_with("mkdir -p project/a/deep project/b; git init -q project/repository");
    let _outer = rig.launch(&[]);
    assert_eq!(rig.run("agents start --name outer task").0, 0);
    rig.project = rig.home.join("project/a");
    let _inner = rig.launch(&[]);
    assert_eq!(
        run_in(&mut rig, "project/a/deep", "agents list"),
        (0, String::new())
    );
    has(run_in(&mut rig, "project/b", "agents list").1, "outer");
    assert_eq!(run_in(&mut rig, "project/repository", "agents list").0, 1);
}

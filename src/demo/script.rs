//! The replies of the demo's model. Only the replies are scripted: the tools that they call really
//! run.

use std::time::Duration;

use serde_json::json;

use super::model::{Reply, Request};

pub const OPENING: &str =
    "Refunds come out a cent short. Find out why, and get the shop ready for release.";

const WELCOME: &str = "\
**This demo's model is scripted.** Pi, the agents and their tools are real, in a scratch repository.

1. **Start.** **fixer** has a worktree, and is sent back once when the tests fail. **guard** and **tester** then start from its work.
2. **Watch.** Press `↓` for the drawer. There, `a` opens all agents beside Pi. `enter` opens one, and `tab` then comes back here.
3. **Land.** `ctrl+\\` and `u` lists the three changes. `enter` shows a diff. `A`, `L` and `enter` test them together and land them.
4. **cleaner** needs your approval. Open it and press `y` or `n`. It then has a question: pick an answer, or type `@cleaner` and your answer here.
5. Open **reviewer**, type some words and press `enter`: it drops its plan and searches for them.
6. `ctrl+\\` and `t` opens the dashboard, `ctrl+\\` and `?` lists all keys, and `ctrl+d` quits.";

/// In a small terminal, the agents' reports soon push the welcome off the screen.
const REMINDER: &str = "To **watch** the agents, press `↓`. To **land** their changes, press `ctrl+\\` and `u`, and then `A`, `L` and `enter`.";

const TASKS: [(&str, &str, &str); 5] = [
    (
        "fixer",
        "fix the refund bug",
        "Find out why refunds are a cent short, fix it, and commit.",
    ),
    (
        "reviewer",
        "review every file",
        "Review the shop, one file at a time, and report what you find.",
    ),
    (
        "cleaner",
        "clear old build output",
        "Remove stale build output before the release.",
    ),
    (
        "guard",
        "reject an empty cart",
        "Make sure that no card is charged for an empty cart.",
    ),
    (
        "tester",
        "test more refunds",
        "Test the fixed refunds on every price up to ten dollars.",
    ),
];

const SOURCES: [&str; 4] = [
    "src/cart.mjs",
    "src/pay.mjs",
    "src/refund.mjs",
    "test/refund.test.mjs",
];
const REVIEW_STEPS: usize = 24;

pub fn answer(request: &Request) -> Reply {
    let user_texts = request.texts(&["user"]);
    let task = TASKS.iter().find(|(.., prompt)| {
        request.is_agent()
            && user_texts
                .first()
                .is_some_and(|first| first.contains(prompt))
    });
    let steer = user_texts
        .iter()
        .skip(1)
        .rfind(|text| !text.starts_with("Verify failed"));
    let reply = match (task.map(|(name, ..)| *name), steer) {
        (None, _) => lead(request),
        (Some(_), Some(steer)) => steered(request, steer),
        (Some("fixer"), None) => fixer(request),
        (Some("reviewer"), None) => reviewer(request),
        (Some("guard"), None) => guard(request),
        (Some("tester"), None) => tester(request),
        (Some(_), None) => cleaner(request),
    };
    Reply {
        pace: Some(Duration::from_millis(if task.is_some() { 45 } else { 8 })),
        ..reply
    }
}

fn thinking(thinking: &str, reply: Reply) -> Reply {
    Reply {
        thinking: thinking.into(),
        ..reply
    }
}

fn bash(words: &str, command: &str) -> Reply {
    Reply::say(words).and_call("bash", json!({ "command": command }))
}

fn lead(request: &Request) -> Reply {
    let news = request.news();
    let reported: Vec<&str> = TASKS
        .iter()
        .map(|(name, ..)| *name)
        .filter(|name| news.contains(&format!("name=\"{name}\"")))
        .collect();
    match request.turn() {
        0 => TASKS.iter().fold(
            Reply::say("Five jobs, so five agents. Two of them need the fix first."),
            |reply, (name, description, prompt)| {
                let mut args =
                    json!({ "name": name, "description": description, "prompt": prompt });
                match *name {
                    "fixer" => args["worktree"] = json!({ "branch": "fix/refunds" }),
                    "guard" | "tester" => args["after"] = json!(["fixer"]),
                    _ => {}
                }
                reply.and_call("Agent", args)
            },
        ),
        1 => Reply::say(WELCOME),
        _ if news.contains("It waits for an answer") => Reply::say(format!(
            "**cleaner** has a question that only you can answer. `ctrl+\\` and `y` opens it.\n\n{REMINDER}"
        )),
        _ if !reported.is_empty() => Reply::say(format!(
            "I have the report from **{}**, above.\n\n{REMINDER}",
            reported.join("** and **")
        )),
        _ => Reply::say(format!(
            "I can only follow my script, so here it is again.\n\n{WELCOME}"
        )),
    }
}

/// The first fix is wrong, so the verify command sends the agent back.
fn fixer(request: &Request) -> Reply {
    let replace = |old: &str, new: &str| {
        let edits = [json!({ "oldText": old, "newText": new })];
        Reply::default().and_call("edit", json!({ "path": SOURCES[2], "edits": edits }))
    };
    match request.turn() {
        0 => thinking(
            "A missing cent smells of floating point.",
            Reply::default().and_call("read", json!({ "path": SOURCES[2] })),
        ),
        1 => thinking(
            "19.99 times 100 is 1998.9999999999998, and the floor of that is a cent short. I will round up.",
            replace("Math.floor", "Math.ceil"),
        ),
        2 => Reply::say("Refunds now round up, so no cent is lost."),
        3 => thinking(
            "The tests are right: 1.1 times 100 is a little over 110. It should round to the nearest cent.",
            replace("Math.ceil", "Math.round"),
        ),
        4 => bash(
            "",
            "git commit --all --message 'Round refunds to the nearest cent'",
        ),
        _ => Reply::say(
            "Refunds were a cent short because `src/refund.mjs` **floored** a floating-point product. It now rounds.\n\n\
             | Price | Before | After |\n|---|---|---|\n| 19.99 | 1998 | 1999 |\n| 1.10 | 110 | 110 |",
        ),
    }
}

fn guard(request: &Request) -> Reply {
    let edits = [
        json!({ "oldText": "// TODO: reject an empty cart before charging the card.\n", "newText": "" }),
        json!({ "oldText": "  return {", "newText": "  if (items.length === 0) throw new Error(\"The cart is empty.\");\n  return {" }),
    ];
    match request.turn() {
        0 => Reply::default().and_call("edit", json!({ "path": SOURCES[1], "edits": edits })),
        _ => Reply::say("`charge` now throws if the cart is empty."),
    }
}

fn tester(request: &Request) -> Reply {
    let content = "\
import assert from \"node:assert\";
import test from \"node:test\";
import { refundCents } from \"../src/refund.mjs\";

test(\"refunds every price up to ten dollars\", () => {
  for (let cents = 0; cents <= 1000; cents++) assert.equal(refundCents(cents / 100), cents);
});
";
    match request.turn() {
        0 => Reply::default().and_call(
            "write",
            json!({ "path": "test/prices.test.mjs", "content": content }),
        ),
        _ => Reply::say("A new test covers every price up to ten dollars."),
    }
}

fn reviewer(request: &Request) -> Reply {
    let step = request.turn();
    let file = SOURCES[step / 2 % SOURCES.len()];
    let aspect = ["rounding", "error handling", "naming"][step / 2 / SOURCES.len() % 3];
    match step {
        REVIEW_STEPS.. => Reply::say(
            "I read all four files three times. `total` in `src/cart.mjs` adds floats, and should add cents.",
        ),
        _ if step.is_multiple_of(2) => thinking(
            &format!(
                "Next is {file}, with an eye on {aspect}. I am slow on purpose, so that there is time to steer me."
            ),
            Reply::say("").and_call("read", json!({ "path": file })),
        ),
        _ => bash(
            &format!("Checking that `{file}` parses."),
            &format!("node --check {file} && wc -l {file} && sleep 4"),
        ),
    }
}

fn cleaner(request: &Request) -> Reply {
    match request.turn() {
        0 => thinking(
            "I should look before I delete anything.",
            bash("", "ls -l build"),
        ),
        1 => bash(
            "That bundle is stale, and can be built again.",
            "rm -r build",
        ),
        2 => thinking(
            "Whether bundles belong in git is a matter of policy, and I cannot read that from the code.",
            Reply::default().and_call("AskParent", json!({
                "question": "Should git ignore build/ from now on? Your deployment may read it from the repository.",
                "options": ["Ignore it", "Keep it in git"],
            })),
        ),
        _ => {
            let was_declined = request.texts(&["tool"]).iter().any(|text| text.contains("The user declined."));
            let removal = if was_declined { "You declined, so `build/` is still there." } else { "Removed `build/`, with your approval." };
            Reply::say(format!("{removal} On ignoring it, I noted this for the release:\n\n> {}", request.news().trim()))
        }
    }
}

/// Searches the repository for the words of the steering message.
fn steered(request: &Request, steer: &str) -> Reply {
    if request
        .messages()
        .last()
        .is_some_and(|last| last["role"] == "tool")
    {
        return Reply::say(format!(
            "You steered me to “{steer}”, so I searched for that instead:\n\n```\n{}\n```",
            request.news().trim()
        ));
    }
    let words = steer
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 2)
        .take(8);
    let patterns: String = words.map(|word| format!(" -e {word}")).collect();
    let command = if patterns.is_empty() {
        "git ls-files".into()
    } else {
        format!("git grep -ni{patterns} || echo 'no matches'")
    };
    thinking(
        "New instructions. They replace my plan.",
        bash(&format!("Changing course: “{steer}”."), &command),
    )
}

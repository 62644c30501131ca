//! Takes the credentials out of a settings file that a tool needs.

/// A setting of the user's is left out if its name has one of these.
pub const SECRET_NAMES: &[&str] = &[
    "auth",
    "token",
    "pass",
    "secret",
    "key",
    "credential",
    "header",
    "cookie",
    "helper",
];
/// A repository's own config keeps more, because a filter such as transcrypt reads its password there.
pub const SECRET_NAMES_OF_A_REPOSITORY: &[&str] = &["header", "token", "helper"];

/// For formats with one `name = value` on a line. Comments go too, because people keep old keys in them.
pub fn redact(text: &str, secret_names: &[&str]) -> String {
    let mut kept = String::new();
    let mut skips_continuation = false;
    for line in text.lines() {
        let (name, _) = line.split_once('=').unwrap_or_default();
        let name = name.to_lowercase().replace("author", "");
        let is_secret = !name.trim_start().starts_with('[')
            && secret_names.iter().any(|part| name.contains(part));
        let is_comment = line.trim_start().starts_with(['#', ';']);
        if is_secret || skips_continuation {
            skips_continuation = line.ends_with('\\');
        } else if !is_comment {
            kept += &without_logins(line);
            kept.push('\n');
        }
    }
    kept
}

/// Takes `user:password@` out of each web address.
fn without_logins(line: &str) -> String {
    let mut parts = line.split("://");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(['/', ' ', '"', '\'']).next().unwrap_or(part);
        let is_web = kept.ends_with("http") || kept.ends_with("https");
        kept += "://";
        kept += match authority.rfind('@') {
            Some(at) if is_web => &part[at + 1..],
            _ => part,
        };
    }
    kept
}

#[test]
fn addresses_and_plain_settings_stay_and_credentials_go() {
    let npm = "registry=https://me:hush@npm.example/a@b\r\n//npm.example/:_authToken=hush\r\n; _password=hush\r\nignore-scripts=true";
    assert_eq!(
        redact(npm, SECRET_NAMES),
        "registry=https://npm.example/a@b\nignore-scripts=true\n"
    );
    let git = "[url \"https://hush@git.example/\"]\n\tinsteadOf = ssh://git@git.example/\n[http]\n\textraHeader = a \\\n hush\n\tsslVerify\n";
    assert_eq!(
        redact(git, SECRET_NAMES),
        "[url \"https://git.example/\"]\n\tinsteadOf = ssh://git@git.example/\n[http]\n\tsslVerify\n"
    );
}

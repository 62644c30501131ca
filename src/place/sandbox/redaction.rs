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
        // npm puts a scope or a registry before the name.
        let own_name = match name.rsplit_once(':') {
            Some((_, own)) if name.trim_start().starts_with(['@', '/']) => own,
            _ => name,
        };
        let is_secret = !name.trim_start().starts_with('[') && is_among(own_name, secret_names);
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

fn is_among(name: &str, secret_names: &[&str]) -> bool {
    let name = name.to_lowercase().replace("author", "");
    secret_names.iter().any(|part| name.contains(part))
}

/// A file that is not valid TOML becomes empty.
pub fn redact_toml(text: &str) -> String {
    fn clean(value: &mut toml::Value) {
        match value {
            toml::Value::String(text) => *text = without_logins(text),
            toml::Value::Array(items) => items.iter_mut().for_each(clean),
            toml::Value::Table(table) => {
                table.retain(|name, value| value.is_table() || !is_among(name, SECRET_NAMES));
                for (_, value) in table {
                    clean(value);
                }
            }
            _ => {}
        }
    }
    let mut value = toml::Value::Table(text.parse().unwrap_or_default());
    clean(&mut value);
    toml::to_string(&value).unwrap_or_default()
}

/// Takes `user:password@` out of each address. An ssh address keeps its user, which is no secret.
fn without_logins(line: &str) -> String {
    // A password may have an equals sign, and a name may not.
    let is_name = |end: &usize| !line[..*end].contains(':');
    let (name, value) = line.split_at(line.find('=').filter(is_name).map_or(0, |at| at + 1));
    let words = value.split_inclusive([' ', '\t', '"', '\'']);
    name.to_owned() + &String::from_iter(words.map(without_login))
}

fn without_login(word: &str) -> String {
    let mut kept = String::new();
    // Each part after the first begins an address. Go lists several in one word.
    for part in word.split_inclusive("://") {
        let authority = part.split('/').next().unwrap_or(part);
        let needs_user = kept.is_empty() || kept.ends_with("ssh://");
        kept += match authority.rsplit_once('@') {
            Some((login, _)) if login.contains(':') || !needs_user => &part[login.len() + 1..],
            _ => part,
        };
    }
    kept
}

#[test]
fn scopes_proxies_and_values_of_several_lines_survive() {
    let npm = "@compass:registry=https://npm.example/\nproxy=socks5://me:hush@a.example\nhttps-proxy = me:hush@b.example:80\n";
    assert_eq!(
        redact(npm, SECRET_NAMES),
        "@compass:registry=https://npm.example/\nproxy=socks5://a.example\nhttps-proxy = b.example:80\n"
    );
    let go = "GOPROXY=https://a.example,https://me:hush@b.example|https://hush@c.example\npassword: aGk=";
    assert_eq!(
        redact(go, SECRET_NAMES),
        "GOPROXY=https://a.example,https://b.example|https://c.example\n"
    );
    let cargo = "[registry]\ncredential-providers = [\n  'cargo:token',\n]\n[registries]\npassport = { index = 'sparse+https://me:hush@c.example/', token = 'hush' }\n";
    assert_eq!(
        redact_toml(cargo),
        "[registries.passport]\nindex = \"sparse+https://c.example/\"\n\n[registry]\n"
    );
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

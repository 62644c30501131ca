//! What toolchains need of the home folder. Each list has paths below that folder, separated by spaces.

use std::path::PathBuf;

use crate::platform::{dirs, environment};

/// Tools expect to write here. The agent gets folders of its own, and sees nothing of the user's but what is listed below.
pub const PRIVATE: &str = "\
.cache .config .local/share .local/state .npm .yarn .bun .deno .cargo .m2 .gradle .ivy2 .sbt .gem .bundle .nuget \
.dotnet .pub-cache .hex .mix .cabal .stack .composer .conda .julia .android";

/// Programs that the user has installed. They are read-only if there can be no overlay.
pub const INSTALLED: &str = "\
.local/bin .local/lib .local/lib64 .local/libexec .local/include .local/pipx/venvs .local/pipx/shared \
.local/share/pipx/venvs .local/share/pipx/shared .local/share/uv/python .local/share/uv/tools \
.local/share/virtualenvs .local/share/hatch/env .local/share/pdm/venvs .local/share/pypoetry/venv \
.local/share/mamba/envs .cache/pypoetry/virtualenvs .cache/pre-commit .virtualenvs .venv .venvs .pyenv .rye/py \
.rye/self .conda/envs .pixi/envs .nvm .config/nvm .fnm .local/share/fnm .volta .nodenv .npm-global/lib \
.cache/node/corepack .local/share/pnpm .config/yarn/global \
.bun/bin .bun/install/global .deno/bin .cache/ms-playwright .cache/puppeteer .cache/Cypress .cargo/bin .rustup .goenv .gvm \
.asdf .local/share/mise .proto .sdkman .jenv .jdks .gradle/jdks .gradle/wrapper .m2/wrapper .rbenv .rvm .rubies .gem/ruby \
.local/share/gem/ruby .ghcup .stack/programs .opam .juliaup .julia/juliaup .elan .dotnet/sdk .dotnet/shared .dotnet/host \
.dotnet/packs .dotnet/tools .mix/archives .linuxbrew .local/share/direnv .local/share/fonts .fonts .cache/huggingface/hub";

/// Packages that a tool can download again. If there can be no overlay, the agent starts with none of them, unless it has
/// no network.
pub const PACKAGES: &str = "\
.npm/_cacache .local/share/pnpm/store .local/share/pnpm/.tools .pnpm-store .cache/pnpm .cache/yarn .yarn/berry .bun/install/cache .cache/deno \
.cache/node-gyp .cache/electron .cache/prisma .cache/pip .cache/uv .cache/pypoetry/artifacts .cache/pypoetry/cache \
.conda/pkgs .cargo/registry .cargo/git go/pkg .m2/repository .gradle/caches .ivy2/cache .cache/coursier .nuget/packages \
.pub-cache/hosted .hex/packages .cabal/packages .cache/composer .cache/bazelisk .julia/packages .julia/artifacts \
.julia/registries";

/// Results of earlier builds. If there can be no overlay, the agent starts with none of them.
pub const BUILD_CACHES: &str = ".cache/go-build .cache/ccache .cache/sccache .cache/zig";

/// These are shown as they are.
pub const READ_ONLY: &str = "\
.nix-profile .local/state/nix/profiles .guix-profile .cargo/env .dotnet/dotnet .tool-versions .python-version .ruby-version \
.nvmrc .config/direnv/direnvrc .config/direnv/direnv.toml .config/direnv/lib .direnvrc .config/git/ignore \
.config/git/attributes .editorconfig .terminfo .agents/skills .claude/skills .codex/skills";

/// These are shown without their credentials, so that a mirror or a proxy still applies.
pub const SETTINGS: &str = "\
.gitconfig .config/git/config .npmrc .cargo/config.toml .config/pip/pip.conf .pip/pip.conf \
.config/uv/uv.toml .config/go/env";

/// Variables that put a path of these lists somewhere else.
pub const MOVED: [(&str, &str); 20] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("npm_config_cache", ".npm"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PNPM_HOME", ".local/share/pnpm"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("PYENV_ROOT", ".pyenv"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg"),
    ("GOCACHE", ".cache/go-build"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("ASDF_DATA_DIR", ".asdf"),
];

/// Variables that name files or folders which programs read.
pub const NAMED_BY: &str = "\
SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT \
LD_LIBRARY_PATH PYTHONPATH NODE_PATH PLAYWRIGHT_BROWSERS_PATH";

/// What a program in a `bin` folder needs of the folder above. The rest of that folder may have its credentials.
pub const BESIDE_BIN: &str = "bin lib lib64 libexec include pyvenv.cfg";

/// Where pnpm has its store outside. It has to be told: it cannot make a hard link from there into the agent's directory,
/// and would then put a store among the project's files.
pub fn pnpm_store() -> PathBuf {
    let named =
        |variable: &str, rest: &str| Some(environment::paths_in(variable).pop()?.join(rest));
    (environment::paths_in("pnpm_config_store_dir").pop())
        .or_else(|| named("PNPM_HOME", "store"))
        .or_else(|| named("XDG_DATA_HOME", "pnpm/store"))
        .unwrap_or_else(|| dirs::home().join(".local/share/pnpm/store"))
}

//! Cargo does not know that `include_dir!` reads the extension's files.

fn main() {
    println!("cargo::rerun-if-changed=assets");
}

//! Cargo does not know that `include_dir!` reads these folders.

fn main() {
    println!("cargo::rerun-if-changed=assets");
    println!("cargo::rerun-if-changed=themes");
}

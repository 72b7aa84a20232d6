//! Lets the program find, when it runs, the libz3 that it was linked with.

fn main() {
    println!("cargo::rerun-if-env-changed=Z3_LIBRARY_PATH_OVERRIDE");
    if let Some(folder) = option_env!("Z3_LIBRARY_PATH_OVERRIDE").filter(|_| cfg!(feature = "z3")) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}

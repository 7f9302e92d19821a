//! lldb as an independent reader of the builder's cores, and the plugin inside it.
//! These need lldb 19: `cargo test -- --ignored`.

use std::process::Command;

use crate::builder::{APP, Config, Process, Style};
use crate::run::Folder;

fn lldb(folder: &Folder, commands: &[&str]) -> String {
    let mut lldb = Command::new("lldb-19");
    lldb.current_dir(folder.path()).args(["--no-lldbinit", "--batch", "Gallery", "--core", "core"]);
    let output = lldb.args(commands.iter().flat_map(|command| ["-o", command])).output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

/// A core whose thread has a Dog in its first register; that object's address, and its class's.
fn saved(config: Config, style: Style) -> (Folder, u64, u64) {
    let mut process = Process::new(config);
    let dog = process.class("Dog", &[]);
    let object = process.object(dog, &[]);
    process.add_thread(&[object]);
    let folder = Folder::with("core", process.core(style));
    folder.write("Gallery", process.file(APP));
    folder.write("isa_lldb.py", folder.isa("lldb").stdout);
    (folder, object, dog)
}

#[test]
#[ignore = "needs lldb-19"]
fn lldb_loads_the_builders_cores() {
    for (config, register, isa) in
        [(Config::MAC, "x0", 0x0100_0000_0000_0001), (Config::INTEL, "rax", 0x011d_8000_0000_0001)]
    {
        for style in [Style::Full, Style::Modified, Style::Kernel] {
            let (folder, object, class) = saved(config, style);
            let lookup = if style == Style::Kernel {
                "thread list".into()
            } else {
                format!("image lookup -a {class:#x}")
            };
            let text = lldb(&folder, &["thread select 2", &format!("x/1gx ${register}"), &lookup]);
            assert!(text.contains(&format!("{object:#x}: {:#018x}", class | isa)), "{text}");
            assert!(style == Style::Kernel || text.contains("Dog"), "{text}");
        }
    }
}

#[test]
#[ignore = "needs lldb-19"]
fn the_plugin_decodes_and_names_an_object() {
    for (config, register, layout) in [
        (Config { has_debug_symbols: true, ..Config::MAC }, "$x0", "arm64e"),
        (Config::INTEL, "$rax", "x86_64"),
    ] {
        let (folder, object, class) = saved(config, Style::Full);
        let text = lldb(
            &folder,
            &[
                "command script import isa_lldb.py",
                "thread select 2",
                &format!("isa {register}"),
                "isa 0x10",
            ],
        );
        assert!(text.contains(&format!("{object:#x}: Dog\n")), "{text}");
        assert!(text.contains(&format!("{layout} nonpointer isa, class {class:#x}")), "{text}");
        assert!(text.contains("cannot read the object at 0x10"), "{text}");
    }
}

#[test]
#[ignore = "needs lldb-19"]
fn the_plugin_takes_the_tagged_key_from_the_target() {
    let (folder, ..) = saved(Config { has_debug_symbols: true, ..Config::MAC }, Style::Full);
    let text = lldb(&folder, &["command script import isa_lldb.py", "isa 0xba5c96e1d2b46a19"]);
    assert!(text.contains("tagged number (int)42"), "{text}");
}

#[test]
#[ignore = "needs lldb-19"]
fn the_plugin_decodes_an_isa_word_and_does_not_follow_it() {
    for (config, register, layout) in [
        (Config { has_debug_symbols: true, ..Config::MAC }, "$x0", "arm64e"),
        (Config { has_debug_symbols: true, ..Config::INTEL }, "$rax", "x86_64"),
    ] {
        let (folder, _, class) = saved(config, Style::Full);
        let command = format!("isa *(unsigned long *){register}");
        let text =
            lldb(&folder, &["command script import isa_lldb.py", "thread select 2", &command]);
        assert!(text.contains("an isa of Dog\n"), "{text}");
        assert!(text.contains(&format!("{layout} nonpointer isa, class {class:#x}")), "{text}");
    }
}

#[test]
#[ignore = "needs lldb-19"]
fn the_plugin_does_not_follow_a_tagged_pointer_that_ends_like_an_address() {
    let (folder, object, _) = saved(Config::MAC, Style::Full);
    let command = format!("isa {:#x}", object | 1 << 63);
    let text = lldb(&folder, &["command script import isa_lldb.py", &command]);
    assert!(text.contains("  tagged ") && !text.contains("Dog"), "{text}");
}

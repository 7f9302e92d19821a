//! Inputs that are given as named buffers, with no file system.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use objc_isa::heap::Heap;
use objc_isa::memory::{
    Cause, Dump, DumpOptions, Error, File, Image, files_under, find_images, find_images_in,
};

use crate::builder::{APP, Config, Style};
use crate::dumps::kennel;
use crate::run::{Folder, testdata};

/// Copies of the files at or under `path`.
fn buffers(path: &Path) -> Vec<File> {
    let read = |path: PathBuf| File::new(path.display().to_string(), std::fs::read(path).unwrap());
    files_under(path).map(Result::unwrap).map(read).collect()
}

/// The name and header of each image that `find` gives, or the error.
fn images(find: impl FnOnce(&mut dyn FnMut(Result<Image, Error>))) -> Vec<String> {
    let mut found = Vec::new();
    find(&mut |image| found.push(format!("{:?}", image.map(|it| (it.path, it.header)))));
    found
}

/// Its name, warnings, images and objects.
fn answers(dump: Dump) -> String {
    let images = Vec::from_iter(dump.images.iter().map(|image| (image.name(), image.address)));
    let about = format!("{} {:?} {images:?}", dump.path, dump.warnings);
    format!("{about} {:?}", Heap::new(dump, Default::default()).census())
}

#[test]
fn buffers_hold_the_images_that_paths_do() {
    let folder = Folder::new();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("Payload/fat", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&testdata("images/fat")).unwrap();
    folder.write("Zoo.ipa", zip.finish().unwrap().into_inner());
    folder.write("dyld/notes.txt", "not an image");
    kennel(Config::MAC).write_cache(&folder.path().join("dyld"), 5);

    let made = ["Zoo.ipa", "dyld", "dyld/notes.txt"].map(|name| folder.path().join(name));
    let kept = ["fat", "fat.a", "Zoo.app", "."].map(|name| Path::new("testdata/images").join(name));
    for path in made.iter().chain(&kept) {
        let found = images(|visit| find_images_in(&buffers(path), visit));
        assert_eq!(found, images(|visit| find_images(path, visit)));
        assert!(!found.is_empty(), "{path:?}");
    }
}

#[test]
fn buffers_hold_the_dumps_that_paths_do() {
    let mut process = kennel(Config::MAC);
    process.add_dyld();
    let folder = Folder::with("core", process.core(Style::Modified));
    folder.write("raw", process.heap_bytes());
    folder.write("fridump/strings.txt", "no region");
    folder.write("binaries/Gallery.app/Gallery", process.file(APP));
    let binaries = folder.path().join("binaries");
    process.write_cache(&binaries, 5);
    process.write_fridump(&folder.path().join("fridump"));

    for (name, base) in [("core", None), ("fridump", None), ("raw", Some(process.heap))] {
        let path = folder.path().join(name);
        let options = DumpOptions { base, binaries: vec![binaries.clone()] };
        let found = answers(Dump::from_files(&buffers(&path), base, &buffers(&binaries)).unwrap());
        assert_eq!(found, answers(Dump::open(&path, &options).unwrap()));
        assert_eq!(found.contains("\"Dog\""), base.is_none(), "{name}");
        assert_eq!(buffers(&path).iter().any(File::is_dump), Dump::is_at(&path));
    }
}

#[test]
fn buffers_are_never_completed_from_the_disk() {
    let (mut process, folder) = (kennel(Config::MAC), Folder::new());
    process.images[APP].path = folder.path().join("Gallery").display().to_string();
    folder.write("Gallery", process.file(APP));
    folder.write("core", process.core(Style::Modified));
    let core = folder.path().join("core");
    assert!(answers(Dump::open(&core, &DumpOptions::default()).unwrap()).contains("\"Dog\""));
    assert!(!answers(Dump::from_files(&buffers(&core), None, &[]).unwrap()).contains("\"Dog\""));

    let main = buffers(&process.write_cache(folder.path(), 5));
    let found = images(|visit| find_images_in(&main, visit));
    assert!(matches!(&found[..], [error] if error.contains("must lie beside it")), "{found:?}");
}

#[test]
fn a_buffer_that_is_no_dump_is_named_in_the_error() {
    let error =
        Dump::from_files(&[File::new("Zoo", testdata("images/fat"))], None, &[]).unwrap_err();
    assert!(matches!((&*error.location, error.cause), ("Zoo", Cause::NotADump)));
    assert!(Dump::from_files(&[], None, &[]).is_err());
}

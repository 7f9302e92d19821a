//! The sample process: a photo app whose viewer leaks each time that it is closed.

use super::Own::{Neither, Strong, Weak};
use super::{Class, Config, FOUNDATION, Process};

/// `visits` is how often the viewer has been opened.
pub fn gallery(visits: u64) -> Process {
    let mut process = Process::new(Config { has_debug_symbols: true, ..Config::MAC });
    let system = |name| Class {
        name,
        image: FOUNDATION,
        counts_itself: true,
        lacks_arc: true,
        ..Class::default()
    };
    let block = process.define(system("__NSMallocBlock__"));
    let constant_string = process.define(system("__NSCFConstantString"));
    let queue = process.define(Class {
        needs_raw_isa: true,
        ivars: &[("_opaque", "[14q]", 112, Neither)],
        ..system("OS_dispatch_queue_serial")
    });
    let album = process.define(Class {
        name: "_TtC7Gallery5Album",
        is_native_swift: true,
        ivars: &[("cover", "", 8, Neither)],
        ..Class::default()
    });
    let photo = process.class(
        "Photo",
        &[
            ("_title", "@\"NSString\"", 8, Strong),
            ("_rating", "@\"NSNumber\"", 8, Strong),
            ("_size", "{CGSize=\"width\"d\"height\"d}", 16, Neither),
            ("_favourite", "B", 1, Neither),
        ],
    );
    let observed = process.define(Class {
        name: "NSKVONotifying_Photo",
        superclass: Some(photo),
        on_heap: true,
        ..Class::default()
    });
    let delegate = process.class(
        "AppDelegate",
        &[("_queue", "@\"NSObject<OS_dispatch_queue>\"", 8, Strong), ("_album", "@", 8, Strong)],
    );
    let viewer = process.class(
        "Viewer",
        &[
            ("_photo", "@\"Photo\"", 8, Strong),
            ("_delegate", "@\"<ViewerDelegate>\"", 8, Weak),
            ("_onClose", "@?", 8, Strong),
        ],
    );
    let thumbnail = process
        .class("Thumbnail", &[("_photo", "@\"Photo\"", 8, Weak), ("_pixels", "^v", 8, Neither)]);

    let title = process.constant_string(constant_string, "Harbour at dusk");
    // (int)42, under this process's obfuscator and permutation.
    let fields = [title, 0xba5c_96e1_d2b4_6a19, 4032f64.to_bits(), 3024f64.to_bits(), 1];
    let photos = Vec::from_iter(
        (0..120).map(|index| process.object(if index < 118 { photo } else { observed }, &fields)),
    );
    let (queue, album) = (process.object(queue, &[]), process.object(album, &[3, photos[0]]));
    let delegate = process.object(delegate, &[queue, album]);
    process.global(delegate);
    for (index, &photo) in photos[..60].iter().enumerate() {
        let thumbnail = process.object(thumbnail, &[photo]);
        process.set_count(thumbnail, u64::from(index < 48));
    }
    for _ in 0..visits {
        let full_size = process.object(photo, &fields);
        let viewer = process.object(viewer, &[full_size, delegate]);
        let on_close = process.block(block, 0x100, false, &[viewer]);
        process.set(viewer + 24, on_close);
    }
    let isa = process.get(photos[0]);
    process.threads[0].1 = vec![photos[0], title, isa, photo, fields[1]];
    process
}

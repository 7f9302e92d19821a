//! The system's timers, observers and queues, as the holders of a program's objects.

use serde_json::{Value, json};

use crate::builder::Own::{Neither, Strong};
use crate::builder::memgraph::{CONSERVATIVE, Memgraph, OBJC, STRONG, SWIFT};
use crate::builder::{Class, Config, FOUNDATION, Process};
use crate::cases::{Case, address, full_core, int, list, unwrapped};
use crate::run::{Folder, snapshot, unpacked};

fn chat() -> Case {
    Case::open("holders", "full")
}

fn planted<'a>(case: &'a Case, name: &str) -> &'a Value {
    case.list("planted").iter().find(|it| it["name"] == name).unwrap()
}

fn holders(case: &Case, name: &str) -> Vec<u64> {
    list(&planted(case, name)["holders"]).iter().map(int).collect()
}

/// The count, the holder's member and its details, for each group of a class's objects.
fn groups(folder: &Folder, class: &str) -> Value {
    let paths = folder.isa(format!("why core {class} --json")).records("path");
    paths
        .iter()
        .map(|it| json!([it["count"], it["holder"]["member"], it["holder"]["details"]]))
        .collect()
}

#[test]
fn diff_names_the_holder_of_the_programs_class_that_grew_most() {
    let case = chat();
    case.folder.write("before", unpacked("foundation/earlier.core"));
    let text = unwrapped(&case.isa("diff before core").stdout);
    let (_, holders) = text.split_once("What holds the new objects:").unwrap();
    assert!(holders.contains("2 × BubbleView: a subview"), "{holders}");
}

#[test]
fn each_holder_is_the_one_that_the_program_made_and_its_objects_are_one_group() {
    let case = chat();
    for (name, member) in [
        ("timer_target", "target"),
        ("timer_block", "block"),
        ("timer_userinfo", "userInfo"),
        ("perform_after_delay", "performer"),
        ("notification_block", "block"),
        ("dispatch_timer", "timerHandler"),
        ("dispatch_after", "after"),
        ("suspended_queue", "items"),
        ("group_held", "notify"),
        ("operation_queue", "block"),
        ("cache", "objects"),
        ("display_link", "target"),
        ("subviews_pile_up", "subviews"),
    ] {
        let truth = planted(&case, name);
        let run = case.isa(format!("why core {} --json", truth["class"].as_str().unwrap()));
        let [path] = &run.records("path")[..] else { panic!("{}", run.transcript()) };
        let (objects, example) = (list(&truth["objects"]), list(&path["hops"]).last().unwrap());
        let index = objects.iter().position(|it| int(it) == address(example)).unwrap();
        assert_eq!(
            (int(&path["count"]), address(&path["holder"]), &path["holder"]["member"]),
            (objects.len() as u64, holders(&case, name)[index], &json!(member)),
            "{name}"
        );
    }
}

#[test]
fn holders_as_a_person_sees_them() {
    let case = chat();
    let whys =
        ["KeyboardWatcher", "Upload", "SocketReader", "DeletedMessage", "ApiClient", "Coalescer"];
    let whys = whys.map(|class| format!("why core {class}"));
    let toast = format!("why core {:#x}", int(&planted(&case, "dispatch_after")["objects"][0]));
    let inspections = ["timer_target", "suspended_queue", "dispatch_timer"]
        .map(|name| format!("inspect core {:#x}", holders(&case, name)[0]));
    let lines = whys.into_iter().chain([toast]).chain(inspections);
    snapshot("holders", lines.map(|line| case.isa(line)));
}

#[test]
fn a_holders_own_parts_are_not_what_it_holds() {
    let case = chat();
    for class in ["__NSCFSet", "CADisplayLink", "NSRunLoop"] {
        let paths = case.isa(format!("why core {class} --json")).records("path");
        assert!(!paths.is_empty() && paths.iter().all(|it| it["holder"].is_null()), "{class}");
    }
}

#[test]
fn a_run_loop_observer_shows_what_it_calls_and_when() {
    let case = chat();
    let objects = case.isa("scan core --class __NSCFType --objects --json").records("object");
    let inspect =
        |it| case.isa(format!("inspect core {:#x} --json", address(it))).records("object");
    let mut inspected = objects.iter().flat_map(inspect);
    let observer = inspected.find(|it| it["holder_type"] == "CFRunLoopObserver").unwrap();
    // Core Animation commits before the run loop waits, and when it exits.
    assert_eq!(
        [&observer["details"]["function"], &observer["details"]["activities"]],
        [&json!("CA::Transaction::observer_callback"), &json!(0x20 | 0x80)]
    );
}

#[test]
fn a_loop_through_a_holder_has_its_advice_and_is_named_after_the_programs_reference() {
    let fixes = chat().isa("leaks core --json").records_with_status(1, "fix");
    for signature in ["cycle at ApiClient._session", "cycle at IdleTimer._timer"] {
        let fix = fixes.iter().find(|it| it["signature"] == signature).unwrap();
        let advice = fix["advice"].as_str().unwrap();
        assert!(advice.contains("invalidate") && !advice.contains("weak"), "{advice}");
    }
}

#[test]
fn a_group_has_only_the_details_that_all_of_its_timers_share() {
    let mut case = chat();
    let timers = holders(&case, "timer_target");
    let info = case.words(timers[4] + 160, 8)[0];
    let target = case.words(info + 8, 8)[0];
    case.set_words(&[(timers[1] + 112, 5f64.to_bits()), (info + 8, 0), (info + 24, target)]);
    let mut details =
        json!({"selector": "fire:", "repeats": true, "scheduled": true, "on_main_run_loop": true});
    let shared = details.clone();
    details["interval"] = json!(600.0);
    assert_eq!(
        groups(&case.folder, "TypingPoller"),
        json!([[4, "target", shared], [1, "userInfo", details]])
    );
}

#[test]
fn a_layout_that_has_changed_gives_no_name_and_loses_no_path() {
    let mut case = chat();
    let mut changes = Vec::new();
    // Each of these gets one more word near its start.
    for (name, size) in [("timer_target", 192), ("suspended_queue", 128), ("group_held", 80)] {
        for holder in holders(&case, name) {
            changes.extend((holder + 40..).step_by(8).zip(case.words(holder + 32, size - 40)));
        }
    }
    case.set_words(&changes);
    for (class, count) in [("TypingPoller", 5), ("OutgoingMessage", 7), ("LaunchWaiter", 3)] {
        assert_eq!(groups(&case.folder, class), json!([[count, null, {}]]), "{class}");
    }
}

#[test]
fn a_subclass_of_a_holder_is_one_but_not_through_the_ivars_that_it_adds() {
    let mut process = Process::new(Config::MAC);
    let ivars = [("_private", "{?=\"flags\"Q\"table\"^v}", 16, Neither)];
    let cache = Class { name: "NSCache", ivars: &ivars, image: FOUNDATION, ..Class::default() };
    let superclass = Some(process.define(Class { lacks_arc: true, ..cache }));
    let ivars = [("_placeholder", "@", 8, Strong)];
    let images =
        process.define(Class { name: "Images", superclass, ivars: &ivars, ..Class::default() });
    let [entry, placeholder] = ["Entry", "Placeholder"].map(|name| {
        let class = process.class(name, &[]);
        process.allocated(class, &[])
    });
    let table = process.allocated_buffer(&[0, entry]);
    let images = process.allocated(images, &[0, table, placeholder]);
    process.global(images);

    let folder = full_core(&process);
    assert_eq!(groups(&folder, "Entry"), json!([[1, "objects", {}]]));
    assert_eq!(groups(&folder, "Placeholder"), json!([[1, null, null]]));
    let path = &folder.isa("why core Entry --json").records("path")[0];
    assert_eq!(path["hops"][0]["ivar"], "_private.table");
}

/// A memory graph in which a global leads through `chain`, each by its one ivar or an offset.
/// An empty name is an untyped block.
fn memgraph_of(chain: &[(&str, &str)]) -> Folder {
    let mut graph = Memgraph::new();
    let view = graph.class(OBJC, "UIView", 0, &[]);
    let nodes = Vec::from_iter(chain.iter().map(|&(name, ivar)| {
        let kind = if name.contains('<') { SWIFT } else { OBJC };
        let superclass = if name.ends_with("View") { view } else { 0 };
        let ivars = Vec::from_iter((!ivar.is_empty()).then_some((ivar, 16, STRONG)));
        let class = if name.is_empty() { 0 } else { graph.class(kind, name, superclass, &ivars) };
        graph.block(class, 64)
    }));
    graph.global("first", nodes[0]);
    nodes.windows(2).for_each(|pair| graph.edge(pair[0], 16, pair[1], CONSERVATIVE));
    Folder::with("core", graph.bytes())
}

#[test]
fn a_memory_graph_has_the_same_holders_by_their_classes_and_ivars() {
    let (untyped, held) = (("", ""), ("HeldView", ""));
    let (view, layer) = (("TopView", "_layer"), ("CALayer", ""));
    for (chain, role) in [
        (&[("UIAlertAction", "_handler"), held][..], json!("the handler of an alert action")),
        (&[("UIAlertAction", "_title"), held], json!(null)),
        (&[("NSTimer", ""), untyped, held], json!("something that a timer holds")),
        (
            &[("NSTimer", ""), untyped, ("_NSTimerBlockTarget", "_block"), held],
            json!("the block of a timer"),
        ),
        (
            &[("NSTimer", ""), untyped, ("NSInvocation", "_frame"), untyped, held],
            json!("something that a timer holds"),
        ),
        (
            &[("Combine.Subscribers.Sink<Swift.Int, Swift.Never>", "receiveValue"), held],
            json!("a closure of a Combine sink"),
        ),
        (&[view, layer, untyped, ("CALayerArray", ""), layer, held], json!("a subview")),
        // That is the way up, to a superview.
        (&[view, layer, untyped, untyped, layer, held], json!(null)),
    ] {
        let paths = memgraph_of(chain).isa("why core HeldView --json").records("path");
        assert_eq!(paths[0]["holder"]["role"], role, "{chain:?}");
    }
}

//! A dispatch that comes again is judged by the bytes that it touches this time.

use crate::support::{Folder, shader};

#[test]
fn a_repeated_dispatch_follows_its_uniforms_and_its_data() {
    let get = shader("", "data[8 + i] = data[4 + i];");
    for (block, body) in [
        ("uniform", "data[at + i] = 1;"),
        ("buffer", "data[at + i] = 1;"),
        ("buffer", "if (at == 4) data[4 + i] = 1;"),
        ("buffer", "if (at != 4) return; data[4 + i] = 1;"),
        ("buffer", "uint k = 0; while (k < at) k += 2; data[k + i] = 1;"),
        ("buffer", "uint own[2] = uint[](0, at); data[own[min(i + 1, 1)] + i] = 1;"),
    ] {
        let put = shader(&format!("layout(binding = 1) {block} At {{ uint at; }};"), body);
        for (first, second) in [(4, 4), (0, 4), (4, 0), (0, 0)] {
            let job = format!(
                r#"api = "vulkan"
                shaders = {{ put.path = "put.comp", get.path = "get.comp" }}
                buffers.data = {{ bytes = 64, fill = 0 }}
                buffers.at = {{ bytes = 16, fill = {first} }}
                steps = [
                    {{ dispatch = "put", groups = 1, bind = {{ 0 = "data", 1 = "at" }} }},
                    {{ barrier = "all" }},
                    {{ fill = "at", value = {second} }},
                    {{ barrier = "all" }},
                    {{ dispatch = "put", groups = 1, bind = {{ 0 = "data", 1 = "at" }} }},
                    {{ dispatch = "get", groups = 1, bind = {{ 0 = "data" }} }},
                ]"#
            );
            let folder =
                Folder::with(&[("put.comp", &put), ("get.comp", &get), ("job.toml", &job)]);
            println!("{block} {body}, with {first} and then {second}");
            let ended = folder.run("check job.toml --search 0");
            let report = format!("{ended:?}");
            assert!(report.contains("in 3 dispatches"), "{report}");
            assert_eq!(report.contains("[missing-barrier]"), second == 4, "{report}");
        }
    }
}

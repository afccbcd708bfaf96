//! Each piece of advice is followed, and the profile of the result must bear it out.

use serde_json::{Value, json};

use crate::profile::{EXAMPLES, profile};
use crate::support::Folder;

const FLAGS: &str = "--groups 4096 --sample 16 --default-bytes 6e7";

/// The body starts on line 6, with the local index in `t` and the global one in `i`.
fn shader(size: &str, declarations: &str, body: &str) -> String {
    format!(
        "#version 450\nlayout(local_size_x = {size}) in;\n\
         layout(binding = 0) buffer Data {{ float data[]; }};\n{declarations}\n\
         void main() {{ uint t = gl_LocalInvocationIndex, i = gl_GlobalInvocationID.x; float s = 0;\n\
         {body}\ndata[i] = s; }}\n"
    )
}

fn profiled(text: &str, flags: &str) -> Value {
    profile(&Folder::with(&[("a.comp", text)]), &format!("a.comp {flags}"))
}

fn replayed(profile: &Value) -> Vec<&Value> {
    profile["advice"].as_array().unwrap().iter().filter(|it| it["replayed"] == true).collect()
}

/// The first replayed advice has this help, and `fixed` saves about what it claims.
#[track_caller]
fn holds(text: &str, help: &str, fixed: &str, flags: &str) {
    let (before, after) = (profiled(text, flags), profiled(fixed, flags));
    let advice = *replayed(&before).first().expect("there is advice");
    assert!(advice["help"].as_str().unwrap().contains(help), "{advice}");
    let [before, after] = [&before, &after].map(|it| it["predicted_seconds"].as_f64().unwrap());
    let (claimed, real) =
        (advice["saving_seconds"].as_f64().unwrap() / before, 1.0 - after / before);
    assert!(real > 0.1 && (claimed - real).abs() < 0.15, "{claimed} against {real}");
}

#[test]
fn rows_are_padded_where_lanes_walk_a_column() {
    let body = "tile[t / 32][t % 32] = t; barrier();\nfor (uint k = 0; k < 64; k++) s += tile[t % 32][k * 5 % 32];";
    let text = shader("256", "shared float tile[32][32];", body);
    holds(&text, "from 32 to 33", &text.replace("[32][32]", "[32][33]"), FLAGS);
}

#[test]
fn a_stride_inside_a_row_is_not_mended_by_padding_rows() {
    let body = "strip[0][AT(t)] = t; barrier();\nfor (uint k = 0; k < 512; k++) s += strip[k & 1][AT(8 * (t % 32) + (k & 7))];";
    let text = shader("256", "#define AT(i) (i)\nshared float strip[2][256];", body);
    let fixed = text.replace("AT(i) (i)", "AT(i) ((i) + (i) / 32)").replace("[256]", "[264]");
    holds(&text, "`i + i / 32`, and make its length 264\nmeasure first", &fixed, FLAGS);
}

#[test]
fn a_swizzle_is_chosen_where_padding_would_cost_occupancy() {
    let body = "tile[t][AT(t, 0)] = t; barrier();\nfor (uint k = 0; k < 64; k++) s += tile[t][AT(t, k * 5 % 32)];";
    let text = shader("128", "#define AT(row, i) (i)\nshared float tile[384][32];", body);
    let fixed = text.replace("i) (i)", "i) ((i) ^ (row % 32))");
    holds(&text, "`i ^ (row % 32)`", &fixed, FLAGS);
}

#[test]
fn conflicts_and_sectors_that_no_layout_removes_get_no_advice() {
    let body = "table[t] = t; barrier(); uint x = i;\nfor (uint k = 0; k < 32; k++) {\n\
        x = (x ^ x >> 15) * 2654435761u + k; s += table[x >> 22] + data[x >> 10]; }";
    let profile = profiled(&shader("256", "shared float table[1024];", body), FLAGS);
    let mut lines = profile["dispatches"][0]["lines"].as_array().unwrap().iter();
    assert!(lines.any(|line| line["bank_conflict_ways"].as_f64() > Some(2.0)));
    assert_eq!(replayed(&profile), [&Value::Null; 0]);
}

#[test]
fn structures_are_split_where_only_some_members_are_used() {
    let declarations = "struct P { vec4 at, a, b, c; }; layout(binding = 1) buffer B { P ps[]; };";
    let text = shader("256", declarations, "s = dot(ps[i].at, vec4(1));");
    let flags = "--groups 8192 --sample 64 --default-bytes 14e7";
    holds(&text, "split `ps`", &text.replace(", a, b, c;", ";"), flags);
}

#[test]
fn axes_are_exchanged_where_lanes_run_down_columns() {
    let declarations =
        "#define ID gl_GlobalInvocationID.xy\nlayout(binding = 1) buffer B { float m[]; };";
    let body =
        "for (uint k = 0; k < 16; k++) s += m[ID.x * 2048 + ID.y + 4 * k]; if (t > 0) return;";
    let text = shader("32, local_size_y = 32", declarations, body);
    let flags = "--groups 64,64 --sample 16 --default-bytes 2e7 --search 0";
    holds(&text, "exchange x and y", &text.replace("ID.xy", "ID.yx"), flags);
}

#[test]
fn lanes_are_regrouped_only_where_sorting_them_helps() {
    let body = |side: &str| {
        format!(
            "for (uint k = 0; k < 32; k++) {{ if ({side})\ns = sin(cos(sin(cos(s) + k))); else s = exp(log(exp(sin(s) + 2) + k)); }}"
        )
    };
    let [by_lane, by_subgroup, at_random] =
        ["t % 2 == 0", "t < 128", "((t + 1) * (k + 77) * 2654435761u ^ t * t * 40503u) % 29 < 14"]
            .map(|side| shader("256", "", &body(side)));
    holds(&by_lane, "neighbouring invocations", &by_subgroup, FLAGS);
    let profile = profiled(&at_random, FLAGS);
    let seconds = profile["predicted_seconds"].as_f64().unwrap();
    assert!(
        replayed(&profile).iter().all(|it| it["saving_seconds"].as_f64() < Some(seconds / 5.0))
    );
}

#[test]
fn a_bare_shader_gets_inputs_that_reach_its_code() {
    let declarations = "layout(push_constant) uniform Constants { uint count; };";
    let text = shader("64", declarations, "if (i >= count) return;");
    let dispatch = &profiled(&text, "")["dispatches"][0];
    let last = dispatch["lines"].as_array().unwrap().last().unwrap();
    assert_eq!((&dispatch["groups"][0], &last["line"]), (&json!(16384), &json!(7)));
    assert_eq!(last["active_subgroups"], 32768);
    let folder = Folder::with(&[("a.comp", &text)]);
    folder.run("profile a.comp --groups 100").exits(0).says("count: 6400");
    folder.run("profile a.comp --search 0").exits(3).says("stored nothing");
}

#[test]
fn two_versions_are_compared_line_by_line() {
    let folder = Folder::with(EXAMPLES);
    let old = std::fs::read_to_string(folder.path("transpose.comp")).unwrap();
    folder.write(
        "new.comp",
        old.replace("shared float tile[32][32 + PAD];", "// Padded.\nshared float tile[32][33];"),
    );
    let arguments = "new.comp --groups 32,32 --against transpose.comp";
    let against = &profile(&folder, arguments)["against"];
    let lines = against["shaders"][0]["lines"].as_array().unwrap();
    let change = |line: &&Value| (line["change_seconds"].as_f64().unwrap() * 1e12) as i64;
    let most = lines.iter().min_by_key(change).unwrap();
    assert_eq!((&most["before"]["line"], &most["after"]["line"]), (&json!(24), &json!(25)));
    assert_eq!(most["before"]["remarks"], json!(["32-way bank conflict"]));
    assert_eq!(lines.iter().filter(|line| line["edit"] != "same").count(), 2);
    assert!(against["change_seconds"].as_f64() < Some(0.0));
    folder.run(&format!("profile {arguments}")).exits(0).says("32-way bank conflict → none");
    folder.run("profile new.comp --groups 2,2 --against gone.comp").exits(2).says("gone.comp");
}

#[test]
fn a_version_of_another_size_covers_the_same_invocations() {
    let folder = Folder::with(&[("a.comp", &shader("SIZE", "", ""))]);
    let arguments = "a.comp -DSIZE=64 --groups 10 --against a.comp --against-define SIZE=16";
    let workgroups = |more: &str| {
        profile(&folder, &format!("{arguments} {more}"))["against"]["shaders"][0]["before"]["workgroups"].clone()
    };
    assert_eq!((workgroups(""), workgroups("--against-groups 3")), (json!(40), json!(3)));
}

use warpscope_findings::Kind;

use crate::support::Folder;

#[test]
fn each_kind_has_a_faulty_example_and_a_fix_that_works() {
    for kind in Kind::ALL.map(Kind::name) {
        let folder = Folder::with(&[]);
        let page = folder.run(&format!("explain {kind}")).exits(0).stdout;
        let mut lines = page.lines();
        while let Some(line) = lines.next() {
            if let Some(name) = line.strip_suffix(':').filter(|name| !name.contains(' ')) {
                let code =
                    lines.clone().take_while(|line| line.is_empty() || line.starts_with(' '));
                folder.write(name, code.collect::<Vec<_>>().join("\n"));
            }
        }
        let command = page.lines().find_map(|line| line.strip_prefix("$ warpscope ")).unwrap();
        let (code, heading) = (i32::from(kind != "assumption"), format!("[{kind}]"));
        folder.run(&format!("{command} --deny warnings")).exits(code).says(&heading);
        let fixed = folder.run(&format!("{} --deny warnings", command.replace("faulty", "fixed")));
        let output = fixed.exits(0).stdout;
        assert!(!output.contains("[assumption]"), "{output}");
    }
}

#[test]
fn topics_are_listed_and_known_by_other_names() {
    let folder = Folder::with(&[]);
    folder.run("explain").exits(0).says("bank-conflict").says("host-race");
    folder.run("explain Warps").exits(0).says("a warp, or wave");
    folder.run("explain timeline").exits(0).says("    warpscope profile examples/");
    folder.run("explain ocupancy").exits(2).says("did you mean `occupancy`?");
}

//! The HTML page, as a browser shows it.

use std::process::Command;

use crate::profile::EXAMPLES;
use crate::support::{Folder, PREFIX_SUM};

/// The elements that the page's script made. Any message on the console fails the test.
fn rendered(folder: &Folder, flags: &[&str]) -> String {
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"])
        .args(["--disable-background-networking", "--virtual-time-budget=2000", "--dump-dom"])
        .arg(format!("--user-data-dir={}", folder.path("browser").display()))
        .args(flags)
        .arg(format!("file://{}", folder.path("page.html").display()))
        .output()
        .expect("chromium is installed");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains(":CONSOLE"), "{log}");
    let page = String::from_utf8(output.stdout).unwrap();
    page.rsplit_once("<main>").expect("the script ran to its end").1.to_owned()
}

#[test]
#[ignore = "needs chromium"]
fn chromium_shows_every_section_in_both_themes_and_keeps_text_as_text() {
    let markup = "</script><img src=x> & <b>bold</b>";
    let folder = Folder::with(&[("a.comp", &format!("{PREFIX_SUM}// {markup}\n"))]);
    folder.run("check a.comp --html page.html").exits(1);
    for flags in [&[][..], &["--force-dark-mode"]] {
        let page = rendered(&folder, flags);
        for section in ["findings", "fixes", "source", "subgroups", "occupancy", "timeline"] {
            assert!(page.contains(&format!("id=\"{section}\"")), "{section} is missing");
        }
        assert!(page.contains("&lt;/script&gt;&lt;img src=x&gt; &amp; &lt;b&gt;bold"));
        assert!(!page.contains("<img"));
    }
}

#[test]
#[ignore = "needs chromium"]
fn chromium_shows_a_million_workgroups_from_a_small_page() {
    let folder = Folder::with(EXAMPLES);
    folder.run("profile straggler.comp --groups 1000000 --default-bytes 4e6 --sample 64 --html page.html").exits(0);
    assert!(std::fs::metadata(folder.path("page.html")).unwrap().len() < 2 << 20);
    let page = rendered(&folder, &[]);
    assert!(page.contains("1,000,000 workgroups") && page.contains("estimated from a sample"));
}

#[test]
#[ignore = "needs chromium"]
fn chromium_opens_at_the_costliest_line_and_shows_a_comparison() {
    let folder = Folder::with(EXAMPLES);
    let text = std::fs::read_to_string(folder.path("transpose.comp")).unwrap();
    let padding = "// <b>far down</b>\n".repeat(200);
    folder.write("long.comp", text.replace("void main", &format!("{padding}void main")));
    folder.run("profile long.comp --groups 8,8 --against transpose.comp --html page.html").exits(0);
    let page = std::fs::read_to_string(folder.path("page.html")).unwrap();
    let probe = "<script>setTimeout(() => {
        const [row, listing] = ['[aria-current=true]', '.listing'].map(
            (part) => document.querySelector(`#source ${part}`).getBoundingClientRect());
        document.querySelector('main').append(`in view: ${row.top > listing.top && row.bottom < listing.bottom}`);
    })</script></body>";
    folder.write("page.html", page.replace("</body>", probe));
    let page = rendered(&folder, &[]);
    assert!(page.contains("in view: true") && page.contains("Against transpose.comp"));
    assert!(!page.contains("<b>far"));
}

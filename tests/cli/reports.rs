//! Findings in the terminal, and pages.

use crate::support::{SWAP, Sandbox};

const XOR: &str = "!input 6 3\nfunction @f(%a: i32, %b: i32) -> i32 {\n  %c = xor %a, %b\n  %d = add %c, 1\n  return %d\n}";
const BREAK_XOR: &str = "--command 'sed s/xor/and/'";

#[test]
fn colour_goes_only_where_it_is_wanted() {
    let sandbox = Sandbox::with("xor.pz", XOR);
    let is_coloured = |variables: &[&str]| {
        let output = sandbox.run_with(1, &format!("check xor.pz {BREAK_XOR}"), |command| {
            command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
            command.envs(variables.iter().map(|name| (name, "1")));
        });
        output.says("first wrong value");
        output.stdout.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_finding_has_a_page_and_the_campaign_an_index_that_is_never_overwritten() {
    let sandbox = Sandbox::with("xor.pz", XOR);
    let json = sandbox.run(1, &format!("check xor.pz --json {BREAK_XOR}")).json();
    let page = json["findings"][0]["page"].as_str().unwrap();
    assert!(sandbox.read(page).contains("miscompile in command"));
    let link = format!("href=\"{}\"", page.strip_prefix("findings/").unwrap());
    assert!(sandbox.read("findings/index.html").contains(&link));

    sandbox.write("findings/index.html", "mine");
    sandbox.run(1, &format!("check xor.pz {BREAK_XOR}")).says("index-2.html");
    assert_eq!(sandbox.read("findings/index.html"), "mine");
    sandbox.run(1, &format!("check xor.pz {BREAK_XOR} --index top.html"));
    assert!(sandbox.read("top.html").contains(&format!("href=\"{page}\"")));
}

#[test]
fn a_clean_campaign_writes_an_index_only_if_asked() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "fuzz --cases 20 --passes phi-elim --index run.html");
    assert!(!sandbox.path("findings").exists());
    let page = sandbox.read("run.html");
    assert!(["No findings", "phi-elim", "lost-copy"].iter().all(|words| page.contains(words)));
}

#[test]
fn report_shows_a_clean_case_pass_by_pass() {
    let sandbox = Sandbox::with("swap.pz", SWAP);
    sandbox.run(0, "report swap.pz --passes isel,phi-elim --option analyses=all -o swap.html");
    let page = sandbox.read("swap.html");
    for words in [
        "no finding",
        "after isel",
        "after phi-elim",
        "class=\"edge green dashed\"",
        "<svg class=\"chart\"",
        "<details open>",
    ] {
        assert!(page.contains(words), "`{words}` is missing");
    }
    assert!(
        !page.contains("is not drawn") && !page.contains("http://") && !page.contains("https://")
    );
    sandbox.run(2, "report swap.pz --entry other").says("no function `@other`");
}

#[test]
fn names_stay_text() {
    let name = "\"<script>&\\\"'\"";
    let text = format!(
        "declare @{name}(i32)\nfunction @\"<img>\"(%{name}: i32) -> i32 {{\nentry:\n  jump {name}\n{name}:\n  \
         %x = xor %{name}, 5\n  call @{name}(%x)\n  return %x\n}}"
    );
    let sandbox = Sandbox::with("<b>.pz", text);
    let mut pages =
        vec![sandbox.run(0, "report '<b>.pz' --passes isel,phi-elim --option analyses=all").stdout];
    sandbox.run(1, "check '<b>.pz' --out '<i>' --command 'echo \"<img>\" >&2; false'");
    let saved = std::fs::read_dir(sandbox.path("<i>")).unwrap().map(|entry| entry.unwrap().path());
    let saved = saved.filter(|path| path.extension().is_some_and(|extension| extension == "html"));
    pages.extend(saved.map(|path| std::fs::read_to_string(path).unwrap()));
    assert_eq!(pages.len(), 3);
    for page in pages {
        assert!(page.contains("&lt;img&gt;"));
        assert_eq!(page.matches("<script>").count(), 1);
        assert!(!["<img>", "<b>", "<i>"].iter().any(|tag| page.contains(tag)));
    }
}

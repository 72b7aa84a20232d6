//! The pages, in headless Chromium. `browser.js` has what is tried on each.

use crate::support::{SWAP, Sandbox};

/// Opens `page` with the script's function `trial` run on it, which must pass.
#[track_caller]
fn try_page(sandbox: &Sandbox, page: &str, trial: &str) {
    let script = include_str!("browser.js");
    let page =
        sandbox.read(page).replacen("<title>", &format!("<script>{script}</script><title>"), 1);
    sandbox.write(
        "tried.html",
        page.replace("</body>", &format!("<script>run({trial})</script></body>")),
    );
    let document = sandbox.tool(
        "chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
         --user-data-dir=profile --window-size=1200,800 --dump-dom \"file://$PWD/tried.html\"",
    );
    let outcome =
        document.split_once("data-outcome=\"").and_then(|(_, rest)| rest.split('"').next());
    assert_eq!(outcome, Some("passed"));
}

#[test]
fn a_case_can_be_explored_and_its_names_stay_text() {
    let name = "\"</script><script>throw 1</script><img src=x>\"";
    let case = SWAP.replace("%rest", &format!("%{name}")).replace("done:", &format!("{name}:"));
    let sandbox = Sandbox::with("swap.pz", case);
    sandbox.run(0, "report swap.pz --passes isel,phi-elim,regalloc -o swap.html");
    try_page(&sandbox, "swap.html", "explore");
}

#[test]
fn a_large_function_opens_at_its_finding_and_the_index_leads_there() {
    let steps = |range: std::ops::Range<u32>| -> String {
        range.map(|at| format!(" %v{} = add %v{at}, {at}\n", at + 1)).collect()
    };
    let (before, after) = (steps(0..3000), steps(3001..4000));
    let function = format!(
        "function @f(%v0: i32) -> i32 {{\n{before} %v3001 = xor %v3000, 5\n{after} return %v4000\n}}"
    );
    let sandbox = Sandbox::with("long.pz", function);
    let summary =
        sandbox.run(1, "check long.pz --no-reduce --json --command 'sed s/xor/and/'").json();
    try_page(&sandbox, summary["findings"][0]["page"].as_str().unwrap(), "opensAtFinding");
    try_page(&sandbox, "findings/index.html", "listsFinding");
}

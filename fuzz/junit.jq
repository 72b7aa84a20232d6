# Turns the steps of a nightly run into JUnit XML, which cannot hold control characters.
def text: explode | map(select(. >= 32 or . == 9 or . == 10)) | implode | @html;
def count($result): map(select(.result == $result)) | length;
def element: {passed: "system-out", failed: "failure", error: "error"}[.result];

"<?xml version=\"1.0\" encoding=\"UTF-8\"?>",
"<testsuite name=\"\($title | text)\" tests=\"\(length)\" failures=\"\(count("failed"))\" errors=\"\(count("error"))\" time=\"\(map(.seconds) | add)\">",
(.[] | "  <testcase classname=\"nightly\" name=\"\(.name | text)\" time=\"\(.seconds)\"><\(element)>\(.log | text)</\(element)></testcase>"),
"</testsuite>"

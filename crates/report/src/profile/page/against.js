// Two versions of a shader, line by line.

/**
 * @typedef {{file: string, line?: number, text: string, seconds: number, remarks: string[]}} Side
 * @typedef {{edit: string, before: Side?, after: Side?, change_seconds: number}} ComparedLine
 * @typedef {{shader: string, seconds: number}} Version
 * @typedef {{before: Version?, after: Version?, differences: string[], lines: ComparedLine[]}} ComparedShader
 * @typedef {{input: string, predicted_seconds: number, shaders: ComparedShader[]}} Comparison
 */

/** @param {number} seconds */
function signedTime(seconds) {
  return Math.abs(seconds) < 1e-12 ? "" : `${seconds < 0 ? "−" : "+"}${time(Math.abs(seconds))}`;
}

/** @param {ComparedLine} line @param {number} largest */
function comparedRow({ edit, before, after, change_seconds: change }, largest) {
  const cell = (/** @type {string} */ text, tone = "") => element("td", tone, text);
  const [old, now] = [before, after].map((side) => side?.remarks.join(", ") || "none");
  const source = element(
    "td",
    "",
    before && edit !== "same" && element("del", "", before.text),
    after?.text ?? "",
    old !== now && element("span", "chip", before && after ? `${old} → ${now}` : before ? old : now),
  );
  const tone = Math.abs(change) < largest / 20 ? "faint" : change < 0 ? "good" : "error";
  const numbers = [before, after].map((side) => cell(`${side?.line ?? ""}`));
  const times = [before, after].map((side) => cell(side?.seconds ? time(side.seconds) : ""));
  return element("tr", edit, ...numbers, ...times, cell(signedTime(change), tone), source);
}

/** @param {ComparedShader} shader */
function comparedShader({ before, after, differences, lines }) {
  const name = after?.shader ?? before?.shader ?? "";
  const headings = ["old", "new", "before", "after", "change", name].map((text) => element("th", "", text));
  const largest = lines.reduce((most, line) => Math.max(most, Math.abs(line.change_seconds)), 0);
  const [listing, table] = [element("div", "listing"), element("table", "source", element("tr", "", ...headings))];
  for (const line of lines) {
    const row = table.appendChild(comparedRow(line, largest));
    if (largest > 0 && Math.abs(line.change_seconds) === largest) scrollWithin(listing, row);
  }
  listing.append(table);
  return element("div", "stack", differences.length > 0 && element("p", "faint", differences.join("; ")), listing);
}

/** @param {Comparison} against @param {Profile} profile */
function againstSection(against, profile) {
  const [before, after] = [against.predicted_seconds, profile.predicted_seconds];
  const share = `${percent(Math.abs(after / before - 1) || 0)} ${after > before ? "more" : "less"}`;
  const heading = `Against ${against.input}: ${time(before)} → ${time(after)}, ${share}`;
  return section("against", heading, element("div", "stack", ...against.shaders.map(comparedShader)));
}

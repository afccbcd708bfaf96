// The page's sections, and the choice of a shader and a line.

const ADVICE_SHOWN = 5;
const FINDINGS_OPEN = 3;

/** @param {string} name @param {string} value @param {string} detail @param {string} tone */
function tile(name, value, detail, tone = "") {
  const heading = element("h3", "", name);
  return element("div", "tile", heading, element("strong", tone, value), element("p", "small faint", detail));
}

function findingsTile() {
  const { findings, status, failed_expectations: failed } = data.report;
  const count = (/** @type {string} */ severity) => findings.filter((f) => f.severity === severity).length;
  const [errors, warnings] = [count("error") + failed.length, counted(count("warning"), "warning")];
  if (errors) return tile("Checks", counted(errors, "error"), `and ${warnings}`, "error");
  if (status === "incomplete") return tile("Checks", "incomplete", "see the findings", "warning");
  if (!data.checked) return tile("Checks", "not run", "check --html runs them");
  if (status === "clean") return tile("Checks", "clean", counted(count("note"), "note"), "good");
  return tile("Checks", warnings, "and no errors", "warning");
}

/** @param {Profile} profile */
function costliestShader(profile) {
  return profile.shaders.reduce((a, b) => (b.seconds > a.seconds ? b : a));
}

/** @param {Profile} profile */
function profileTiles(profile) {
  const shader = costliestShader(profile);
  const name = shader.shader.replace(/.*[\\/]/, "");
  const sampled = profile.shaders.some((each) => each.sampled);
  return [
    tile("Predicted time", time(profile.predicted_seconds), sampled ? "estimated from a sample" : "an estimate"),
    tile("Bound by", shader.bottleneck.replace("-", " "), name),
    tile("Lanes active", percent(shader.lane_utilization), "in the subgroups that ran"),
    tile("Occupancy", percent(shader.occupancy), `${counted(shader.resident_workgroups, "workgroup")} per multiprocessor`),
  ];
}

function findingsSection() {
  const { findings, incomplete, failed_expectations: failed } = data.report;
  const items = findings.map(({ severity, kind, message }, index) => {
    const summary = element("summary", "", `${severity}[${kind}]: `, ...prose(message));
    const rest = data.findings[index].split("\n").slice(1).join("\n");
    const item = element("details", `finding ${severity}`, summary, element("pre", "", rest));
    item.open = index < FINDINGS_OPEN && severity !== "note";
    return /** @type {HTMLElement} */ (item);
  });
  for (const text of failed) items.push(element("div", "finding error", element("pre", "", text)));
  for (const { message } of incomplete) {
    items.push(element("p", "finding warning", "not fully checked: ", ...prose(message)));
  }
  return items.length > 0 && section("findings", "Findings", element("div", "stack", ...items));
}

function notesSection() {
  const { remarks, defaulted, never_ran: neverRan } = data.report;
  const notes = [
    ...remarks,
    ...defaulted.map(({ name, value }) => `defaulted \`${name}\`: ${value}`),
    ...neverRan.map((site) => `never ran: ${site.what} at ${placeName(site)}`),
  ];
  const items = notes.map((note) => element("li", "", ...prose(note)));
  return items.length > 0 && section("notes", "Notes", element("ul", "faint", ...items));
}

/** @param {Profile} profile @param {(place: Place) => void} reveal */
function adviceSection(profile, reveal) {
  const rows = profile.advice.slice(0, ADVICE_SHOWN).flatMap((advice) => {
    const link = advice.file ? element("button", "", placeName(advice)) : null;
    link?.addEventListener("click", () => reveal(advice));
    const saving = element("div", "saving", `−${percent(advice.saving_seconds / profile.predicted_seconds)}`);
    saving.title = `${advice.replayed ? "in a replay this saves" : "could save about"} ${time(advice.saving_seconds)}`;
    const message = element("p", "", element("b", "", ...prose(advice.message)), " ", link);
    return [saving, element("div", "", message, element("p", "faint", ...prose(advice.help)))];
  });
  const body = rows.length ? element("div", "advice", ...rows) : element("p", "faint", "Nothing stands out.");
  return section("fixes", "Most worth fixing", body);
}

/** @param {Profile} profile @param {Picture} picture */
function timelineSection(profile, picture) {
  const timeline = new Timeline(profile, picture);
  return section("timeline", "Timeline", timeline.canvas, timeline.readout);
}

/** @param {Access} access */
function accessFacts(access) {
  const { sectors_per_request: sectors, bank_conflict_ways: ways, atomic_contention: lanes } = access;
  const facts = [
    counted(access.requests, "request"),
    sectors && `${counted(sectors, "sector")} each (${figure(access.ideal_sectors_per_request ?? 1)} at best)`,
    ways && (ways < 1.05 ? "no bank conflicts" : `${figure(ways)}-way bank conflicts`),
    lanes && `${counted(lanes, "lane")} on one address`,
  ];
  return `${access.memory} ${access.operation}, \`${access.name}\`: ${facts.filter(Boolean).join(", ")}`;
}

/** @param {Line} line */
function lineFacts(line) {
  const facts = [
    `${time(line.seconds)}. Subgroups had work ${counted(line.active_subgroups, "time")}, with ` +
      `${percent(line.lane_utilization)} of lanes active, and were skipped ${counted(line.skipped_subgroups, "time")}.`,
    ...line.accesses.map(accessFacts),
    ...line.branches.map(
      ({ divergent, executions, becomes_select: select }) =>
        `branch: ${figure(divergent)} of ${figure(executions)} took both sides${select ? "; costed as a select" : ""}`,
    ),
    ...line.barriers.map(
      (barrier) => `barrier: a subgroup waits ${time(barrier.wait_seconds)} each time, ${percent(barrier.wait_share)} of its life`,
    ),
  ];
  return facts.map((fact) => element("p", "small", ...prose(fact)));
}

/** The source of one shader, with the subgroups of the chosen line beside it. */
class ShaderView {
  /** @param {Shader} shader */
  constructor(shader) {
    this.shader = shader;
    /** @type {Map<Line, HTMLElement>} */
    this.rows = new Map();
    this.costliest = shader.lines.reduce((most, line) => Math.max(most, line.seconds), 1e-30);
    this.detail = element("div", "stack");
    this.listing = element("div", "listing", ...this.tables());
    const heading = `${shader.shader}: ${counted(shader.workgroups, "workgroup")} of ${shader.workgroup_size.join("×")}`;
    const bounds = element("p", "small faint", "The time that each limit would take by itself.");
    this.node = element(
      "div",
      "split",
      section("source", heading, this.listing),
      section("subgroups", "Subgroups", this.detail),
      this.occupancySection(),
      section("bounds-by", `Bound by ${shader.bound_by}`, element("div", "stack", boundBars(shader), bounds)),
    );
    const first = shader.lines.find((line) => line.seconds === this.costliest);
    const row = first && this.rows.get(first);
    this.choose(first);
    if (row) scrollWithin(this.listing, row);
  }

  /** One table for each file, and one for the code that has no source text. */
  tables() {
    const { files, lines } = this.shader;
    const tables = files.map(([path, text]) => {
      const byNumber = new Map(lines.filter((line) => line.file === path).map((line) => [line.line, line]));
      const sources = text.trimEnd().split(/\r?\n/);
      return this.table(path, sources.map((source, at) => this.row(`${at + 1}`, source, byNumber.get(at + 1))));
    });
    const others = lines.filter((line) => !this.rows.has(line));
    if (others.length) tables.push(this.table("no source", others.map((line) => this.row("", placeName(line), line))));
    return tables;
  }

  /** @param {string} name @param {HTMLElement[]} rows */
  table(name, rows) {
    const headings = ["", "time", "lanes", "skipped", name].map((text) => element("th", "", text));
    const table = element("table", "source", element("tr", "", ...headings));
    for (const row of rows) table.append(row);
    return table;
  }

  /** @param {string} number @param {string} source @param {Line | undefined} line */
  row(number, source, line) {
    const cell = (/** @type {string} */ text, dull = false) => element("td", dull ? "faint" : "", text);
    if (!line) return element("tr", "", ...[number, "", "", "", source].map((text) => cell(text, true)));
    const remarks = this.shader.remarks[this.shader.lines.indexOf(line)];
    const chips = remarks.map((remark) => element("span", "chip", remark));
    for (const { severity, kind, sites } of data.report.findings) {
      if (sites.some((site) => samePlace(site, line))) chips.push(element("span", `chip ${severity}`, kind));
    }
    const share = line.seconds / this.shader.seconds || 0;
    const skipped = line.skipped_subgroups / (line.skipped_subgroups + line.active_subgroups);
    const figures = [
      cell(percent(share), share < 0.005),
      cell(percent(line.lane_utilization), line.lane_utilization > 0.995),
      cell(skipped ? percent(skipped) : ""),
    ];
    const row = element("tr", "", cell(number), ...figures, element("td", "", source, ...chips));
    row.style.background = `rgb(var(--heat) / ${(0.4 * line.seconds) / this.costliest})`;
    row.tabIndex = 0;
    row.addEventListener("focus", () => this.choose(line));
    this.rows.set(line, row);
    return row;
  }

  /** @param {Line | undefined} line */
  choose(line) {
    for (const [other, row] of this.rows) row.setAttribute("aria-current", `${other === line}`);
    const lanes = line ? this.shader.example_lanes[this.shader.lines.indexOf(line)] : "";
    const key = `Each colour is a subgroup of ${this.shader.subgroup_size}, in an order that the APIs do not promise.`;
    const caption = line ? ` Faded invocations sat out one pass of ${line.line ? `line ${line.line}` : "it"}.` : "";
    this.detail.replaceChildren(
      subgroupMap(this.shader, lanes),
      element("p", "small faint", key, lanes && caption),
      ...(line ? lineFacts(line) : []),
    );
  }

  occupancySection() {
    const { residency, registers, registers_source: source, cliff, curves, occupancy } = this.shader;
    const text = `${residency}. ${registers} registers (${source}).`;
    const charts = element("div", "charts", ...curves.map((curve) => occupancyCurve(curve, occupancy)));
    return section("occupancy", "Occupancy", element("p", "", text, cliff && ` Nearest cliff: ${cliff}.`), charts);
  }
}

/** @param {Profile} profile */
function profileSections(profile) {
  const [tabs, holder, colour] = [element("nav", "tabs"), element("div", ""), seriesColours()];
  const show = (/** @type {Shader} */ shader) => {
    const view = new ShaderView(shader);
    holder.replaceChildren(view.node);
    [...tabs.children].forEach((tab, at) => tab.setAttribute("aria-pressed", `${profile.shaders[at] === shader}`));
    return view;
  };
  profile.shaders.forEach((shader, index) => {
    const swatch = element("span", "swatch");
    swatch.style.background = colour(index);
    const tab = element("button", "", swatch, shader.shader, element("span", "faint", ` ${time(shader.seconds)}`));
    tabs.appendChild(tab).addEventListener("click", () => show(shader));
  });
  const reveal = (/** @type {Place} */ place) => {
    for (const shader of profile.shaders) {
      const line = shader.lines.find((each) => samePlace(each, place));
      if (!line) continue;
      const row = show(shader).rows.get(line);
      return queueMicrotask(() => row?.focus());
    }
  };
  show(costliestShader(profile));
  const timeline = profile.picture && timelineSection(profile, profile.picture);
  const against = data.against && againstSection(data.against, profile);
  return [against, adviceSection(profile, reveal), profile.shaders.length > 1 && tabs, holder, timeline];
}

function render() {
  const profile = data.profile?.shaders.length ? data.profile : null;
  document.title = `${data.title} · warpscope`;
  const about = element("p", "faint", profile ? `warpscope · ${profile.model}` : "warpscope");
  const main = element(
    "main",
    "",
    element("header", "", element("h1", "", data.title), about),
    element("div", "tiles", ...(profile ? profileTiles(profile) : []), findingsTile()),
    findingsSection(),
    resourcesSection(),
    ...(profile ? profileSections(profile) : []),
    notesSection(),
  );
  document.querySelector("main")?.remove();
  document.body.append(main);
}

render();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
